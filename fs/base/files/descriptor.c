#include "descriptor.h"

#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/resource.h>

/* The rest of the limit is for folders, pipes, workers and files that are being written. */
enum { SHARE_WITH_PATH = 2, SHARE_WITHOUT_PATH = 8 };

struct MfsDescriptor {
    int fd; /* -1 while closed */
    int flags;
    dev_t device;
    ino_t inode;
    MfsSharedFd *folder;
    char *path;
    unsigned borrowers;
    int sync_errno;
    GList link; /* in pool.closable, while open and with a path */
};

static struct {
    pthread_mutex_t lock; /* guards every MfsDescriptor too */
    GQueue closable;      /* the least recently used first */
    size_t without_path;
} pool = {PTHREAD_MUTEX_INITIALIZER};

MfsSharedFd *mfs_shared_fd_new(int fd)
{
    return g_atomic_rc_box_dup(sizeof(MfsSharedFd), &(MfsSharedFd){fd});
}

MfsSharedFd *mfs_shared_fd_ref(MfsSharedFd *shared)
{
    return shared ? g_atomic_rc_box_acquire(shared) : NULL;
}

static void close_shared_fd(void *shared)
{
    mfs_close_fd(&((MfsSharedFd *)shared)->fd);
}

void mfs_shared_fd_unref(MfsSharedFd *shared)
{
    if (shared)
        g_atomic_rc_box_release_full(shared, close_shared_fd);
}

static rlim_t descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

bool mfs_descriptors_are_plentiful(void)
{
    MFS_LOCK_SCOPE(&pool.lock);
    return pool.without_path < descriptor_limit() / SHARE_WITHOUT_PATH;
}

static void close_for_now(MfsDescriptor *descriptor)
{
    /* The kernel may forget a failed write once no descriptor is left to be told of it. */
    if ((descriptor->flags & O_ACCMODE) != O_RDONLY && fsync(descriptor->fd) != 0)
        descriptor->sync_errno = errno;
    g_queue_unlink(&pool.closable, &descriptor->link);
    mfs_close_fd(&descriptor->fd);
}

static void add_to_pool(MfsDescriptor *descriptor)
{
    rlim_t budget = descriptor_limit() / SHARE_WITH_PATH;
    for (GList *link = pool.closable.head; link && pool.closable.length >= budget;) {
        MfsDescriptor *oldest = link->data;
        link = link->next;
        if (oldest->borrowers == 0)
            close_for_now(oldest);
    }
    g_queue_push_tail_link(&pool.closable, &descriptor->link);
}

MfsDescriptor *mfs_descriptor_new(int fd, int flags, const struct stat *state)
{
    MfsDescriptor *descriptor = g_new(MfsDescriptor, 1);
    *descriptor = (MfsDescriptor){fd, flags, state->st_dev, state->st_ino, .link = {descriptor}};
    MFS_LOCK_SCOPE(&pool.lock);
    pool.without_path++;
    return descriptor;
}

void mfs_descriptor_free(MfsDescriptor *descriptor)
{
    {
        MFS_LOCK_SCOPE(&pool.lock);
        if (!descriptor->path)
            pool.without_path--;
        else if (descriptor->fd >= 0)
            g_queue_unlink(&pool.closable, &descriptor->link);
    }
    mfs_close_fd(&descriptor->fd); /* outside the lock: freeing a replaced file can be slow */
    mfs_shared_fd_unref(descriptor->folder);
    g_free(descriptor->path);
    g_free(descriptor);
}

void mfs_descriptor_set_path(MfsDescriptor *descriptor, MfsSharedFd *folder, const char *path)
{
    MFS_LOCK_SCOPE(&pool.lock);
    if (!descriptor->path) {
        pool.without_path--;
        add_to_pool(descriptor);
    }
    MfsSharedFd *former = descriptor->folder;
    descriptor->folder = mfs_shared_fd_ref(folder);
    mfs_shared_fd_unref(former);
    g_free(descriptor->path);
    descriptor->path = g_strdup(path);
}

static int folder_fd(const MfsDescriptor *descriptor)
{
    return descriptor->folder ? descriptor->folder->fd : AT_FDCWD;
}

static bool check_identity(const MfsDescriptor *descriptor, const struct stat *state)
{
    if (state->st_dev == descriptor->device && state->st_ino == descriptor->inode)
        return true;
    errno = ESTALE;
    return false;
}

static bool stat_by_path(const MfsDescriptor *descriptor, struct stat *state)
{
    if (fstatat(folder_fd(descriptor), descriptor->path, state, 0) == 0)
        return check_identity(descriptor, state);
    if (errno == ENOENT || errno == ENOTDIR)
        errno = ESTALE;
    return false;
}

static bool reopen(MfsDescriptor *descriptor)
{
    struct stat state;
    if (!stat_by_path(descriptor, &state)) /* first, since opening a device can have effects */
        return false;
    MFS_AUTO_FD fd = openat(folder_fd(descriptor), descriptor->path, descriptor->flags | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &state) != 0 || !check_identity(descriptor, &state))
        return false;
    descriptor->fd = mfs_steal_fd(&fd);
    add_to_pool(descriptor);
    return true;
}

static int borrow(MfsDescriptor *descriptor)
{
    if (descriptor->fd < 0 && !reopen(descriptor))
        return -1;
    if (descriptor->path) {
        g_queue_unlink(&pool.closable, &descriptor->link);
        g_queue_push_tail_link(&pool.closable, &descriptor->link);
    }
    descriptor->borrowers++;
    return descriptor->fd;
}

int mfs_descriptor_borrow(MfsDescriptor *descriptor)
{
    MFS_LOCK_SCOPE(&pool.lock);
    return borrow(descriptor);
}

void mfs_descriptor_return(MfsDescriptor *descriptor)
{
    MFS_LOCK_SCOPE(&pool.lock);
    descriptor->borrowers--;
}

void mfs_descriptor_close_if_idle(MfsDescriptor *descriptor)
{
    MFS_LOCK_SCOPE(&pool.lock);
    if (descriptor->fd >= 0 && descriptor->borrowers == 0)
        close_for_now(descriptor);
}

bool mfs_descriptor_stat(MfsDescriptor *descriptor, struct stat *state)
{
    int fd;
    {
        MFS_LOCK_SCOPE(&pool.lock);
        if (descriptor->fd < 0)
            return stat_by_path(descriptor, state);
        fd = borrow(descriptor);
    }
    bool known = fstat(fd, state) == 0;
    mfs_descriptor_return(descriptor);
    return known;
}

bool mfs_descriptor_sync(MfsDescriptor *descriptor)
{
    int fd = mfs_descriptor_borrow(descriptor);
    if (fd < 0)
        return false;
    int errnum = fsync(fd) == 0 ? descriptor->sync_errno : errno;
    mfs_descriptor_return(descriptor);
    errno = errnum;
    return errnum == 0;
}
