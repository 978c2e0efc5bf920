#include "file_private.h"

#include "disk.h"
#include "modelfs/base/scope.h"
#include "watch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>

struct MfsFile {
    atomic_int references;
    MfsDescriptor *descriptor;
    char *name;
    MfsIoErrorLatch *io_errors;
    MfsWatch *watch;
    pthread_mutex_t lock; /* guards what follows */
    struct stat expected;
    MfsWatchCounts expected_counts;
    char *location;
    bool writing;
    bool
        state_unknown; /* our writes are over, but the disk failed to tell how they left the file */
};

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static char *present_location(MfsFile *file)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, NULL);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", borrowed.fd);
    return g_file_read_link(link, NULL);
}

static void expect(MfsFile *file, const struct stat *state, MfsWatchCounts counts)
{
    file->expected = *state;
    file->expected_counts = counts;
    g_free(file->location);
    file->location = present_location(file);
}

void mfs_file_watch_all(void)
{
    mfs_watches_enable();
}

MfsFile *mfs_file_adopt(int fd, const char *name, GError **error)
{
    MFS_AUTO_FD owned = fd;
    struct stat state;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fstat(fd, &state) != 0) {
        mfs_error_set_errno(error, errno, "%s", name);
        return NULL;
    }
    if (!S_ISREG(state.st_mode)) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_UNSUPPORTED, "%s: not a regular file", name);
        return NULL;
    }
    MfsFile *file = g_new0(MfsFile, 1);
    file->references = 1;
    file->descriptor = mfs_descriptor_new(mfs_steal_fd(&owned), flags, &state);
    file->name = g_strdup(name);
    file->writing = (flags & O_ACCMODE) != O_RDONLY;
    file->watch = file->writing ? NULL : mfs_watch_new(fd);
    pthread_mutex_init(&file->lock, NULL);
    expect(file, &state, mfs_watch_count(file->watch));
    return file;
}

MfsFile *mfs_file_set_latch(MfsFile *file, MfsIoErrorLatch *io_errors)
{
    if (file)
        file->io_errors = mfs_io_error_latch_ref(io_errors);
    return file;
}

MfsFile *mfs_file_set_path(MfsFile *file, MfsSharedFd *folder, const char *path)
{
    if (file)
        mfs_descriptor_set_path(file->descriptor, folder, path);
    return file;
}

MfsFile *mfs_file_ref(MfsFile *file)
{
    file->references++;
    return file;
}

void mfs_file_unref(MfsFile *file)
{
    if (!file || --file->references > 0)
        return;
    mfs_watch_free(file->watch);
    mfs_descriptor_free(file->descriptor);
    pthread_mutex_destroy(&file->lock);
    g_free(file->location);
    g_free(file->name);
    mfs_io_error_latch_unref(file->io_errors);
    g_free(file);
}

/* After a failure of the file's descriptor. */
static bool fail_to_reach(const MfsFile *file, GError **error)
{
    if (errno == ESTALE)
        return mfs_fail(error, MFS_ERROR_STALE,
                        "%s was replaced or removed by another program; open the model again",
                        file->name);
    return mfs_fail_errno(error, errno, "%s", file->name);
}

MfsBorrowedFd mfs_file_borrow_fd(MfsFile *file, GError **error)
{
    int fd = mfs_descriptor_borrow(file->descriptor);
    if (fd < 0) {
        mfs_io_error_latch_note(file->io_errors, file->name);
        fail_to_reach(file, error);
    }
    return (MfsBorrowedFd){fd, fd < 0 ? NULL : file};
}

void mfs_file_return_fd(MfsBorrowedFd *borrowed)
{
    if (borrowed->file)
        mfs_descriptor_return(borrowed->file->descriptor);
    *borrowed = (MfsBorrowedFd){-1};
}

const char *mfs_file_name(const MfsFile *file)
{
    return file->name;
}

uint64_t mfs_file_size(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->lock);
    struct stat now;
    bool ask = file->writing && mfs_descriptor_stat(file->descriptor, &now);
    if (file->writing && !ask)
        mfs_io_error_latch_note(file->io_errors, file->name);
    return (uint64_t)(ask ? now.st_size : file->expected.st_size);
}

uint64_t mfs_file_size_up_to(MfsFile *file, uint64_t limit)
{
    uint64_t size = mfs_file_size(file);
    return MIN(size, limit);
}

struct stat mfs_file_stat(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->lock);
    return file->expected;
}

void mfs_file_begin_own_writes(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->lock);
    file->writing = true;
}

static bool expect_present_state(MfsFile *file, GError **error)
{
    struct stat now;
    file->state_unknown = !mfs_descriptor_stat(file->descriptor, &now);
    if (file->state_unknown)
        return fail_to_reach(file, error);
    expect(file, &now, mfs_watch_count(file->watch));
    file->writing = false;
    return true;
}

void mfs_file_end_own_writes(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->lock);
    expect_present_state(file, NULL);
}

bool mfs_file_check_range(MfsFile *file, uint64_t offset, uint64_t size, GError **error)
{
    uint64_t length = mfs_file_size(file);
    if (offset <= length && size <= length - offset)
        return true;
    return mfs_damaged(error,
                       "%s is cut off: it has %" PRIu64 " bytes, but %" PRIu64
                       " are expected at offset %" PRIu64,
                       file->name, length, size, offset);
}

static bool is_on_local_disk(MfsFile *file)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, NULL);
    return mfs_disk_kind(borrowed.fd) == MFS_DISK_LOCAL;
}

/*
 * `cp -p` can rewrite a file and leave its size and mtime, so a new ctime counts as a rewrite too,
 * unless the watch vouches for the file or its state shows a link, a move, a chmod or a chown.
 */
static bool is_ctime_harmless(MfsFile *file, const struct stat *now, MfsWatchCounts counts)
{
    const MfsWatchCounts *counted = &file->expected_counts;
    if (counts.writes != counted->writes)
        return false;
    /* A watch does not see other machines, so on a shared disk it must have seen the cause. */
    if (file->watch && counts.overflows == counted->overflows &&
        (counts.attribute_changes != counted->attribute_changes || is_on_local_disk(file)))
        return true;
    const struct stat *then = &file->expected;
    g_autofree char *location = present_location(file);
    return now->st_nlink != then->st_nlink || now->st_mode != then->st_mode ||
           now->st_uid != then->st_uid || now->st_gid != then->st_gid ||
           g_strcmp0(location, file->location) != 0;
}

static bool fail_rewritten(const MfsFile *file, GError **error)
{
    return mfs_fail(error, MFS_ERROR_STALE,
                    "%s was rewritten by another program; open the model again", file->name);
}

bool mfs_file_check_unchanged(MfsFile *file, GError **error)
{
    MFS_LOCK_SCOPE(&file->lock);
    if (file->writing)
        return !file->state_unknown || expect_present_state(file, error);
    struct stat now;
    if (!mfs_descriptor_stat(file->descriptor, &now))
        return fail_to_reach(file, error);
    if (now.st_size != file->expected.st_size || !same_time(now.st_mtim, file->expected.st_mtim))
        return fail_rewritten(file, error);
    if (same_time(now.st_ctim, file->expected.st_ctim))
        return true;
    MfsWatchCounts counts = mfs_watch_count(file->watch);
    if (!is_ctime_harmless(file, &now, counts))
        return fail_rewritten(file, error);
    expect(file, &now, counts);
    return true;
}

bool mfs_file_read(MfsFile *file, uint64_t offset, void *buffer, size_t size, GError **error)
{
    if (offset > INT64_MAX || size > INT64_MAX - offset)
        return mfs_file_check_range(file, offset, size, error);
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, error);
    if (borrowed.fd < 0)
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(borrowed.fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno != EINTR) {
            mfs_io_error_latch_note(file->io_errors, file->name);
            return mfs_fail_errno(error, errno, "cannot read %s", file->name);
        }
        if (got == 0)
            return mfs_file_check_range(file, offset, size, error) && fail_rewritten(file, error);
        done += (size_t)MAX(got, 0);
    }
    return true;
}

GBytes *mfs_file_load(MfsFile *file, uint64_t offset, uint64_t size, GError **error)
{
    if (!mfs_file_check_range(file, offset, size, error))
        return NULL;
    g_autofree char *bytes = g_try_malloc(size + 1);
    if (!bytes) {
        mfs_error_set_errno(error, ENOMEM, "cannot read %s", file->name);
        return NULL;
    }
    if (!mfs_file_read(file, offset, bytes, size, error))
        return NULL;
    bytes[size] = '\0';
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

bool mfs_file_write(MfsFile *file, uint64_t offset, const void *bytes, size_t size, GError **error)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, error);
    if (borrowed.fd < 0)
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t put =
            pwrite(borrowed.fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (put < 0 && errno != EINTR)
            return mfs_fail_errno(error, errno, "cannot write %s", file->name);
        done += (size_t)MAX(put, 0);
    }
    return true;
}

bool mfs_file_truncate(MfsFile *file, uint64_t size, GError **error)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, error);
    return borrowed.fd >= 0 && (ftruncate(borrowed.fd, (off_t)size) == 0 ||
                                mfs_fail_errno(error, errno, "cannot write %s", file->name));
}

void mfs_file_start_sync(MfsFile *file)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, NULL);
    sync_file_range(borrowed.fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

bool mfs_file_sync(MfsFile *file, GError **error)
{
    return mfs_descriptor_sync(file->descriptor) ||
           mfs_fail_errno(error, errno, "cannot write %s", file->name);
}
