/* Keeps the places in a folder of models in step with the disk. */
#pragma once

#include "place.h"

/* Reads the folder from disk, and gives its MfsPlaces in numeric order. */
GPtrArray *mfs_mirror_list(MfsRouter *router, MfsPlace *folder, GError **error);
/* Reads the folder only if the name is new, or what it stood for has changed. */
MfsPlace *mfs_mirror_find(MfsRouter *router, MfsPlace *folder, const char *name, GError **error);
