/* What commits may do to a folder, and formats may not. */
#pragma once

#include "io_error_latch.h"
#include "modelfs/base/folder.h"

#include <pthread.h>
#include <stdatomic.h>

struct MfsFolder {
    atomic_int references;
    int fd; /* O_PATH */
    char *path;
    MfsIoErrorLatch *io_errors; /* shared with its files and its previews */
    int lock_fd;
    unsigned lock_depth;
    pthread_mutex_t mutex; /* guards what follows */
    GPtrArray *files;
    GHashTable *by_name;
    GHashTable *assets;  /* the set of those files that are assets */
    GHashTable *overlay; /* name -> the MfsFile that stands in for it, or NULL if it is to go */
};

/* The same folder with nothing open, in which the files of `folder` stand in for themselves. */
MfsFolder *mfs_folder_new_preview(MfsFolder *folder, GError **error);
void mfs_folder_overlay(MfsFolder *folder, const char *name, MfsFile *file_or_null);
void mfs_folder_clear_overlay(MfsFolder *folder);

/* Fails unless `name` is a relative path with no empty component, "." or "..". */
bool mfs_folder_check_confined(const char *name, GError **error);
/* fstatat() on `name`, where a failure that is no answer is recorded. */
bool mfs_folder_stat(const MfsFolder *folder, const char *name, struct stat *state, int flags);
/* Opens the folder that holds `name`, following no symlink, and points `leaf` at the rest. */
int mfs_folder_open_parent(const MfsFolder *folder, const char *name, const char **leaf,
                           GError **error);
/* Makes the entry for `name` durable, and with it those of its neighbours. */
bool mfs_folder_sync_parent(const MfsFolder *folder, const char *name, GError **error);
