#include "file_gap.h"

#include "modelfs/base/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

bool mfs_file_insert_gap(MfsFile *file, uint64_t offset, uint64_t size, GError **error)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, error);
    return borrowed.fd >= 0 &&
           (fallocate(borrowed.fd, FALLOC_FL_INSERT_RANGE, (off_t)offset, (off_t)size) == 0 ||
            mfs_fail_errno(error, errno, "cannot make room in %s", mfs_file_name(file)));
}

enum { DROPPED_AT_ONCE = 128 << 20 };

typedef struct {
    int fd;
    uint64_t end;
    _Atomic uint64_t next;
} CacheDrop;

static void *drop_from_cache(void *context)
{
    CacheDrop *drop = context;
    for (uint64_t at; (at = atomic_fetch_add(&drop->next, DROPPED_AT_ONCE)) < drop->end;)
        posix_fadvise(drop->fd, (off_t)at, DROPPED_AT_ONCE, POSIX_FADV_DONTNEED);
    return NULL;
}

void mfs_file_prepare_gap(MfsFile *file, uint64_t offset)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, NULL);
    CacheDrop drop = {borrowed.fd, mfs_file_size(file), offset};
    mfs_parallel_run(drop.end / DROPPED_AT_ONCE, drop_from_cache, &drop);
}

/* On a disk that was once ext3, the old files lack the extents that new ones have. */
static bool lacks_extents(MfsFile *file)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, NULL);
    struct statfs disk;
    int flags = 0;
    return fstatfs(borrowed.fd, &disk) == 0 && disk.f_type == EXT4_SUPER_MAGIC &&
           ioctl(borrowed.fd, FS_IOC_GETFLAGS, &flags) == 0 && !(flags & FS_EXTENT_FL);
}

bool mfs_file_probe_gap(MfsFolder *folder, MfsFile *file, uint64_t offset, uint64_t size,
                        bool *is_possible, GError **error)
{
    g_autoptr(MfsFile) trial = mfs_folder_new_scratch(folder, error);
    if (!trial || !mfs_file_truncate(trial, offset + MFS_DISK_BLOCK, error))
        return false;
    g_autoptr(GError) cause = NULL;
    *is_possible = mfs_file_insert_gap(trial, offset, size, &cause) && !lacks_extents(file);
    if (!cause || g_error_matches(cause, MFS_SYSTEM_ERROR, EOPNOTSUPP) ||
        g_error_matches(cause, MFS_SYSTEM_ERROR, EINVAL))
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

bool mfs_folder_probe_room(MfsFolder *folder, uint64_t size, GError **error)
{
    g_autoptr(MfsFile) trial = mfs_folder_new_scratch(folder, error);
    if (!trial)
        return false;
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(trial, error);
    return borrowed.fd >= 0 &&
           (fallocate(borrowed.fd, 0, 0, (off_t)size) == 0 || errno == EOPNOTSUPP ||
            mfs_fail_errno(error, errno, "cannot make room for the patch"));
}

bool mfs_file_find_hole(MfsFile *file, uint64_t offset, uint64_t *begin, uint64_t *end,
                        GError **error)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, error);
    if (borrowed.fd < 0)
        return false;
    off_t hole = lseek(borrowed.fd, (off_t)offset, SEEK_HOLE);
    off_t data = hole < 0 ? -1 : lseek(borrowed.fd, hole, SEEK_DATA);
    if (data < 0 && errno != ENXIO)
        return mfs_fail_errno(error, errno, "cannot read %s", mfs_file_name(file));
    *begin = hole < 0 ? mfs_file_size(file) : (uint64_t)hole;
    *end = data < 0 ? mfs_file_size(file) : (uint64_t)data;
    return true;
}
