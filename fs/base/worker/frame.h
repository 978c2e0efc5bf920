/* How a worker and its parent talk: frames on a stream socket. */
#pragma once

#include "modelfs/base/worker.h"

#define MFS_WORKER_SOCKET 3 /* the worker's descriptor */

typedef enum {
    MFS_FRAME_REQUEST,
    MFS_FRAME_RECORDS,  /* whole records only */
    MFS_FRAME_PROGRESS, /* bytes done; also a sign of life */
    MFS_FRAME_DONE,
    MFS_FRAME_FAILED, /* whether the code is an errno, the code, the message */
} MfsFrameType;

/* These are false if the other side has gone, timed out, or sent no frame. */

/* `body` may be NULL. */
bool mfs_frame_send(int socket, MfsFrameType type, const GByteArray *body, const int *fds,
                    size_t fd_count);
/* Fills MFS_WORKER_MAX_FILES `fds`, with -1 where none came. With NULL it accepts none. */
bool mfs_frame_receive(int socket, MfsFrameType *type, GByteArray *body, int *fds);
