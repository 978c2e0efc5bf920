/*
 * Keeps modelfs processes out of each other's way. The locks are on the model's folder: a lock on
 * an HDF5 file would make Keras truncate it and then fail to save, and a lock file is litter.
 */
#pragma once

#include "modelfs/base/folder.h"

typedef enum { MFS_LOCK_TO_READ, MFS_LOCK_TO_COMMIT } MfsLockKind;

/* Waits for the lock. It nests, and then stays of its first kind. Freeing the folder ends it. */
bool mfs_lock(MfsFolder *folder, MfsLockKind kind, GError **error);
void mfs_unlock(MfsFolder *folder);

/*
 * `fusermount3 -u` returns before the daemon even knows of it. So a daemon that holds edits says
 * so, with the device number of its mount, until it closes the descriptor that this returns.
 */
int mfs_lock_announce_edits(MfsFolder *folder, const char *anchor, dev_t mount);
/* Gives a daemon that holds edits, and whose mount is gone, the time to begin its commit. */
void mfs_lock_await_unmounted_edits(MfsFolder *folder, const char *anchor);
