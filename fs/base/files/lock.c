#include "modelfs/base/lock.h"

#include "folder_private.h"
#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sysmacros.h>

enum {
    MOUNT_BITS = 30,
    DEVICE_FIELD = 2, /* of /proc/self/mountinfo */
    MOUNT_POINT_FIELD = 4,
    POLL_MICROSECONDS = 2000,
    /* A mount in another namespace looks just like one that is gone, so the wait has an end. */
    MAX_POLLS = 1500,
};

static int open_for_locking(const MfsFolder *folder)
{
    return openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool mfs_lock(MfsFolder *folder, MfsLockKind kind, GError **error)
{
    if (folder->lock_depth == 0) {
        MFS_AUTO_FD fd = open_for_locking(folder);
        int result = -1;
        while (fd >= 0 && (result = flock(fd, kind == MFS_LOCK_TO_READ ? LOCK_SH : LOCK_EX)) != 0 &&
               errno == EINTR)
            if (!mfs_progress_advance(0, error))
                return false;
        /* A folder that cannot be listed cannot be locked either, yet its files can be read. */
        if (result != 0 && kind == MFS_LOCK_TO_COMMIT)
            return mfs_fail_errno(error, errno, "cannot lock %s", folder->path);
        folder->lock_fd = mfs_steal_fd(&fd);
    }
    folder->lock_depth++;
    return true;
}

void mfs_unlock(MfsFolder *folder)
{
    if (--folder->lock_depth > 0 || folder->lock_fd < 0)
        return;
    flock(folder->lock_fd, LOCK_UN); /* a child may hold a copy of the descriptor */
    mfs_close_fd(&folder->lock_fd);
}

/* An announcement is a lock on one byte of the folder: a hash of the anchor, then of the mount. */
static off_t announcements_of(const char *anchor)
{
    return (off_t)g_str_hash(anchor) << MOUNT_BITS;
}

/*
 * The hash of the mount that has this device, or else this hash; -1 if there is none. It covers
 * the mount point too, since the kernel gives a device's number to the very next mount.
 */
static off_t find_mount(const char *device, off_t wanted)
{
    g_autofree char *table = NULL;
    g_file_get_contents("/proc/self/mountinfo", &table, NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(table ? table : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", MOUNT_POINT_FIELD + 2);
        if (g_strv_length(fields) <= MOUNT_POINT_FIELD)
            continue;
        off_t hash =
            (g_str_hash(fields[DEVICE_FIELD]) * 31 + g_str_hash(fields[MOUNT_POINT_FIELD])) %
            (1 << MOUNT_BITS);
        if (device ? g_str_equal(device, fields[DEVICE_FIELD]) : hash == wanted)
            return hash;
    }
    return -1;
}

int mfs_lock_announce_edits(MfsFolder *folder, const char *anchor, dev_t mount)
{
    g_autofree char *device = g_strdup_printf("%u:%u", major(mount), minor(mount));
    off_t hash = find_mount(device, -1);
    struct flock byte = {.l_type = F_RDLCK, .l_start = announcements_of(anchor) + hash, .l_len = 1};
    MFS_AUTO_FD fd = hash < 0 ? -1 : open_for_locking(folder);
    return fd >= 0 && fcntl(fd, F_OFD_SETLK, &byte) == 0 ? mfs_steal_fd(&fd) : -1;
}

static bool is_mounted(off_t announcement)
{
    return find_mount(NULL, announcement % (1 << MOUNT_BITS)) >= 0;
}

static bool has_unmounted_edits(int fd, off_t start, off_t end)
{
    while (start < end) {
        struct flock found = {.l_type = F_WRLCK, .l_start = start, .l_len = end - start};
        if (fcntl(fd, F_OFD_GETLK, &found) != 0 || found.l_type == F_UNLCK || found.l_len != 1)
            return false;
        if (!is_mounted(found.l_start) || has_unmounted_edits(fd, start, found.l_start))
            return true;
        start = found.l_start + 1;
    }
    return false;
}

void mfs_lock_await_unmounted_edits(MfsFolder *folder, const char *anchor)
{
    MFS_AUTO_FD fd = open_for_locking(folder);
    off_t start = announcements_of(anchor);
    for (int polls = 0; polls < MAX_POLLS; polls++) {
        if (fd < 0 || !has_unmounted_edits(fd, start, start + (1 << MOUNT_BITS)))
            return;
        g_usleep(POLL_MICROSECONDS);
    }
}
