/* What kind of filesystem a descriptor is on, where that changes what its answers mean. */
#pragma once

typedef enum {
    MFS_DISK_OTHER,
    MFS_DISK_LOCAL,   /* every change to it passes through this kernel */
    MFS_DISK_NETWORK, /* NFS or SMB */
    MFS_DISK_FUSE,
} MfsDiskKind;

/* Leaves errno as it is. */
MfsDiskKind mfs_disk_kind(int fd);
