#include "folder_private.h"

#include "directory.h"
#include "disk.h"
#include "file_private.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* Takes over the three references. */
static MfsFolder *folder_of(const char *path, MfsSharedFd *shared_fd, MfsIoErrorLatch *io_errors,
                            MfsLockBytes *locks)
{
    MfsFolder *folder = g_new0(MfsFolder, 1);
    folder->references = 1;
    folder->path = g_strdup(path);
    folder->fd = shared_fd->fd;
    folder->shared_fd = shared_fd;
    folder->io_errors = io_errors;
    folder->locks = locks;
    pthread_mutex_init(&folder->mutex, NULL);
    folder->files = g_ptr_array_new_with_free_func((GDestroyNotify)mfs_file_unref);
    folder->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    folder->assets = g_hash_table_new(NULL, NULL);
    folder->overlay =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)mfs_file_unref);
    return folder;
}

MfsFolder *mfs_folder_new(const char *path, GError **error)
{
    g_autofree char *absolute = realpath(path, NULL);
    const char *shown = absolute ? absolute : path;
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        mfs_error_set_errno(error, errno, "%s", shown);
        return NULL;
    }
    return folder_of(shown, mfs_shared_fd_new(fd), mfs_io_error_latch_new(), mfs_lock_bytes_new());
}

MfsFolder *mfs_folder_new_preview(MfsFolder *folder)
{
    MfsFolder *preview =
        folder_of(folder->path, mfs_shared_fd_ref(folder->shared_fd),
                  mfs_io_error_latch_ref(folder->io_errors), mfs_lock_bytes_ref(folder->locks));
    for (guint i = 0; i < folder->files->len; i++)
        mfs_folder_overlay(preview, mfs_file_name(folder->files->pdata[i]),
                           folder->files->pdata[i]);
    return preview;
}

MfsFolder *mfs_folder_ref(MfsFolder *folder)
{
    folder->references++;
    return folder;
}

void mfs_folder_unref(MfsFolder *folder)
{
    if (!folder || --folder->references > 0)
        return;
    g_hash_table_unref(folder->overlay);
    g_hash_table_unref(folder->assets);
    g_clear_pointer(&folder->kept_listing, g_ptr_array_unref);
    g_hash_table_unref(folder->by_name);
    g_ptr_array_unref(folder->files);
    pthread_mutex_destroy(&folder->mutex);
    mfs_lock_bytes_unref(folder->locks);
    mfs_shared_fd_unref(folder->shared_fd);
    mfs_io_error_latch_unref(folder->io_errors);
    g_free(folder->path);
    g_free(folder);
}

const char *mfs_folder_path(const MfsFolder *folder)
{
    return folder->path;
}

const GPtrArray *mfs_folder_files(const MfsFolder *folder)
{
    return folder->files;
}

void mfs_folder_overlay(MfsFolder *folder, const char *name, MfsFile *file_or_null)
{
    MFS_LOCK_SCOPE(&folder->mutex);
    g_hash_table_insert(folder->overlay, g_strdup(name),
                        file_or_null ? mfs_file_ref(file_or_null) : NULL);
}

void mfs_folder_clear_overlay(MfsFolder *folder)
{
    MFS_LOCK_SCOPE(&folder->mutex);
    g_hash_table_remove_all(folder->overlay);
}

bool mfs_folder_check_confined(const char *name, GError **error)
{
    g_auto(GStrv) components = g_strsplit(name, "/", -1);
    const char *const *all = (const char *const *)components;
    if (!*name || g_strv_contains(all, "") || g_strv_contains(all, ".") ||
        g_strv_contains(all, ".."))
        return mfs_damaged(error, "'%s' is not a file within the model's folder", name);
    return true;
}

int mfs_folder_open_parent(const MfsFolder *folder, const char *name, const char **leaf,
                           GError **error)
{
    if (!mfs_folder_check_confined(name, error))
        return -1;
    int fd = fcntl(folder->fd, F_DUPFD_CLOEXEC, 0);
    *leaf = name;
    for (const char *end; fd >= 0 && (end = strchr(*leaf, '/')); *leaf = end + 1) {
        g_autofree char *component = g_strndup(*leaf, (size_t)(end - *leaf));
        MFS_AUTO_FD above = fd;
        fd = openat(above, component, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    if (fd < 0) {
        mfs_io_error_latch_note(folder->io_errors, name);
        mfs_error_set_errno(error, errno, "%s", name);
    }
    return fd;
}

bool mfs_folder_sync_parent(const MfsFolder *folder, const char *name, GError **error)
{
    const char *leaf;
    MFS_AUTO_FD parent = mfs_folder_open_parent(folder, name, &leaf, error);
    if (parent < 0)
        return false;
    return mfs_directory_sync(parent, ".") ||
           mfs_fail_errno(error, errno, "cannot sync the folder of %s", name);
}

/* While a file is patched under a lease, an open that must not block fails with EWOULDBLOCK. */
static int open_after_lease(int parent, const char *leaf, int flags)
{
    enum { PAUSE_MICROSECONDS = 2000 };
    int fd;
    while ((fd = openat(parent, leaf, flags)) < 0 && errno == EWOULDBLOCK &&
           mfs_disk_kind(parent) == MFS_DISK_LOCAL)
        g_usleep(PAUSE_MICROSECONDS);
    return fd;
}

/* Opening a device can have effects and opening a FIFO can block, so look first. */
static MfsFile *open_regular(int parent, const char *leaf, const char *name, bool follow,
                             GError **error)
{
    struct stat state;
    if (fstatat(parent, leaf, &state, follow ? 0 : AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISREG(state.st_mode)) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_UNSUPPORTED, "%s is not a regular file", name);
        return NULL;
    }
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (follow ? 0 : O_NOFOLLOW);
    int fd = open_after_lease(parent, leaf, flags | O_NOATIME);
    if (fd < 0 && errno == EPERM) /* only the owner may ask for O_NOATIME */
        fd = open_after_lease(parent, leaf, flags);
    if (fd < 0) {
        mfs_error_set_errno(error, errno, "%s", name);
        return NULL;
    }
    return mfs_file_adopt(fd, name, error);
}

static MfsFile *open_latched(const MfsFolder *folder, int parent, const char *leaf,
                             const char *name, bool follow, GError **error)
{
    GError *cause = NULL;
    MfsFile *file = open_regular(parent, leaf, name, follow, &cause);
    if (file)
        return mfs_file_set_path(mfs_file_set_latch(file, folder->io_errors), folder->shared_fd,
                                 name);
    if (cause->domain == MFS_SYSTEM_ERROR) {
        errno = cause->code;
        mfs_io_error_latch_note(folder->io_errors, name);
    }
    g_propagate_error(error, cause);
    return NULL;
}

MfsFile *mfs_folder_open_exactly(const MfsFolder *folder, const char *name, int flags,
                                 const char *name_in_messages, GError **error)
{
    const char *leaf = name;
    bool is_below = strchr(name, '/');
    MFS_AUTO_FD parent = is_below ? mfs_folder_open_parent(folder, name, &leaf, error) : -1;
    if (is_below ? parent < 0 : !mfs_folder_check_confined(name, error))
        return NULL;
    flags |= O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int fd = openat(is_below ? parent : folder->fd, leaf, flags, 0600);
    if (fd < 0) {
        mfs_error_set_errno(error, errno, "cannot %s %s", flags & O_CREAT ? "stage" : "open",
                            name_in_messages);
        return NULL;
    }
    MfsFile *file = mfs_file_adopt(fd, name_in_messages, error);
    return mfs_file_set_path(mfs_file_set_latch(file, folder->io_errors), folder->shared_fd, name);
}

static MfsFile *find_or_open(MfsFolder *folder, const char *name, bool follow, GError **error)
{
    void *known = g_hash_table_lookup(folder->by_name, name);
    if (known || g_hash_table_lookup_extended(folder->overlay, name, NULL, &known)) {
        if (!known)
            mfs_error_set_errno(error, ENOENT, "%s", name);
        return known ? mfs_file_ref(known) : NULL;
    }
    if (follow)
        return mfs_folder_check_confined(name, error)
                   ? open_latched(folder, folder->fd, name, name, true, error)
                   : NULL;
    const char *leaf;
    MFS_AUTO_FD parent = mfs_folder_open_parent(folder, name, &leaf, error);
    return parent < 0 ? NULL : open_latched(folder, parent, leaf, name, false, error);
}

/* Takes over `file`. */
static MfsFile *add_member(MfsFolder *folder, MfsFile *file)
{
    g_ptr_array_add(folder->files, file);
    g_hash_table_insert(folder->by_name, (char *)mfs_file_name(file), file);
    return file;
}

static MfsFile *open_member(MfsFolder *folder, const char *name, bool is_asset, GError **error)
{
    MFS_LOCK_SCOPE(&folder->mutex);
    MfsFile *file = g_hash_table_lookup(folder->by_name, name);
    if (file)
        return file;
    file = find_or_open(folder, name, !is_asset, error);
    if (!file)
        return NULL;
    if (is_asset)
        g_hash_table_add(folder->assets, file);
    return add_member(folder, file);
}

MfsFile *mfs_folder_open(MfsFolder *folder, const char *name, GError **error)
{
    return open_member(folder, name, false, error);
}

MfsFile *mfs_folder_open_asset(MfsFolder *folder, const char *name, GError **error)
{
    return open_member(folder, name, true, error);
}

/* Whether all who may read `model` have `right` (S_IROTH or S_IXOTH) to `other`. */
static bool admits_readers_of(const struct stat *model, const struct stat *other, mode_t right)
{
    if ((other->st_mode & right) || (model->st_mode & S_IROTH))
        return other->st_mode & right;
    if (other->st_gid == model->st_gid && (other->st_mode & right << 3))
        return true;
    return other->st_uid == model->st_uid && !(model->st_mode & S_IRGRP);
}

static bool check_as_readable(MfsFolder *folder, MfsFile *file, MfsFile *anchor, GError **error)
{
    const char *name = mfs_file_name(file);
    struct stat model = mfs_file_stat(anchor);
    struct stat state = mfs_file_stat(file);
    bool is_open = admits_readers_of(&model, &state, S_IROTH);
    for (const char *slash = name; is_open && (slash = strchr(slash + 1, '/'));) {
        g_autofree char *above = g_strndup(name, (size_t)(slash - name));
        is_open =
            mfs_folder_stat(folder, above, &state, 0) && admits_readers_of(&model, &state, S_IXOTH);
    }
    return is_open || mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                               "fewer users may read %s than %s; if it belongs to the model, give "
                               "both the same permissions with chmod",
                               name, mfs_file_name(anchor));
}

static bool is_symlink(const MfsFolder *folder, const char *name)
{
    struct stat state;
    return mfs_folder_stat(folder, name, &state, AT_SYMLINK_NOFOLLOW) && S_ISLNK(state.st_mode);
}

static bool check_path_allowed(const MfsFolder *folder, const char *name, bool may_follow,
                               GError **error)
{
    if (!mfs_folder_check_confined(name, error))
        return false;
    if (*name == '.' || strstr(name, "/."))
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "%s is hidden, or in a hidden folder", name);
    return may_follow || !is_symlink(folder, name) ||
           mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                    "%s is a symlink, which is followed only if the model is one too", name);
}

MfsFile *mfs_folder_open_named_by(MfsFolder *folder, const char *name, const char *anchor,
                                  GError **error)
{
    MFS_LOCK_SCOPE(&folder->mutex);
    MfsFile *known = g_hash_table_lookup(folder->by_name, name);
    if (known)
        return known;
    bool may_follow = is_symlink(folder, anchor);
    if (!check_path_allowed(folder, name, may_follow, error))
        return NULL;
    g_autoptr(MfsFile) file = find_or_open(folder, name, may_follow, error);
    /* A stand-in has passed already, or is staged, and gets its permissions only at the switch. */
    if (!file ||
        (!g_hash_table_contains(folder->overlay, name) &&
         !check_as_readable(folder, file, g_hash_table_lookup(folder->by_name, anchor), error)))
        return NULL;
    return add_member(folder, g_steal_pointer(&file));
}

MfsFile *mfs_folder_peek(MfsFolder *folder, const char *name, GError **error)
{
    MFS_LOCK_SCOPE(&folder->mutex);
    return find_or_open(folder, name, true, error);
}

bool mfs_folder_is_member(MfsFolder *folder, const char *name)
{
    MFS_LOCK_SCOPE(&folder->mutex);
    MfsFile *file = g_hash_table_lookup(folder->by_name, name);
    return file && !g_hash_table_contains(folder->assets, file);
}

bool mfs_folder_stat(const MfsFolder *folder, const char *name, struct stat *state, int flags)
{
    if (fstatat(folder->fd, name, state, flags) == 0)
        return true;
    mfs_io_error_latch_note(folder->io_errors, name);
    return false;
}

bool mfs_folder_has(MfsFolder *folder, const char *name)
{
    MFS_LOCK_SCOPE(&folder->mutex);
    void *stand_in;
    if (g_hash_table_lookup_extended(folder->overlay, name, NULL, &stand_in))
        return stand_in != NULL;
    struct stat state;
    return mfs_folder_check_confined(name, NULL) && mfs_folder_stat(folder, name, &state, 0) &&
           S_ISREG(state.st_mode);
}

MfsFile *mfs_folder_new_scratch(MfsFolder *folder, GError **error)
{
    return mfs_file_set_latch(mfs_file_new_unnamed(folder->fd, folder->path, error),
                              folder->io_errors);
}
