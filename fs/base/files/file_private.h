/* What folders and commits may do to a file, and formats may not. */
#pragma once

#include "descriptor.h"
#include "io_error_latch.h"
#include "modelfs/base/file.h"

/* Has the file's failed reads recorded in `io_errors` too. Gives `file`, which may be NULL. */
MfsFile *mfs_file_set_latch(MfsFile *file, MfsIoErrorLatch *io_errors);
/* Says where the file lies now, so that it need not stay open. Gives `file`, which may be NULL. */
MfsFile *mfs_file_set_path(MfsFile *file, MfsSharedFd *folder, const char *path);

/* While we write a file ourselves, its size is asked of the system and no change makes it stale. */
void mfs_file_begin_own_writes(MfsFile *file);
/* Takes the file's present state as the one to expect from then on. */
void mfs_file_end_own_writes(MfsFile *file);

/* A writable file with no name, in the folder `folder_fd`. */
MfsFile *mfs_file_new_unnamed(int folder_fd, const char *folder_path, GError **error);
/* The same in memory. */
MfsFile *mfs_file_new_in_memory(GError **error);
/* Gives `file` the owner, the mode and the extended attributes of `like`. */
bool mfs_file_take_identity(MfsFile *file, MfsFile *like, GError **error);
/* Has the disk begin to write the file, without waiting. */
void mfs_file_start_sync(MfsFile *file);
bool mfs_file_sync(MfsFile *file, GError **error);

/* Refuses if a program has the file open, or mapped, for writing. That includes this program. */
bool mfs_file_check_no_writer(MfsFile *file, GError **error);

/* An empty overlay (see overlay.h) on the plain file `base`. It takes over the empty `own`. */
MfsFile *mfs_overlay_new(MfsFile *base, MfsFile *own);
/* Writes the content of an overlay on `base` to the empty file `to`. */
bool mfs_overlay_copy_out(MfsFile *to, MfsFile *overlay, MfsFile *base, GError **error);
