/* `output=`: a copy of the model in real, writable files, which appears whole or not at all. */
#include "location.h"

#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

enum { MAX_DEPTH = 32 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

typedef struct {
    const MfsModel *model;
    char *work;        /* a private folder beside the destination, in which the copy grows */
    GHashTable *homes; /* the real folders of the model's own files */
} Copy;

static bool sync_path(const char *path, GError **error)
{
    MFS_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) ||
           mfs_fail_errno(error, errno, "cannot sync %s", path);
}

static bool copy_file(const Copy *copy, const char *name, const char *to, GError **error)
{
    g_autoptr(MfsFile) from = mfs_folder_peek(copy->model->folder, name, error);
    if (!from)
        return false;
    mode_t mode = (mfs_file_stat(from).st_mode & ACCESSPERMS) | S_IWUSR;
    int fd = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return mfs_fail_errno(error, errno, "cannot copy %s", name);
    g_autoptr(MfsFile) file = mfs_file_adopt(fd, name, error);
    return file && mfs_file_copy(file, 0, from, 0, mfs_file_size(from), error) &&
           mfs_file_check_unchanged(from, error) &&
           (fsync(fd) == 0 || mfs_fail_errno(error, errno, "cannot write %s", name));
}

static char *real_folder_of(const Copy *copy, const char *name)
{
    g_autofree char *path = g_build_filename(mfs_folder_path(copy->model->folder), name, NULL);
    g_autofree char *real = realpath(path, NULL);
    return real ? g_path_get_dirname(real) : g_strdup("");
}

/* A link is followed only to where the model's own files lie, such as a cache's blobs. */
static bool is_followed(const Copy *copy, const char *name, const char *path, struct stat *target)
{
    g_autofree char *home = real_folder_of(copy, name);
    g_autofree char *real = realpath(path, NULL);
    return real && stat(real, target) == 0 &&
           g_hash_table_contains(copy->homes, S_ISDIR(target->st_mode) ? real : home);
}

static bool copy_link(const char *from, const char *to, GError **error)
{
    g_autofree char *target = g_file_read_link(from, error);
    return target && (symlink(target, to) == 0 || mfs_fail_errno(error, errno, "%s", to));
}

static bool copy_folder(const Copy *copy, const char *name, const char *to, int depth,
                        GError **error);

static bool copy_item(const Copy *copy, const char *name, const char *to, int depth, GError **error)
{
    g_autofree char *from = g_build_filename(mfs_folder_path(copy->model->folder), name, NULL);
    struct stat state;
    if (lstat(from, &state) != 0)
        return mfs_fail_errno(error, errno, "%s", from);
    if (S_ISLNK(state.st_mode) && !is_followed(copy, name, from, &state))
        return copy_link(from, to, error);
    if (S_ISDIR(state.st_mode))
        return copy_folder(copy, name, to, depth + 1, error);
    return !S_ISREG(state.st_mode) || copy_file(copy, name, to, error);
}

static bool copy_folder(const Copy *copy, const char *name, const char *to, int depth,
                        GError **error)
{
    if (depth > MAX_DEPTH)
        return mfs_fail(error, MFS_ERROR_LIMIT, "%s lies over %d folders deep", name, MAX_DEPTH);
    if (mkdir(to, ACCESSPERMS) != 0)
        return mfs_fail_errno(error, errno, "%s", to);
    g_autofree char *from = g_build_filename(mfs_folder_path(copy->model->folder), name, NULL);
    /* GDir would take a failure for the end of the folder. */
    g_autoptr(DIR) dir = opendir(from);
    for (const struct dirent *found; dir && (errno = 0, found = readdir(dir));) {
        const char *leaf = found->d_name;
        g_autofree char *item = g_build_filename(name, leaf, NULL);
        g_autofree char *item_to = g_build_filename(to, leaf, NULL);
        /* A clone's history holds the weights a second time. */
        bool wanted = !g_strv_contains((const char *[]){".", "..", ".git", NULL}, leaf) &&
                      !g_str_has_prefix(leaf, MFS_OUR_PREFIX);
        if (wanted && !copy_item(copy, item, item_to, depth, error))
            return false;
    }
    return errno == 0 ? sync_path(to, error) : mfs_fail_errno(error, errno, "%s", from);
}

static const char *member_name(const Copy *copy, guint index)
{
    return mfs_file_name(mfs_folder_files(copy->model->folder)->pdata[index]);
}

static bool copy_members(const Copy *copy, const char *pointer, const char *to, GError **error)
{
    if (mkdir(to, ACCESSPERMS) != 0)
        return mfs_fail_errno(error, errno, "%s", to);
    guint count = mfs_folder_files(copy->model->folder)->len;
    for (guint i = 0; i < count + (pointer != NULL); i++) {
        const char *name = i < count ? member_name(copy, i) : pointer;
        g_autofree char *path = g_build_filename(to, name, NULL);
        if (!g_file_test(path, G_FILE_TEST_EXISTS) && !copy_file(copy, name, path, error))
            return false;
    }
    return sync_path(to, error);
}

static bool publish(const char *from, const char *to, GPtrArray *made, GError **error)
{
    int result = renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
    if (result != 0 && errno == EINVAL && access(to, F_OK) != 0) /* NFS takes no flags */
        result = rename(from, to);
    if (result != 0)
        return mfs_fail_errno(error, errno, "%s", to);
    g_ptr_array_add(made, g_strdup(to));
    return true;
}

/* The anchor, which is the first member, goes last: until it is there, there is no model. */
static bool publish_under_prefix(const Copy *copy, const char *grown, const char *new_path,
                                 GPtrArray *made, GError **error)
{
    const char *ending = copy->model->format->prefix_anchor;
    size_t old_length = strlen(copy->model->anchor) - strlen(ending);
    size_t new_length =
        strlen(new_path) - (g_str_has_suffix(new_path, ending) ? strlen(ending) : 0);
    for (guint i = mfs_folder_files(copy->model->folder)->len; i-- > 0;) {
        const char *name = member_name(copy, i);
        g_autofree char *from = g_build_filename(grown, name, NULL);
        g_autofree char *to =
            g_strdup_printf("%.*s%s", (int)new_length, new_path, name + old_length);
        if (!publish(from, to, made, error))
            return false;
    }
    return true;
}

static bool goes_by_prefix(const Copy *copy)
{
    const char *ending = copy->model->format->prefix_anchor;
    const char *anchor = copy->model->anchor;
    bool shared = ending && g_str_has_suffix(anchor, ending);
    for (guint i = 0; shared && i < mfs_folder_files(copy->model->folder)->len; i++)
        shared = strncmp(member_name(copy, i), anchor, strlen(anchor) - strlen(ending)) == 0;
    return shared;
}

static bool grow_and_publish(const Copy *copy, const char *path, const char *new_path,
                             GPtrArray *made, GError **error)
{
    g_auto(MfsModelLocation) place = {0};
    if (!mfs_location_find(path, &place, error))
        return false;
    g_autofree char *grown = g_build_filename(copy->work, "model", NULL);
    bool as_folder =
        place.pointer || g_file_test(path, G_FILE_TEST_IS_DIR) || g_str_has_suffix(new_path, "/");
    if (!as_folder && mfs_folder_files(copy->model->folder)->len == 1)
        return copy_file(copy, copy->model->anchor, grown, error) &&
               publish(grown, new_path, made, error);
    if (copy->model->is_whole_folder)
        return copy_folder(copy, "", grown, 0, error) && publish(grown, new_path, made, error);
    if (!copy_members(copy, place.pointer, grown, error))
        return false;
    return !as_folder && goes_by_prefix(copy)
               ? publish_under_prefix(copy, grown, new_path, made, error)
               : publish(grown, new_path, made, error);
}

static int remove_one(const char *path, G_GNUC_UNUSED const struct stat *state,
                      G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *where)
{
    return remove(path);
}

static void remove_tree(const char *path)
{
    nftw(path, remove_one, MAX_DEPTH, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void mfs_model_discard_copy(const GPtrArray *made)
{
    for (guint i = 0; i < made->len; i++)
        remove_tree(made->pdata[i]);
}

static int lock_work_folder(const char *path)
{
    MFS_AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat state;
    bool ours = fd >= 0 && fstat(fd, &state) == 0 && state.st_uid == geteuid();
    return ours && flock(fd, LOCK_EX | LOCK_NB) == 0 ? mfs_steal_fd(&fd) : -1;
}

/* First removes those that killed copies to the same destination have left, which none locks. */
static char *make_work_folder(const char *parent, const char *destination, GError **error)
{
    g_autofree char *prefix = g_strdup_printf(MFS_OUR_PREFIX "copy-%08x-", g_str_hash(destination));
    g_autoptr(GDir) dir = g_dir_open(parent, 0, NULL);
    for (const char *leaf; dir && (leaf = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(parent, leaf, NULL);
        MFS_AUTO_FD lock = g_str_has_prefix(leaf, prefix) ? lock_work_folder(path) : -1;
        if (lock >= 0)
            remove_tree(path);
    }
    g_autofree char *work = g_strconcat(parent, "/", prefix, "XXXXXX", NULL);
    if (g_mkdtemp(work))
        return g_steal_pointer(&work);
    mfs_error_set_errno(error, errno, "cannot write in %s", parent);
    return NULL;
}

static bool copy_model(const MfsModel *model, const char *path, const char *new_path,
                       GPtrArray *made, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(new_path, NULL);
    g_autofree char *parent = g_path_get_dirname(absolute);
    g_autofree char *work = make_work_folder(parent, absolute, error);
    if (!work)
        return false;
    G_GNUC_UNUSED MFS_AUTO_FD lock = lock_work_folder(work);
    g_autoptr(GHashTable) homes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Copy copy = {model, work, homes};
    for (guint i = 0; i < mfs_folder_files(model->folder)->len; i++)
        g_hash_table_add(homes, real_folder_of(&copy, member_name(&copy, i)));

    mfs_progress_begin("Copying", mfs_model_size(model));
    bool done = grow_and_publish(&copy, path, new_path, made, error) &&
                mfs_folder_check_unchanged(model->folder, error) && sync_path(parent, error);
    mfs_progress_end();
    remove_tree(work);
    return done;
}

GPtrArray *mfs_model_copy(const char *path, const char *new_path, GError **error)
{
    struct stat state;
    if (lstat(new_path, &state) == 0) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_USAGE,
                    "output=%s already exists; choose a new name", new_path);
        return NULL;
    }
    g_autoptr(MfsModel) model = mfs_model_load(path, MFS_LAYOUT_STORED, MFS_LOCK_TO_READ, error);
    if (!model)
        return NULL;
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func(g_free);
    if (mfs_commit_check_complete(model->folder, model->anchor, error) &&
        copy_model(model, path, new_path, made, error))
        return g_steal_pointer(&made);
    mfs_model_discard_copy(made);
    g_prefix_error(error, "cannot copy %s to %s: ", path, new_path);
    return NULL;
}
