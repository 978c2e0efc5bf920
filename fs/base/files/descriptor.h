/*
 * The descriptor behind an MfsFile. A model can have more files than a process may keep open, so
 * once half of that limit is in use, the least recently used descriptor that has a path is closed.
 * It is opened again when it is next borrowed. Failures set errno. All of this is thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* A folder's descriptor, counted by reference, since a file can outlive its MfsFolder. */
typedef struct {
    int fd;
} MfsSharedFd;

MfsSharedFd *mfs_shared_fd_new(int fd);
MfsSharedFd *mfs_shared_fd_ref(MfsSharedFd *shared);
void mfs_shared_fd_unref(MfsSharedFd *shared);

typedef struct MfsDescriptor MfsDescriptor;

/* Takes over `fd`, which has these status flags and this state. */
MfsDescriptor *mfs_descriptor_new(int fd, int flags, const struct stat *state);
void mfs_descriptor_free(MfsDescriptor *descriptor);
/* Says where the file can be opened again. A NULL `folder` is the working directory. */
void mfs_descriptor_set_path(MfsDescriptor *descriptor, MfsSharedFd *folder, const char *path);

/* Open until it is returned. Gives -1, with ESTALE if the path no longer leads to the file. */
int mfs_descriptor_borrow(MfsDescriptor *descriptor);
void mfs_descriptor_return(MfsDescriptor *descriptor);
/* Closes a descriptor that has a path until it is next borrowed, unless it is borrowed now. */
void mfs_descriptor_close_if_idle(MfsDescriptor *descriptor);
/* fstat(), without opening a closed file. Fails with ESTALE in the same way. */
bool mfs_descriptor_stat(MfsDescriptor *descriptor, struct stat *state);
/* fsync(), which also fails if an earlier descriptor of the file could not be synced. */
bool mfs_descriptor_sync(MfsDescriptor *descriptor);

/* Whether few descriptors lack a path. Those can never be closed to make room. */
bool mfs_descriptors_are_plentiful(void);
