#include "frame.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* A frame may hold a bufferful of small records before the largest one. */
#define MAX_BODY (MFS_WORKER_MAX_RECORD + (1 << 20))

typedef struct {
    uint32_t type;
    uint32_t size;
} Header;

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(MFS_WORKER_MAX_FILES * sizeof(int))];
} Descriptors;

static void skip(struct msghdr *message, size_t size)
{
    for (; message->msg_iovlen && size >= message->msg_iov->iov_len; message->msg_iovlen--)
        size -= message->msg_iov++->iov_len;
    if (message->msg_iovlen) {
        message->msg_iov->iov_base = (char *)message->msg_iov->iov_base + size;
        message->msg_iov->iov_len -= size;
    }
    message->msg_control = NULL;
    message->msg_controllen = 0;
}

bool mfs_frame_send(int socket, MfsFrameType type, const GByteArray *body, const int *fds,
                    size_t fd_count)
{
    Header header = {type, body ? body->len : 0};
    struct iovec parts[] = {{&header, sizeof header}, {body ? body->data : NULL, header.size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts)};
    Descriptors descriptors = {.space = {0}};
    if (fd_count) {
        descriptors.header.cmsg_len = CMSG_LEN(fd_count * sizeof *fds);
        descriptors.header.cmsg_level = SOL_SOCKET;
        descriptors.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&descriptors.header), fds, fd_count * sizeof *fds);
        message.msg_control = &descriptors;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof *fds);
    }
    while (message.msg_iovlen) {
        ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
        if (sent >= 0)
            skip(&message, (size_t)sent);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static bool receive(int socket, void *buffer, size_t size, int *fds)
{
    struct iovec part = {buffer, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = size > 0};
    Descriptors descriptors;
    if (fds) {
        message.msg_control = &descriptors;
        message.msg_controllen = sizeof descriptors;
    }
    while (message.msg_iovlen) {
        ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return false;
        const struct cmsghdr *sent = CMSG_FIRSTHDR(&message);
        if (fds && sent)
            memcpy(fds, CMSG_DATA(sent), sent->cmsg_len - CMSG_LEN(0));
        skip(&message, (size_t)got);
    }
    return true;
}

bool mfs_frame_receive(int socket, MfsFrameType *type, GByteArray *body, int *fds)
{
    for (size_t i = 0; fds && i < MFS_WORKER_MAX_FILES; i++)
        fds[i] = -1;
    Header header;
    if (!receive(socket, &header, sizeof header, fds))
        return false;
    if (header.type > MFS_FRAME_FAILED || header.size > MAX_BODY)
        return false;
    *type = header.type;
    g_byte_array_set_size(body, header.size);
    return receive(socket, body->data, header.size, NULL);
}
