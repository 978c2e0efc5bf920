/* Text that is made in memory when it is first wanted, and then kept. */
#pragma once

#include "modelfs/base/arena.h"
#include "modelfs/model/data.h"

/* Called by one thread at a time, and again only after a failure. */
typedef GBytes *(*MfsTextMaker)(const void *context, GError **error);

/* Its size is MFS_SIZE_UNKNOWN. It lives as long as `arena`. */
MfsData mfs_lazy_data(MfsArena *arena, MfsTextMaker make, const void *context);
