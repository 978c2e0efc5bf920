/* The state of a model's files at one moment. It tells of a change without keeping them open. */
#pragma once

#include "modelfs/storage/model.h"

typedef struct MfsStamp MfsStamp;

/* Fails as stale unless `path`, by which `model` was loaded, still leads to the files it has open.
 */
MfsStamp *mfs_stamp_take(const MfsModel *model, const char *path, GError **error);
MfsStamp *mfs_stamp_ref(MfsStamp *stamp);
void mfs_stamp_unref(MfsStamp *stamp);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsStamp, mfs_stamp_unref)

/* False after any change to a file, even to its mode alone. */
bool mfs_stamp_matches(const MfsStamp *stamp);
/* Whether the model lacked a shard. Any change to its folder then counts too. */
bool mfs_stamp_awaits_files(const MfsStamp *stamp);
