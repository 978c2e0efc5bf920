#include "disk.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdint.h>
#include <sys/vfs.h>

#define ZFS_SUPER_MAGIC 0x2fc12fc1

static uint32_t magic_of(int fd)
{
    int saved = errno;
    struct statfs disk;
    uint32_t magic = fstatfs(fd, &disk) == 0 ? (uint32_t)disk.f_type : 0;
    errno = saved;
    return magic;
}

MfsDiskKind mfs_disk_kind(int fd)
{
    switch (magic_of(fd)) {
    case BTRFS_SUPER_MAGIC:
    case EXT4_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case TMPFS_MAGIC:
    case XFS_SUPER_MAGIC:
    case ZFS_SUPER_MAGIC:
        return MFS_DISK_LOCAL;
    case CIFS_SUPER_MAGIC:
    case NFS_SUPER_MAGIC:
    case SMB2_SUPER_MAGIC:
        return MFS_DISK_NETWORK;
    case FUSE_SUPER_MAGIC:
        return MFS_DISK_FUSE;
    default:
        return MFS_DISK_OTHER;
    }
}

/* On overlayfs, a mapping holds the file in the layer below, which a lease does not see. */
bool mfs_disk_has_sure_leases(int fd)
{
    return mfs_disk_kind(fd) == MFS_DISK_LOCAL && magic_of(fd) != OVERLAYFS_SUPER_MAGIC;
}
