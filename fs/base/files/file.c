#include "file_private.h"

#include "modelfs/base/folder.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>

struct MfsFile {
    atomic_int references;
    int fd;
    char *name;
    MfsIoErrorLatch *io_errors;
    pthread_mutex_t lock; /* guards what follows */
    struct stat expected;
    char *location;
    bool writing;
    bool settling; /* the writing is over, but the state that it left is not yet known */
};

bool mfs_stat_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static char *present_location(const MfsFile *file)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd);
    return g_file_read_link(link, NULL);
}

static void expect(MfsFile *file, const struct stat *state)
{
    file->expected = *state;
    g_free(file->location);
    file->location = present_location(file);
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
    file->fd = mfs_steal_fd(&owned);
    file->name = g_strdup(name);
    file->writing = (flags & O_ACCMODE) != O_RDONLY;
    pthread_mutex_init(&file->lock, NULL);
    expect(file, &state);
    return file;
}

MfsFile *mfs_file_watch(MfsFile *file, MfsIoErrorLatch *io_errors)
{
    if (file)
        file->io_errors = mfs_io_error_latch_ref(io_errors);
    return file;
}

/* Network filesystems lack O_TMPFILE. */
static int create_and_unlink(int folder_fd)
{
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *name = g_strconcat(MFS_OUR_PREFIX, unique, NULL);
    int fd = openat(folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        unlinkat(folder_fd, name, 0);
    return fd;
}

MfsFile *mfs_file_new_unnamed(int folder_fd, const char *folder_path, GError **error)
{
    int fd = openat(folder_fd, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    if (fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR))
        fd = create_and_unlink(folder_fd);
    if (fd < 0) {
        mfs_error_set_errno(error, errno, "cannot make a working file in %s", folder_path);
        return NULL;
    }
    g_autofree char *name = g_strconcat("a working file in ", folder_path, NULL);
    return mfs_file_adopt(fd, name, error);
}

MfsFile *mfs_file_new_scratch(GError **error)
{
    /* /tmp is often memory, and a scratch file can be as large as a model. */
    const char *path = g_getenv("TMPDIR");
    if (!path || !*path)
        path = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    MFS_AUTO_FD folder_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0) {
        mfs_error_set_errno(error, errno, "cannot make a working file in %s", path);
        return NULL;
    }
    return mfs_file_new_unnamed(folder_fd, path, error);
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
    close(file->fd);
    pthread_mutex_destroy(&file->lock);
    g_free(file->location);
    g_free(file->name);
    mfs_io_error_latch_unref(file->io_errors);
    g_free(file);
}

int mfs_file_fd(const MfsFile *file)
{
    return file->fd;
}

const char *mfs_file_name(const MfsFile *file)
{
    return file->name;
}

uint64_t mfs_file_size(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->lock);
    struct stat now;
    bool ask = file->writing && fstat(file->fd, &now) == 0;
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

void mfs_file_unsettle(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->lock);
    file->writing = true;
}

static bool settle(MfsFile *file, GError **error)
{
    struct stat now;
    file->settling = fstat(file->fd, &now) != 0;
    if (file->settling)
        return mfs_fail_errno(error, errno, "%s", file->name);
    expect(file, &now);
    file->writing = false;
    return true;
}

void mfs_file_settle(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->lock);
    settle(file, NULL);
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

/*
 * `cp -p` can rewrite a file and leave its size and mtime, so a new ctime counts as a rewrite too,
 * unless something else explains it: a link, an unlink, a move, a chmod or a chown.
 */
static bool ctime_is_explained(const MfsFile *file, const struct stat *now)
{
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
        return !file->settling || settle(file, error);
    struct stat now;
    if (fstat(file->fd, &now) != 0)
        return mfs_fail_errno(error, errno, "%s", file->name);
    if (now.st_size != file->expected.st_size || !same_time(now.st_mtim, file->expected.st_mtim))
        return fail_rewritten(file, error);
    if (same_time(now.st_ctim, file->expected.st_ctim))
        return true;
    if (!ctime_is_explained(file, &now))
        return fail_rewritten(file, error);
    expect(file, &now);
    return true;
}

bool mfs_file_read(MfsFile *file, uint64_t offset, void *buffer, size_t size, GError **error)
{
    if (offset > INT64_MAX || size > INT64_MAX - offset)
        return mfs_file_check_range(file, offset, size, error);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->fd, (char *)buffer + done, size - done, (off_t)(offset + done));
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
    for (size_t done = 0; done < size;) {
        ssize_t put =
            pwrite(file->fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (put < 0 && errno != EINTR)
            return mfs_fail_errno(error, errno, "cannot write %s", file->name);
        done += (size_t)MAX(put, 0);
    }
    return true;
}

bool mfs_file_truncate(MfsFile *file, uint64_t size, GError **error)
{
    return ftruncate(file->fd, (off_t)size) == 0 ||
           mfs_fail_errno(error, errno, "cannot write %s", file->name);
}

bool mfs_file_sync(MfsFile *file, GError **error)
{
    return fsync(file->fd) == 0 || mfs_fail_errno(error, errno, "cannot write %s", file->name);
}
