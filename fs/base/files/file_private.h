/* What folders and commits may do to a file, and formats may not. */
#pragma once

#include "io_error_latch.h"
#include "modelfs/base/file.h"

/* Has its failures recorded in `doubt` too. Gives `file`, which may be NULL. */
MfsFile *mfs_file_watch(MfsFile *file, MfsIoErrorLatch *io_errors);

/* While we write a file ourselves, its size is asked of the system and no change makes it stale. */
void mfs_file_unsettle(MfsFile *file);
/* Takes the file's present state, as soon as it can be had, as the one to expect from then on. */
void mfs_file_settle(MfsFile *file);

/* A writable file with no name, in the folder `folder_fd`. */
MfsFile *mfs_file_new_unnamed(int folder_fd, const char *folder_path, GError **error);
/* Gives `file` the owner, the mode and the extended attributes of `like`. */
bool mfs_file_take_identity(MfsFile *file, MfsFile *like, GError **error);
bool mfs_file_sync(MfsFile *file, GError **error);

bool mfs_stat_same_file(const struct stat *a, const struct stat *b);
