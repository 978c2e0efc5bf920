/* What commits may do to a folder, and formats may not. */
#pragma once

#include "descriptor.h"
#include "io_error_latch.h"
#include "lock_bytes.h"
#include "modelfs/base/folder.h"

#include <pthread.h>
#include <stdatomic.h>

struct MfsFolder {
    atomic_int references;
    char *path;
    int fd; /* O_PATH; owned by `shared_fd` */
    /* These three are shared with the folder's previews. */
    MfsSharedFd *shared_fd;
    MfsIoErrorLatch *io_errors;
    MfsLockBytes *locks;
    GPtrArray *kept_listing;

    pthread_mutex_t mutex; /* guards what follows */
    GPtrArray *files;
    GHashTable *by_name;
    GHashTable *assets;  /* the set of those files that are assets */
    GHashTable *overlay; /* name -> the MfsFile that stands in for it, or NULL if it is to go */
};

/* The same folder with nothing open, in which the files of `folder` stand in for themselves. */
MfsFolder *mfs_folder_new_preview(MfsFolder *folder);
void mfs_folder_overlay(MfsFolder *folder, const char *name, MfsFile *file_or_null);
void mfs_folder_clear_overlay(MfsFolder *folder);

/* Fails unless `name` is a relative path with no empty component, "." or "..". */
bool mfs_folder_check_confined(const char *name, GError **error);
/* fstatat() on `name`, with a failure of the disk recorded in `io_errors`. */
bool mfs_folder_stat(const MfsFolder *folder, const char *name, struct stat *state, int flags);
/* Opens the folder that holds `name`, following no symlink, and points `leaf` at the rest. */
int mfs_folder_open_parent(const MfsFolder *folder, const char *name, const char **leaf,
                           GError **error);
/* Opens what is on disk as `name`, with these flags for open(), following no symlink. */
MfsFile *mfs_folder_open_exactly(const MfsFolder *folder, const char *name, int flags,
                                 const char *name_in_messages, GError **error);
/* Makes the entry for `name` durable, and with it those of its neighbours. */
bool mfs_folder_sync_parent(const MfsFolder *folder, const char *name, GError **error);

/* Refuses if another program is writing one of the model's files, or the disk cannot stage any. */
bool mfs_folder_check_replaceable(MfsFolder *folder, GError **error);
