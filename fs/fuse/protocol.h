/* The ioctls on a mount's folders by which `modelfs umount` and a remount reach the daemon. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

typedef struct {
    char failure[2048]; /* empty if the commit succeeded: an errno cannot carry the reason */
} MfsCommitReply;

typedef struct {
    uint64_t done;
    uint64_t total;
} MfsProgressReply;

typedef struct {
    char option[1024];
} MfsOptionQuery;

#define MFS_IOCTL_COMMIT _IOR('m', 0xf0, MfsCommitReply)
#define MFS_IOCTL_PROGRESS _IOR('m', 0xf1, MfsProgressReply)
#define MFS_IOCTL_DISCARD _IO('m', 0xf2)
#define MFS_IOCTL_KEEP _IO('m', 0xf3)
#define MFS_IOCTL_HAS_OPTION _IOW('m', 0xf4, MfsOptionQuery) /* gives 1 or 0 */
