/*
 * The work folder is .modelfs-copy-HASH-XXXXXX, with HASH for the destination's. It is private,
 * and locked while in use. The files grow in its subfolder "model", which has a new folder's mode.
 */
#include "modelfs/base/publish.h"

#include "../files/directory.h"
#include "../files/file_private.h"
#include "../files/folder_private.h"
#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

enum { MAX_DEPTH = 32 };

struct MfsPublication {
    char *destination; /* as the user gave it */
    char *parent;
    char *work;
    int work_lock;
    char *top;           /* the hidden folder that holds the files */
    GHashTable *folders; /* the paths of `top` and of its subfolders */
    GPtrArray *open_files;
    MfsIoErrorLatch *io_errors;
};

static int remove_one(const char *path, G_GNUC_UNUSED const struct stat *state,
                      G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *where)
{
    return remove(path);
}

void mfs_publication_withdraw(const char *path)
{
    nftw(path, remove_one, MAX_DEPTH, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static int lock_work_folder(const char *path)
{
    MFS_AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat state;
    bool ours = fd >= 0 && fstat(fd, &state) == 0 && state.st_uid == geteuid();
    return ours && flock(fd, LOCK_EX | LOCK_NB) == 0 ? mfs_steal_fd(&fd) : -1;
}

/* A work folder that nobody locks was left by a process that was killed. */
static void remove_abandoned_work(const char *parent, const char *prefix)
{
    g_autoptr(GPtrArray) names = mfs_directory_read(AT_FDCWD, parent, 0);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(parent, names->pdata[i], NULL);
        MFS_AUTO_FD lock = g_str_has_prefix(names->pdata[i], prefix) ? lock_work_folder(path) : -1;
        if (lock >= 0)
            mfs_publication_withdraw(path);
    }
}

static bool make_folder(MfsPublication *publication, const char *path, GError **error)
{
    if (g_hash_table_contains(publication->folders, path))
        return true;
    g_hash_table_add(publication->folders, g_strdup(path));
    return mkdir(path, ACCESSPERMS) == 0 ||
           mfs_fail_errno(error, errno, "cannot write in %s", publication->parent);
}

static bool make_work_folder(MfsPublication *publication, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(publication->destination, NULL);
    g_autofree char *prefix = g_strdup_printf(MFS_OUR_PREFIX "copy-%08x-", g_str_hash(absolute));
    remove_abandoned_work(publication->parent, prefix);
    g_autofree char *work = g_strconcat(publication->parent, "/", prefix, "XXXXXX", NULL);
    if (!g_mkdtemp(work))
        return mfs_fail_errno(error, errno, "cannot write in %s", publication->parent);
    publication->work_lock = lock_work_folder(work);
    publication->top = g_build_filename(work, "model", NULL);
    publication->work = g_steal_pointer(&work);
    return make_folder(publication, publication->top, error);
}

MfsPublication *mfs_publication_begin(const char *destination, GError **error)
{
    g_autoptr(MfsPublication) publication = g_new0(MfsPublication, 1);
    size_t length = strlen(destination);
    while (length > 1 && destination[length - 1] == '/')
        length--;
    publication->destination = g_strndup(destination, length);
    publication->parent = g_path_get_dirname(publication->destination);
    publication->work_lock = -1;
    publication->io_errors = mfs_io_error_latch_new();
    publication->folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    publication->open_files = g_ptr_array_new_with_free_func((GDestroyNotify)mfs_file_unref);
    struct stat state;
    if (lstat(publication->destination, &state) == 0) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_USAGE, "%s already exists; choose a new name",
                    destination);
        return NULL;
    }
    return make_work_folder(publication, error) ? g_steal_pointer(&publication) : NULL;
}

void mfs_publication_free(MfsPublication *publication)
{
    if (!publication)
        return;
    /* An object store uploads a file when it is closed, even one that has been removed. */
    g_ptr_array_unref(publication->open_files);
    if (publication->work)
        mfs_publication_withdraw(publication->work);
    mfs_close_fd(&publication->work_lock);
    mfs_io_error_latch_unref(publication->io_errors);
    g_hash_table_unref(publication->folders);
    g_free(publication->top);
    g_free(publication->work);
    g_free(publication->parent);
    g_free(publication->destination);
    g_free(publication);
}

/* The path for `name`, once the folders above it are made. */
static char *prepare_path(MfsPublication *publication, const char *name, GError **error)
{
    if (!mfs_folder_check_confined(name, error))
        return NULL;
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        g_autofree char *above =
            g_strdup_printf("%s/%.*s", publication->top, (int)(slash - name), name);
        if (!make_folder(publication, above, error))
            return NULL;
    }
    return g_build_filename(publication->top, name, NULL);
}

static MfsFile *create_file(MfsPublication *publication, const char *name, mode_t mode,
                            GError **error)
{
    g_autofree char *path = prepare_path(publication, name, error);
    if (!path)
        return NULL;
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0) {
        mfs_error_set_errno(error, errno, "cannot write %s", name);
        return NULL;
    }
    return mfs_file_set_path(mfs_file_adopt(fd, name, error), NULL, path);
}

MfsFile *mfs_publication_create(MfsPublication *publication, const char *name, GError **error)
{
    MfsFile *file = create_file(publication, name, DEFFILEMODE, error);
    if (file)
        g_ptr_array_add(publication->open_files, mfs_file_set_latch(file, publication->io_errors));
    return file;
}

bool mfs_publication_take_io_error(MfsPublication *publication, GError **error)
{
    return mfs_io_error_latch_check(publication->io_errors, error);
}

bool mfs_publication_copy_file(MfsPublication *publication, MfsFolder *source, const char *name,
                               GError **error)
{
    g_autoptr(MfsFile) from = mfs_folder_peek(source, name, error);
    if (!from)
        return false;
    mode_t mode = (mfs_file_stat(from).st_mode & ACCESSPERMS) | S_IWUSR;
    g_autoptr(MfsFile) to = create_file(publication, name, mode, error);
    return to && mfs_file_copy(to, 0, from, 0, mfs_file_size(from), error) &&
           mfs_file_check_unchanged(from, error) && mfs_file_sync(to, error);
}

typedef struct {
    MfsPublication *publication;
    MfsFolder *source;
    MfsCopyFilter wanted;
    void *context;
    GHashTable *model_folders; /* where the model's own files really lie */
} FolderCopy;

static char *real_folder_of(const MfsFolder *source, const char *name)
{
    g_autofree char *path = g_build_filename(source->path, name, NULL);
    g_autofree char *real = realpath(path, NULL);
    return real ? g_path_get_dirname(real) : g_strdup("");
}

/* A link to a folder that it lies in itself would be copied without end. */
static bool is_followed(const FolderCopy *copy, const char *link, struct stat *target)
{
    g_autofree char *real = realpath(link, NULL);
    if (!real || stat(real, target) != 0)
        return false;
    g_autofree char *above = g_path_get_dirname(real);
    g_autofree char *inside = g_strconcat(real, "/", NULL);
    return g_hash_table_contains(copy->model_folders, S_ISDIR(target->st_mode) ? real : above) &&
           !g_str_has_prefix(link, inside);
}

static bool copy_link(const char *from, const char *to, GError **error)
{
    g_autofree char *target = g_file_read_link(from, error);
    return target && (symlink(target, to) == 0 || mfs_fail_errno(error, errno, "%s", to));
}

static bool copy_items(const FolderCopy *copy, const char *subfolder, int depth, GError **error);

static bool copy_item(const FolderCopy *copy, const char *name, int depth, GError **error)
{
    g_autofree char *from = g_build_filename(copy->source->path, name, NULL);
    g_autofree char *to = g_build_filename(copy->publication->top, name, NULL);
    struct stat state;
    if (lstat(from, &state) != 0)
        return mfs_fail_errno(error, errno, "%s", from);
    if (S_ISLNK(state.st_mode) && !is_followed(copy, from, &state))
        return copy_link(from, to, error);
    if (S_ISDIR(state.st_mode))
        return make_folder(copy->publication, to, error) &&
               copy_items(copy, name, depth + 1, error);
    return !S_ISREG(state.st_mode) ||
           mfs_publication_copy_file(copy->publication, copy->source, name, error);
}

static bool copy_items(const FolderCopy *copy, const char *subfolder, int depth, GError **error)
{
    if (depth > MAX_DEPTH)
        return mfs_fail(error, MFS_ERROR_LIMIT, "%s lies over %d folders deep", subfolder,
                        MAX_DEPTH);
    g_autofree char *path = g_build_filename(copy->source->path, subfolder, NULL);
    g_autoptr(GPtrArray) leaves = mfs_directory_read(AT_FDCWD, path, 0);
    if (!leaves)
        return mfs_fail_errno(error, errno, "%s", path);
    for (guint i = 0; i < leaves->len; i++) {
        const char *leaf = leaves->pdata[i];
        g_autofree char *name = g_build_filename(subfolder, leaf, NULL);
        /* A clone's history holds the weights a second time. */
        bool wanted = !g_str_equal(leaf, ".git") && !g_str_has_prefix(leaf, MFS_OUR_PREFIX) &&
                      (!copy->wanted || copy->wanted(name, copy->context));
        if (wanted && !copy_item(copy, name, depth, error))
            return false;
    }
    return true;
}

bool mfs_publication_copy_folder(MfsPublication *publication, MfsFolder *source,
                                 MfsCopyFilter wanted, void *context, GError **error)
{
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < source->files->len; i++)
        g_hash_table_add(folders, real_folder_of(source, mfs_file_name(source->files->pdata[i])));
    return copy_items(&(FolderCopy){publication, source, wanted, context, folders}, "", 0, error);
}

const char *mfs_publication_preview(MfsPublication *publication, GError **error)
{
    for (guint i = 0; i < publication->open_files->len; i++)
        if (!mfs_file_sync(publication->open_files->pdata[i], error))
            return NULL;
    g_ptr_array_set_size(publication->open_files, 0);
    return publication->top;
}

static bool sync_folder(const char *path, GError **error)
{
    return mfs_directory_sync(AT_FDCWD, path) ||
           mfs_fail_errno(error, errno, "cannot sync %s", path);
}

static bool move_into_place(const MfsPublication *publication, const char *name, const char *path,
                            GError **error)
{
    g_autofree char *from = g_build_filename(publication->top, name, NULL);
    return mfs_directory_rename_to_new(AT_FDCWD, from, AT_FDCWD, path) ||
           mfs_fail_errno(error, errno, "%s", path);
}

bool mfs_publication_finish_each(MfsPublication *publication, const char *const *names,
                                 const char *const *paths, GError **error)
{
    bool done = mfs_publication_preview(publication, error) && mfs_progress_advance(0, error);
    size_t moved = 0;
    while (done && names[moved]) {
        done = move_into_place(publication, names[moved], paths[moved], error);
        moved += done;
        done = done && sync_folder(publication->parent, error);
    }
    while (!done && moved > 0)
        mfs_publication_withdraw(paths[--moved]);
    return done;
}

bool mfs_publication_finish(MfsPublication *publication, const char *name, GError **error)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, publication->folders);
    for (void *folder; !name && g_hash_table_iter_next(&each, &folder, NULL);)
        if (!sync_folder(folder, error))
            return false;
    return mfs_publication_finish_each(publication, (const char *[]){name ? name : "", NULL},
                                       (const char *[]){publication->destination, NULL}, error);
}
