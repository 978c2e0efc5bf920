/* An MfsFile from within, for the files of this folder that implement it. */
#pragma once

#include "file_private.h"
#include "modelfs/base/overlay.h"
#include "watch.h"

#include <pthread.h>
#include <stdatomic.h>

/* The file on disk. It is shared by the MfsFile that opened it and the overlays on that. */
typedef struct {
    MfsDescriptor *descriptor;
    char *name;
    MfsIoErrorLatch *io_errors;
    MfsWatch *watch;
    /* Readers share this lock, and a patch takes it alone. It is taken before `lock`. */
    pthread_rwlock_t content_lock;

    pthread_mutex_t lock; /* guards what follows */
    GPtrArray *users;     /* the MfsFiles that share this; changing it needs both locks */
    struct stat expected;
    MfsWatchCounts expected_counts;
    char *location;
    bool writing;
    bool state_unknown; /* our writes are over, but the disk did not tell how they left the file */
    bool is_unreadable; /* the disk failed while it was moving the file's blocks */
} MfsStoredFile;

struct MfsFile {
    atomic_int references;
    MfsStoredFile *stored;
    /* These two are set in an overlay. Setting or clearing them needs both locks of `stored`. */
    MfsFile *own;
    MfsRangeMap *borrowed;
};

/* A new user of `stored`, with one reference. */
MfsFile *mfs_file_new_user(MfsStoredFile *stored);
/* Reads the file on disk, whatever overlay `file` may be. The caller holds `content_lock`. */
bool mfs_file_read_stored(MfsFile *file, uint64_t offset, void *buffer, size_t size,
                          GError **error);
bool mfs_overlay_read(MfsFile *overlay, uint64_t offset, void *buffer, size_t size, GError **error);
/* Makes a plain file of an overlay. */
void mfs_overlay_drop(MfsFile *file);
