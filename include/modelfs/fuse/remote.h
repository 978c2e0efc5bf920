/* Talks to the daemon of a mount, from another process. */
#pragma once

#include "modelfs/base/error.h"

/* The absolute path of `path`, which must be where a model is mounted. The caller frees it. */
char *mfs_remote_find(const char *path, GError **error);
/* Commits the held edits, waits, and shows their progress as our own. A dead mount has none. */
bool mfs_remote_commit(const char *mount_point, GError **error);
/* See mfs_session_set_discard(). */
bool mfs_remote_set_discard(const char *mount_point, bool discard, GError **error);
/* Changes the kernel's flags, and refuses any other new option. `ro` first commits held edits. */
bool mfs_remote_remount(const char *mount_point, const GPtrArray *options, GError **error);
bool mfs_remote_unmount(const char *mount_point, GError **error);
