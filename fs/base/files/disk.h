/* What kind of filesystem a descriptor is on, where that changes what its answers mean. */
#pragma once

#include <stdbool.h>

typedef enum {
    MFS_DISK_OTHER,
    MFS_DISK_LOCAL,   /* every change to it passes through this kernel */
    MFS_DISK_NETWORK, /* NFS or SMB */
    MFS_DISK_FUSE,
} MfsDiskKind;

/* Leaves errno as it is. */
MfsDiskKind mfs_disk_kind(int fd);
/* Whether a lease there tells of every program that has the file open or mapped. */
bool mfs_disk_has_sure_leases(int fd);
