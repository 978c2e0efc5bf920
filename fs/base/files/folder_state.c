/* Whether a model's files are still as we found them, and whether they may be replaced. */
#include "folder_private.h"

#include "disk.h"
#include "file_private.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>

bool mfs_folder_take_io_error(MfsFolder *folder, GError **error)
{
    return mfs_io_error_latch_check(folder->io_errors, error);
}

bool mfs_folder_check_readable(MfsFolder *folder, GError **error)
{
    MFS_LOCK_SCOPE(&folder->mutex);
    for (guint i = 0; i < folder->files->len; i++)
        if (!mfs_file_check_unchanged(folder->files->pdata[i], error))
            return false;
    return true;
}

bool mfs_folder_check_unchanged(MfsFolder *folder, GError **error)
{
    MFS_LOCK_SCOPE(&folder->mutex);
    for (guint i = 0; i < folder->files->len; i++) {
        MfsFile *file = folder->files->pdata[i];
        struct stat ours = mfs_file_stat(file);
        struct stat there;
        bool exists = fstatat(folder->fd, mfs_file_name(file), &there, 0) == 0;
        if (!exists && errno != ENOENT && errno != ENOTDIR)
            return mfs_fail_errno(error, errno, "%s", mfs_file_name(file));
        if (!exists || !mfs_stat_same_file(&ours, &there))
            return mfs_fail(error, MFS_ERROR_STALE,
                            "%s was %s by another program; open the model again",
                            mfs_file_name(file), exists ? "replaced" : "moved or removed");
        if (!mfs_file_check_unchanged(file, error))
            return false;
    }
    return true;
}

/* Making a working file tests the disk. Only FUSE is known to fail the test. */
static bool check_disk_can_stage(MfsFolder *folder, GError **error)
{
    if (mfs_disk_kind(folder->fd) != MFS_DISK_FUSE)
        return true;
    g_autoptr(MfsFile) trial = mfs_folder_new_scratch(folder, error);
    return trial != NULL;
}

bool mfs_folder_check_replaceable(MfsFolder *folder, GError **error)
{
    MFS_LOCK_SCOPE(&folder->mutex);
    for (guint i = 0; i < folder->files->len; i++)
        if (!g_hash_table_contains(folder->assets, folder->files->pdata[i]) &&
            !mfs_file_check_no_writer(folder->files->pdata[i], error))
            return false;
    return check_disk_can_stage(folder, error);
}

/* Root may write anything, so the mode is checked too: it says what the owner wants. */
static bool is_writable(int parent, const char *name)
{
    struct stat state;
    if (fstatat(parent, name, &state, 0) == 0 && faccessat(parent, name, W_OK, AT_EACCESS) == 0)
        return state.st_mode & 0222;
    /* If the disk fails to tell, the commit will find out, and name the true cause. */
    return !mfs_errno_is_answer(errno);
}

static char *why_file_is_read_only(const MfsFolder *folder, const char *name)
{
    const char *leaf;
    MFS_AUTO_FD parent = mfs_folder_open_parent(folder, name, &leaf, NULL);
    struct stat state;
    if (parent < 0 && !mfs_errno_is_answer(errno))
        return NULL;
    if (parent < 0 ||
        (fstatat(parent, leaf, &state, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(state.st_mode)))
        return g_strdup_printf("%s is reached through a symlink", name);
    if (!is_writable(parent, leaf))
        return g_strdup_printf("%s is not writable", name);
    if (!is_writable(parent, ".") || !is_writable(folder->fd, "."))
        return g_strdup_printf("the folder of %s is not writable", name);
    return NULL;
}

bool mfs_folder_is_in_cache(const MfsFolder *folder)
{
    return g_regex_match_simple("/(models|datasets|spaces)--[^/]+/(blobs|snapshots)(/|$)",
                                folder->path, G_REGEX_RAW, 0);
}

char *mfs_folder_why_read_only(MfsFolder *folder)
{
    /* The cache names each blob by its content, and shares it between revisions. */
    if (mfs_folder_is_in_cache(folder))
        return g_strdup("it lies in a Hugging Face cache");

    MFS_LOCK_SCOPE(&folder->mutex);
    char *why = NULL;
    for (guint i = 0; !why && i < folder->files->len; i++)
        if (!g_hash_table_contains(folder->assets, folder->files->pdata[i]))
            why = why_file_is_read_only(folder, mfs_file_name(folder->files->pdata[i]));
    return why;
}
