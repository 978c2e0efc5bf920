/*
 * How modelfs processes signal to each other about one model: with locks on bytes of its folder.
 * A lock on an HDF5 file would make Keras truncate it and then fail to save, and a lock file is
 * litter. The kernel drops these locks when their process ends.
 *
 * A folder cannot be opened for writing, so every lock is a shared one, which never waits. Each
 * merely shows a state to the others, and lock.c builds exclusion from that. A byte's offset is
 * a hash of the model's anchor, then the state, then a value, which is usually the process.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define MFS_LOCK_VALUES (1 << 23) /* a value plus its length stays below this */

typedef enum {
    MFS_STATE_OPEN,      /* has the model's files open */
    MFS_STATE_OPENING,   /* is opening them, and needs them all old or all new */
    MFS_STATE_EDITING,   /* is the one process that may commit */
    MFS_STATE_SWITCHING, /* is changing the files in place, or is about to */
    MFS_STATE_HOLDING,   /* holds edits; see held_edits.c for the values of these two */
    MFS_STATE_HOLDER,
} MfsLockState;

typedef struct {
    int fd; /* the folder, once attached */
    off_t model_offset;
    unsigned shown;    /* a bit for each of our states */
    int mount_name_fd; /* see held_edits.c */
} MfsLockBytes;

typedef struct {
    off_t value;
    off_t length; /* 0 if no other process is in the state */
} MfsLockRange;

MfsLockBytes *mfs_lock_bytes_new(void);
MfsLockBytes *mfs_lock_bytes_ref(MfsLockBytes *locks);
void mfs_lock_bytes_unref(MfsLockBytes *locks);

/* Needed before the functions below. Like them, it sets errno on failure. */
bool mfs_lock_bytes_attach(MfsLockBytes *locks, int folder_fd, const char *anchor);
bool mfs_lock_bytes_show(MfsLockBytes *locks, MfsLockState state, MfsLockRange range);
bool mfs_lock_bytes_is_shown(const MfsLockBytes *locks, MfsLockState state);
void mfs_lock_bytes_hide(MfsLockBytes *locks, MfsLockState state);
/* Finds the lock of some other process, or other MfsFolder, that is in `state`. */
bool mfs_lock_bytes_find(const MfsLockBytes *locks, MfsLockState state, MfsLockRange *found);
