/* Copying between files: blocks are shared where the disk allows, and holes stay holes. */
#include "file_struct.h"

#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

enum {
    BUFFER_SIZE = 256 << 10,
    LARGE_SIZE = 1 << 20,
    STEP_SIZE = 32 << 20, /* between reports of progress */
};

typedef struct {
    MfsFile *to;
    MfsFile *from;
    uint64_t to_offset;
    uint64_t from_offset;
    uint64_t left;
    int to_fd;
    int from_fd;
} Copy;

static bool advance(Copy *copy, uint64_t size, GError **error)
{
    copy->to_offset += size;
    copy->from_offset += size;
    copy->left -= size;
    return mfs_progress_advance(size, error);
}

static bool copy_through_buffer(Copy *copy, uint64_t wanted, GError **error)
{
    size_t size = MIN(wanted, BUFFER_SIZE);
    g_autofree void *buffer = g_malloc(size);
    return mfs_file_read(copy->from, copy->from_offset, buffer, size, error) &&
           mfs_file_write(copy->to, copy->to_offset, buffer, size, error) &&
           advance(copy, size, error);
}

/* The disk starts on what was just written while we copy on, which shortens the final sync. */
static void start_writing_back(const Copy *copy, uint64_t begin, uint64_t size)
{
    if (size >= LARGE_SIZE)
        sync_file_range(copy->to_fd, (off_t)begin, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

/* The kernel would write bytes that move within their blocks as parts of pages, which is slow. */
static bool copy_shifted(Copy *copy, uint64_t wanted, GError **error)
{
    uint64_t begin = copy->to_offset;
    uint64_t end = begin + MIN(wanted, STEP_SIZE - begin % STEP_SIZE);
    while (copy->to_offset < end) {
        uint64_t to_edge = BUFFER_SIZE - copy->to_offset % BUFFER_SIZE;
        if (!copy_through_buffer(copy, MIN(to_edge, end - copy->to_offset), error))
            return false;
    }
    start_writing_back(copy, begin, end - begin);
    return true;
}

static bool copy_some(Copy *copy, uint64_t wanted, GError **error)
{
    if (wanted >= LARGE_SIZE && (copy->to_offset - copy->from_offset) % MFS_DISK_BLOCK != 0)
        return copy_shifted(copy, wanted, error);
    /* Only whole blocks can be shared, so a large range is first brought to a block's edge. */
    uint64_t past_edge = copy->from_offset % MFS_DISK_BLOCK;
    if (past_edge > 0 && wanted >= LARGE_SIZE)
        wanted = MFS_DISK_BLOCK - past_edge;

    off_t from = (off_t)copy->from_offset;
    off_t to = (off_t)copy->to_offset;
    ssize_t size =
        copy_file_range(copy->from_fd, &from, copy->to_fd, &to, MIN(wanted, STEP_SIZE), 0);
    if (size < 0 && (errno == EIO || errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
        return mfs_fail_errno(error, errno, "cannot write %s", mfs_file_name(copy->to));
    if (size <= 0)
        return copy_through_buffer(copy, wanted, error);
    start_writing_back(copy, copy->to_offset, (uint64_t)size);
    return advance(copy, (uint64_t)size, error);
}

/* How far it is to the next SEEK_DATA or SEEK_HOLE. */
static uint64_t distance_to(const Copy *copy, int whence)
{
    off_t found = lseek(copy->from_fd, (off_t)copy->from_offset, whence);
    if (found < 0)
        return whence == SEEK_HOLE || errno == ENXIO ? copy->left : 0;
    return MIN((uint64_t)found - copy->from_offset, copy->left);
}

static bool copy_around_holes(Copy *copy, GError **error)
{
    if (!mfs_file_truncate(copy->to, copy->to_offset + copy->left, error))
        return false;
    while (copy->left > 0) {
        uint64_t hole = distance_to(copy, SEEK_DATA);
        if (hole > 0 ? !advance(copy, hole, error)
                     : !copy_some(copy, MAX(distance_to(copy, SEEK_HOLE), 1), error))
            return false;
    }
    /* A file that has shrunk would pass for one long hole. */
    return mfs_file_check_unchanged(copy->from, error);
}

static bool is_sparse(int fd)
{
    struct stat state;
    return fstat(fd, &state) == 0 && state.st_blocks < state.st_size / 512;
}

static bool copy_between_plain_files(MfsFile *to, uint64_t to_offset, MfsFile *from,
                                     uint64_t from_offset, uint64_t size, GError **error)
{
    g_auto(MfsBorrowedFd) source = mfs_file_borrow_fd(from, error);
    if (source.fd < 0)
        return false;
    g_auto(MfsBorrowedFd) target = mfs_file_borrow_fd(to, error);
    if (target.fd < 0)
        return false;
    Copy copy = {to, from, to_offset, from_offset, size, target.fd, source.fd};
    if (size >= LARGE_SIZE && is_sparse(source.fd) && to_offset >= mfs_file_size(to))
        return copy_around_holes(&copy, error);
    while (copy.left > 0)
        if (!copy_some(&copy, copy.left, error))
            return false;
    return true;
}

static bool borrow_from_base(MfsFile *overlay, MfsMappedRange range, GError **error)
{
    uint64_t end = range.offset + range.size;
    mfs_range_map_add(overlay->borrowed, range);
    return end <= mfs_file_size(overlay) || mfs_file_truncate(overlay->own, end, error);
}

bool mfs_file_copy(MfsFile *to, uint64_t to_offset, MfsFile *from, uint64_t from_offset,
                   uint64_t size, GError **error)
{
    if (!mfs_file_check_range(from, from_offset, size, error))
        return false;
    g_auto(MfsFileLayers) layers = mfs_file_hold_layers(from);
    if (!layers.borrowed && !to->own)
        return copy_between_plain_files(to, to_offset, from, from_offset, size, error);
    if (!layers.borrowed && to->stored == from->stored)
        return borrow_from_base(to, (MfsMappedRange){to_offset, size, from_offset}, error);
    for (Copy copy = {to, from, to_offset, from_offset, size}; copy.left > 0;)
        if (!copy_through_buffer(&copy, copy.left, error))
            return false;
    return true;
}

bool mfs_overlay_copy_out(MfsFile *to, MfsFile *overlay, MfsFile *base, GError **error)
{
    uint64_t size = mfs_file_size(overlay);
    MfsMapPiece piece;
    for (uint64_t at = 0; at < size; at += piece.size) {
        piece = mfs_range_map_piece(overlay->borrowed, at, size);
        if (!mfs_file_copy(to, at, piece.is_mapped ? base : overlay->own,
                           piece.is_mapped ? piece.base_offset : at, piece.size, error))
            return false;
    }
    return true;
}

bool mfs_file_can_share_blocks(MfsFile *to, MfsFile *from)
{
    g_auto(MfsBorrowedFd) source = mfs_file_borrow_fd(from, NULL);
    g_auto(MfsBorrowedFd) target = mfs_file_borrow_fd(to, NULL);
    /* Cloning from the end to the end shares nothing, but fails where no clone could be made. */
    struct file_clone_range nothing = {.src_fd = source.fd, .src_offset = mfs_file_size(from)};
    return ioctl(target.fd, FICLONERANGE, &nothing) == 0;
}
