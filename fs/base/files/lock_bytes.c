#include "lock_bytes.h"

#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <xxhash.h>

/* The spare bit in a state's bytes keeps the kernel from merging its lock with the next one's. */
enum { VALUE_BITS = 24, STATE_BITS = 3, MODEL_BITS = 35, UNLOCK_TRIES = 2 };

MfsLockBytes *mfs_lock_bytes_new(void)
{
    MfsLockBytes locks = {.fd = -1, .mount_name_fd = -1};
    return g_atomic_rc_box_dup(sizeof locks, &locks);
}

MfsLockBytes *mfs_lock_bytes_ref(MfsLockBytes *locks)
{
    return g_atomic_rc_box_acquire(locks);
}

static void close_descriptors(void *pointer)
{
    MfsLockBytes *locks = pointer;
    mfs_close_fd(&locks->fd);
    mfs_close_fd(&locks->mount_name_fd);
}

void mfs_lock_bytes_unref(MfsLockBytes *locks)
{
    g_atomic_rc_box_release_full(locks, close_descriptors);
}

bool mfs_lock_bytes_attach(MfsLockBytes *locks, int folder_fd, const char *anchor)
{
    uint64_t hash = XXH3_64bits(anchor, strlen(anchor)) >> (64 - MODEL_BITS);
    locks->model_offset = (off_t)(hash << (STATE_BITS + VALUE_BITS));
    if (locks->fd < 0)
        locks->fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return locks->fd >= 0;
}

static struct flock all_bytes_of(const MfsLockBytes *locks, MfsLockState state, short type)
{
    off_t start = locks->model_offset + ((off_t)state << VALUE_BITS);
    return (struct flock){.l_type = type, .l_start = start, .l_len = MFS_LOCK_VALUES};
}

bool mfs_lock_bytes_show(MfsLockBytes *locks, MfsLockState state, MfsLockRange range)
{
    struct flock bytes = all_bytes_of(locks, state, F_RDLCK);
    bytes.l_start += range.value;
    bytes.l_len = range.length;
    if (fcntl(locks->fd, F_OFD_SETLK, &bytes) != 0)
        return false;
    locks->shown |= 1U << state;
    return true;
}

bool mfs_lock_bytes_is_shown(const MfsLockBytes *locks, MfsLockState state)
{
    return locks->shown & (1U << state);
}

void mfs_lock_bytes_hide(MfsLockBytes *locks, MfsLockState state)
{
    /* A lock that stayed would hold up others for as long as a mount lasts. */
    struct flock bytes = all_bytes_of(locks, state, F_UNLCK);
    for (int tries = 0; tries < UNLOCK_TRIES && mfs_lock_bytes_is_shown(locks, state); tries++)
        if (fcntl(locks->fd, F_OFD_SETLK, &bytes) == 0)
            locks->shown &= ~(1U << state);
}

bool mfs_lock_bytes_find(const MfsLockBytes *locks, MfsLockState state, MfsLockRange *found)
{
    *found = (MfsLockRange){0};
    struct flock bytes = all_bytes_of(locks, state, F_WRLCK);
    off_t start = bytes.l_start;
    if (fcntl(locks->fd, F_OFD_GETLK, &bytes) != 0)
        return false;
    /* A lock that begins before these bytes is not one of modelfs's. */
    if (bytes.l_type != F_UNLCK && bytes.l_start >= start)
        *found = (MfsLockRange){bytes.l_start - start, bytes.l_len};
    return true;
}
