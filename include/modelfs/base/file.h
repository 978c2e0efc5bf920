/* An open regular file, counted by reference. All I/O is positional, so threads may share one. */
#pragma once

#include "modelfs/base/error.h"

#include <stdint.h>
#include <sys/stat.h>

/* For laying a file out so that mfs_file_copy() can share its blocks. */
#define MFS_DISK_BLOCK 4096
#define MFS_WORTH_SHARING (1 << 20) /* bytes for which a block of padding is a fair price */

typedef struct MfsFile MfsFile;

/* Takes over `fd`, and remembers the file's state. `name` is for messages. */
MfsFile *mfs_file_adopt(int fd, const char *name, GError **error);
/* A writable file with no name, in $TMPDIR or /var/tmp. */
MfsFile *mfs_file_new_scratch(GError **error);
MfsFile *mfs_file_ref(MfsFile *file);
void mfs_file_unref(MfsFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsFile, mfs_file_unref)

/*
 * Whether one more scratch file may be kept for long. Unlike a file with a name, a scratch file
 * holds its descriptor throughout, so past a share of the limit, their bytes must share a file.
 */
bool mfs_file_can_keep_scratch(void);

/*
 * A file is closed while descriptors are scarce, so its descriptor is only lent, for a scope.
 * Under `inplace`, the descriptor can hold other bytes than the MfsFile does: see overlay.h.
 */
typedef struct {
    int fd; /* -1 if the file could not be opened again */
    MfsFile *file;
} MfsBorrowedFd;

MfsBorrowedFd mfs_file_borrow_fd(MfsFile *file, GError **error);
void mfs_file_return_fd(MfsBorrowedFd *borrowed);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsBorrowedFd, mfs_file_return_fd)

/* For a file of a model, its path within the model's folder. */
const char *mfs_file_name(const MfsFile *file);
/* The size when opened; for a file that we are writing, the size now. */
uint64_t mfs_file_size(MfsFile *file);
/* The same, but at most `limit`. MIN() would ask twice, and could get two answers. */
uint64_t mfs_file_size_up_to(MfsFile *file, uint64_t limit);
/* The state when opened, or when last found unchanged. */
struct stat mfs_file_stat(MfsFile *file);

bool mfs_stat_same_file(const struct stat *a, const struct stat *b);
/* Whether both are of one file or folder, in which nothing has changed, not even the mode. */
bool mfs_stat_is_unchanged(const struct stat *then, const struct stat *now);
/* Fails as cut off unless the file holds the whole range. */
bool mfs_file_check_range(MfsFile *file, uint64_t offset, uint64_t size, GError **error);
/* Fails as stale if another program has rewritten the file in place. */
bool mfs_file_check_unchanged(MfsFile *file, GError **error);
/*
 * Watches the files that are opened from now on, so that no change to their attributes passes for
 * a rewrite. This is for mounts: watching adds milliseconds to the end of a process.
 */
void mfs_file_watch_all(void);

/* Reads exactly `size` bytes. */
bool mfs_file_read(MfsFile *file, uint64_t offset, void *buffer, size_t size, GError **error);
/* The same into new memory, once the range is checked. A NUL follows the last byte. */
GBytes *mfs_file_load(MfsFile *file, uint64_t offset, uint64_t size, GError **error);

bool mfs_file_write(MfsFile *file, uint64_t offset, const void *bytes, size_t size, GError **error);
bool mfs_file_truncate(MfsFile *file, uint64_t size, GError **error);
/*
 * Copies a range inside the kernel, keeps holes, and counts progress. Where the disk has reflinks
 * and both offsets are equal modulo its block size, the blocks are shared instead.
 */
bool mfs_file_copy(MfsFile *to, uint64_t to_offset, MfsFile *from, uint64_t from_offset,
                   uint64_t size, GError **error);
/* Whether the two files are on one disk that has reflinks. */
bool mfs_file_can_share_blocks(MfsFile *to, MfsFile *from);
