/*
 * Reads. Given the model's descriptor, libfuse would pass a short read on as the end of the file,
 * and cp would report success. So the pages go through a pipe of our own, where we count them.
 */
#include "daemon.h"

#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <sys/ioctl.h>

enum { PIPE_SIZE = 2 * MFS_MAX_TRANSFER, SMALLEST_SPLICE = 32 << 10 };

typedef struct {
    int ends[2];
} Pipe;

static void close_pipe(void *pointer)
{
    Pipe *pipe = pointer;
    mfs_close_fd(&pipe->ends[0]);
    mfs_close_fd(&pipe->ends[1]);
    g_free(pipe);
}

static GPrivate own_pipe = G_PRIVATE_INIT(close_pipe);

static Pipe *thread_pipe(void)
{
    Pipe *pipe = g_private_get(&own_pipe);
    if (pipe)
        return pipe;
    pipe = g_new(Pipe, 1);
    if (pipe2(pipe->ends, O_CLOEXEC | O_NONBLOCK) != 0) {
        g_free(pipe);
        return NULL;
    }
    fcntl(pipe->ends[0], F_SETPIPE_SZ, PIPE_SIZE); /* if it fails, we fall back on copying */
    g_private_set(&own_pipe, pipe);
    return pipe;
}

static void discard_pipe(void)
{
    g_private_replace(&own_pipe, NULL);
}

static bool fill_pipe(G_GNUC_UNUSED void *context, int fd, uint64_t offset, size_t size)
{
    const Pipe *pipe = size >= SMALLEST_SPLICE ? thread_pipe() : NULL;
    for (off_t at = (off_t)offset; pipe && size > 0;) {
        ssize_t moved = splice(fd, &at, pipe->ends[1], NULL, size, SPLICE_F_NONBLOCK);
        if (moved <= 0) {
            discard_pipe();
            return false;
        }
        size -= (size_t)moved;
    }
    return pipe != NULL;
}

void mfs_reply_read(fuse_req_t request, fuse_ino_t number, MfsHandle *handle, uint64_t offset,
                    size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autofree void *bytes = NULL;
    if (!mfs_handle_read(handle, offset, &size, fill_pipe, NULL, &bytes, &error)) {
        discard_pipe();
        mfs_reply_status(request, number, error);
    } else if (bytes || size == 0) {
        fuse_reply_buf(request, bytes, size);
    } else {
        struct fuse_bufvec pages = FUSE_BUFVEC_INIT(size);
        pages.buf[0].flags = FUSE_BUF_IS_FD | FUSE_BUF_FD_RETRY;
        pages.buf[0].fd = thread_pipe()->ends[0];
        fuse_reply_data(request, &pages, 0);
        /* What a failed reply left behind would open the next one. */
        int left = 1;
        if (ioctl(pages.buf[0].fd, FIONREAD, &left) != 0 || left > 0)
            discard_pipe();
    }
}
