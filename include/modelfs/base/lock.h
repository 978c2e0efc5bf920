/*
 * Keeps modelfs processes out of each other's way, one model at a time. A model is known by its
 * folder and its anchor. Its files are never locked, so that frameworks can load and save.
 * Freeing the folder, and the previews made from it, ends everything below.
 */
#pragma once

#include "modelfs/base/folder.h"

typedef enum {
    MFS_LOCK_TO_READ,   /* for opening the files: waits only while a commit switches them */
    MFS_LOCK_TO_COMMIT, /* waits for other editors of the model, and delays no reader */
} MfsLockKind;

/* Does not nest: one unlock ends the lock, however often it was taken. */
bool mfs_lock(MfsFolder *folder, const char *anchor, MfsLockKind kind, GError **error);
void mfs_unlock(MfsFolder *folder, MfsLockKind kind);

/* Tells others that the mount with this device number holds edits. Needs MFS_LOCK_TO_COMMIT. */
bool mfs_lock_announce_edits(MfsFolder *folder, const char *mount_point, dev_t mount,
                             GError **error);
bool mfs_lock_has_announced_edits(const MfsFolder *folder);
void mfs_lock_withdraw_edits(MfsFolder *folder);
/* Refuses, naming the mount, if another holds edits. A commit would make those unsavable. */
bool mfs_lock_check_no_held_edits(MfsFolder *folder, const char *anchor, GError **error);
/*
 * `fusermount3 -u` returns before the daemon even knows of it. This waits for the commit of a
 * daemon that holds edits and whose mount is gone. It fails only if it is cancelled.
 */
bool mfs_lock_await_unmounted_edits(MfsFolder *folder, const char *anchor, GError **error);
