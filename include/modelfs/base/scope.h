/*
 * Descriptors and locks that last until the end of their scope. The locks are POSIX ones, which
 * ThreadSanitizer understands; GLib's it does not.
 */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define MFS_AUTO_FD __attribute__((cleanup(mfs_close_fd))) int
#define MFS_LOCK_SCOPE(mutex)                                                                      \
    __attribute__((cleanup(mfs_release_mutex), unused)) pthread_mutex_t *scope_mutex =             \
        mfs_acquire_mutex(mutex)

static inline void mfs_close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline int mfs_steal_fd(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

static inline pthread_mutex_t *mfs_acquire_mutex(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void mfs_release_mutex(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}
