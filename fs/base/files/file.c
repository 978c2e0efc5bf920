#include "file_struct.h"

#include "disk.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <inttypes.h>

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool mfs_stat_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool mfs_stat_is_unchanged(const struct stat *then, const struct stat *now)
{
    return mfs_stat_same_file(then, now) && then->st_size == now->st_size &&
           same_time(then->st_ctim, now->st_ctim);
}

static char *present_location(MfsFile *file)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, NULL);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", borrowed.fd);
    return g_file_read_link(link, NULL);
}

static void expect(MfsFile *file, const struct stat *state, MfsWatchCounts counts)
{
    file->stored->expected = *state;
    file->stored->expected_counts = counts;
    g_free(file->stored->location);
    file->stored->location = present_location(file);
}

void mfs_file_watch_all(void)
{
    mfs_watches_enable();
}

static MfsStoredFile *new_stored(int fd, int flags, const struct stat *state, const char *name)
{
    MfsStoredFile *stored = g_atomic_rc_box_new(MfsStoredFile);
    bool writing = (flags & O_ACCMODE) != O_RDONLY;
    *stored = (MfsStoredFile){
        .descriptor = mfs_descriptor_new(fd, flags, state),
        .name = g_strdup(name),
        .watch = writing ? NULL : mfs_watch_new(fd),
        /* Otherwise a steady stream of reads would keep a patch waiting for ever. */
        .content_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .users = g_ptr_array_new(),
        .writing = writing,
    };
    return stored;
}

static void clear_stored(void *pointer)
{
    MfsStoredFile *stored = pointer;
    mfs_watch_free(stored->watch);
    mfs_descriptor_free(stored->descriptor);
    mfs_io_error_latch_unref(stored->io_errors);
    pthread_rwlock_destroy(&stored->content_lock);
    pthread_mutex_destroy(&stored->lock);
    g_ptr_array_unref(stored->users);
    g_free(stored->location);
    g_free(stored->name);
}

MfsFile *mfs_file_new_user(MfsStoredFile *stored)
{
    MfsFile *file = g_new(MfsFile, 1);
    *file = (MfsFile){1, stored};
    g_auto(MfsFileLayers) layers G_GNUC_UNUSED = mfs_file_hold_layers(file);
    MFS_LOCK_SCOPE(&stored->lock);
    g_ptr_array_add(stored->users, file);
    return file;
}

static void remove_user(MfsFile *file)
{
    g_auto(MfsFileLayers) layers G_GNUC_UNUSED = mfs_file_hold_layers(file);
    MFS_LOCK_SCOPE(&file->stored->lock);
    g_ptr_array_remove_fast(file->stored->users, file);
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
    MfsFile *file = mfs_file_new_user(new_stored(mfs_steal_fd(&owned), flags, &state, name));
    expect(file, &state, mfs_watch_count(file->stored->watch));
    return file;
}

MfsFile *mfs_file_set_latch(MfsFile *file, MfsIoErrorLatch *io_errors)
{
    if (file)
        file->stored->io_errors = mfs_io_error_latch_ref(io_errors);
    return file;
}

MfsFile *mfs_file_set_path(MfsFile *file, MfsSharedFd *folder, const char *path)
{
    if (file)
        mfs_descriptor_set_path(file->stored->descriptor, folder, path);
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
    remove_user(file);
    mfs_overlay_drop(file);
    g_atomic_rc_box_release_full(file->stored, clear_stored);
    g_free(file);
}

/* After a failure of the file's descriptor. */
static bool fail_to_reach(const MfsFile *file, GError **error)
{
    if (errno == ESTALE)
        return mfs_fail(error, MFS_ERROR_STALE,
                        "%s was replaced or removed by another program; open the model again",
                        file->stored->name);
    return mfs_fail_errno(error, errno, "%s", file->stored->name);
}

MfsBorrowedFd mfs_file_borrow_fd(MfsFile *file, GError **error)
{
    int fd = mfs_descriptor_borrow(file->stored->descriptor);
    if (fd < 0) {
        mfs_io_error_latch_note(file->stored->io_errors, file->stored->name);
        fail_to_reach(file, error);
    }
    return (MfsBorrowedFd){fd, fd < 0 ? NULL : file};
}

void mfs_file_return_fd(MfsBorrowedFd *borrowed)
{
    if (borrowed->file)
        mfs_descriptor_return(borrowed->file->stored->descriptor);
    *borrowed = (MfsBorrowedFd){-1};
}

const char *mfs_file_name(const MfsFile *file)
{
    return file->stored->name;
}

static uint64_t stored_size(MfsStoredFile *stored)
{
    struct stat now;
    bool ask = stored->writing && mfs_descriptor_stat(stored->descriptor, &now);
    if (stored->writing && !ask)
        mfs_io_error_latch_note(stored->io_errors, stored->name);
    return (uint64_t)(ask ? now.st_size : stored->expected.st_size);
}

uint64_t mfs_file_size(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->stored->lock);
    return file->own ? mfs_file_size(file->own) : stored_size(file->stored);
}

uint64_t mfs_file_size_up_to(MfsFile *file, uint64_t limit)
{
    uint64_t size = mfs_file_size(file);
    return MIN(size, limit);
}

struct stat mfs_file_stat(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->stored->lock);
    return file->stored->expected;
}

void mfs_file_begin_own_writes(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->stored->lock);
    file->stored->writing = true;
}

static bool expect_present_state(MfsFile *file, GError **error)
{
    struct stat now;
    file->stored->state_unknown = !mfs_descriptor_stat(file->stored->descriptor, &now);
    if (file->stored->state_unknown)
        return fail_to_reach(file, error);
    expect(file, &now, mfs_watch_count(file->stored->watch));
    file->stored->writing = false;
    return true;
}

void mfs_file_end_own_writes(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->stored->lock);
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
                       file->stored->name, length, size, offset);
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
    const MfsWatchCounts *counted = &file->stored->expected_counts;
    if (counts.writes != counted->writes)
        return false;
    /* A watch does not see other machines, so on a shared disk it must have seen the cause. */
    if (file->stored->watch && counts.overflows == counted->overflows &&
        (counts.attribute_changes != counted->attribute_changes || is_on_local_disk(file)))
        return true;
    const struct stat *then = &file->stored->expected;
    g_autofree char *location = present_location(file);
    return now->st_nlink != then->st_nlink || now->st_mode != then->st_mode ||
           now->st_uid != then->st_uid || now->st_gid != then->st_gid ||
           g_strcmp0(location, file->stored->location) != 0;
}

static bool fail_rewritten(const MfsFile *file, GError **error)
{
    return mfs_fail(error, MFS_ERROR_STALE,
                    "%s was rewritten by another program; open the model again",
                    file->stored->name);
}

bool mfs_file_check_unchanged(MfsFile *file, GError **error)
{
    MFS_LOCK_SCOPE(&file->stored->lock);
    if (file->stored->is_unreadable)
        return mfs_fail(error, MFS_ERROR_STALE,
                        "the disk failed while %s was being patched; run modelfs check --fix",
                        file->stored->name);
    if (file->stored->writing)
        return !file->stored->state_unknown || expect_present_state(file, error);
    struct stat now;
    if (!mfs_descriptor_stat(file->stored->descriptor, &now))
        return fail_to_reach(file, error);
    if (now.st_size != file->stored->expected.st_size ||
        !same_time(now.st_mtim, file->stored->expected.st_mtim))
        return fail_rewritten(file, error);
    if (same_time(now.st_ctim, file->stored->expected.st_ctim))
        return true;
    MfsWatchCounts counts = mfs_watch_count(file->stored->watch);
    if (!is_ctime_harmless(file, &now, counts))
        return fail_rewritten(file, error);
    expect(file, &now, counts);
    return true;
}

bool mfs_file_read_stored(MfsFile *file, uint64_t offset, void *buffer, size_t size, GError **error)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, error);
    if (borrowed.fd < 0)
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(borrowed.fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno != EINTR) {
            mfs_io_error_latch_note(file->stored->io_errors, file->stored->name);
            return mfs_fail_errno(error, errno, "cannot read %s", file->stored->name);
        }
        if (got == 0)
            return mfs_file_check_range(file, offset, size, error) && fail_rewritten(file, error);
        done += (size_t)MAX(got, 0);
    }
    return true;
}

bool mfs_file_read(MfsFile *file, uint64_t offset, void *buffer, size_t size, GError **error)
{
    if (offset > INT64_MAX || size > INT64_MAX - offset)
        return mfs_file_check_range(file, offset, size, error);
    g_auto(MfsFileLayers) layers = mfs_file_hold_layers(file);
    return layers.borrowed ? mfs_overlay_read(file, offset, buffer, size, error)
                           : mfs_file_read_stored(file, offset, buffer, size, error);
}

GBytes *mfs_file_load(MfsFile *file, uint64_t offset, uint64_t size, GError **error)
{
    if (!mfs_file_check_range(file, offset, size, error))
        return NULL;
    g_autofree char *bytes = g_try_malloc(size + 1);
    if (!bytes) {
        mfs_error_set_errno(error, ENOMEM, "cannot read %s", file->stored->name);
        return NULL;
    }
    if (!mfs_file_read(file, offset, bytes, size, error))
        return NULL;
    bytes[size] = '\0';
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

bool mfs_file_write(MfsFile *file, uint64_t offset, const void *bytes, size_t size, GError **error)
{
    if (file->own) {
        mfs_overlay_note_written(file, offset, offset + size);
        return mfs_file_write(file->own, offset, bytes, size, error);
    }
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, error);
    if (borrowed.fd < 0)
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t put =
            pwrite(borrowed.fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (put < 0 && errno != EINTR)
            return mfs_fail_errno(error, errno, "cannot write %s", file->stored->name);
        done += (size_t)MAX(put, 0);
    }
    return true;
}

bool mfs_file_truncate(MfsFile *file, uint64_t size, GError **error)
{
    if (file->own) {
        mfs_overlay_note_written(file, size, UINT64_MAX);
        return mfs_file_truncate(file->own, size, error);
    }
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, error);
    return borrowed.fd >= 0 &&
           (ftruncate(borrowed.fd, (off_t)size) == 0 ||
            mfs_fail_errno(error, errno, "cannot write %s", file->stored->name));
}

void mfs_file_start_sync(MfsFile *file)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, NULL);
    sync_file_range(borrowed.fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

bool mfs_file_sync(MfsFile *file, GError **error)
{
    return mfs_descriptor_sync(file->stored->descriptor) ||
           mfs_fail_errno(error, errno, "cannot write %s", file->stored->name);
}
