#include "disk.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdint.h>
#include <sys/vfs.h>

#define ZFS_SUPER_MAGIC 0x2fc12fc1

MfsDiskKind mfs_disk_kind(int fd)
{
    int saved = errno;
    struct statfs disk;
    uint32_t magic = fstatfs(fd, &disk) == 0 ? (uint32_t)disk.f_type : 0;
    errno = saved;
    switch (magic) {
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
