/*
 * Direct I/O reads large files two to three times as fast as the page cache, but by itself it
 * makes shared mappings, and so numpy.memmap, fail. Linux 6.6 lifts that on request.
 */
#include "daemon.h"

#if defined(FUSE_CAP_DIRECT_IO_ALLOW_MMAP) || !defined(HAVE_FUSE_CUSTOM_IO)

void mfs_direct_map_prepare(G_GNUC_UNUSED MfsMount *mount)
{
}

#else /* This libfuse has no switch for it, so we amend its answer to INIT. */

#include <fcntl.h>
#include <linux/fuse.h>
#include <unistd.h>

/* Bit 36 of the flags, so bit 4 of their second word. */
enum { ALLOW_MAP = 1 << 4 };

static _Atomic uint64_t init_request;

static ssize_t read_request(int fd, void *buffer, size_t size, G_GNUC_UNUSED void *userdata)
{
    ssize_t got = read(fd, buffer, size);
    const struct fuse_in_header *header = buffer;
    const struct fuse_init_in *init = (const void *)(header + 1);
    if (got >= (ssize_t)(sizeof *header + sizeof *init) && header->opcode == FUSE_INIT &&
        (init->flags & FUSE_INIT_EXT) && (init->flags2 & ALLOW_MAP))
        init_request = header->unique;
    return got;
}

static ssize_t write_reply(int fd, struct iovec *parts, int count, void *userdata)
{
    const struct fuse_out_header *header = parts[0].iov_base;
    if (init_request != 0 && header->unique == init_request && count == 2 &&
        parts[1].iov_len >= sizeof(struct fuse_init_out)) {
        struct fuse_init_out *init = parts[1].iov_base;
        init->flags |= FUSE_INIT_EXT;
        init->flags2 |= ALLOW_MAP;
        ((MfsMount *)userdata)->can_map_direct_io = true;
        init_request = 0;
    }
    return writev(fd, parts, count);
}

static ssize_t splice_reply(int from, off_t *from_offset, int to, off_t *to_offset, size_t size,
                            unsigned flags, G_GNUC_UNUSED void *userdata)
{
    return splice(from, from_offset, to, to_offset, size, flags);
}

void mfs_direct_map_prepare(MfsMount *mount)
{
    static const struct fuse_custom_io io = {
        .read = read_request, .writev = write_reply, .splice_send = splice_reply};
    fuse_session_custom_io(mount->fuse, &io, fuse_session_fd(mount->fuse));
}

#endif

void mfs_direct_map_negotiate(G_GNUC_UNUSED MfsMount *mount,
                              G_GNUC_UNUSED struct fuse_conn_info *connection)
{
#ifdef FUSE_CAP_DIRECT_IO_ALLOW_MMAP
    mount->can_map_direct_io = mfs_connection_want(connection, FUSE_CAP_DIRECT_IO_ALLOW_MMAP, true);
#endif
}
