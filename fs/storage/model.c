/* Opening a model. */
#include "location.h"

#include "hugging_face/config.h"

#include "modelfs/base/progress.h"

#include <stdlib.h>

MfsModel *mfs_model_ref(MfsModel *model)
{
    model->references++;
    return model;
}

void mfs_model_unref(MfsModel *model)
{
    if (!model || --model->references > 0)
        return;
    if (model->backend)
        model->backend->close(model->state);
    mfs_hugging_face_free(model->hugging_face);
    mfs_catalogue_free(model->catalogue);
    mfs_folder_unref(model->folder);
    g_free(model->anchor);
    g_free(model);
}

MfsModel *mfs_location_open(const MfsModelLocation *location, MfsLayout layout, GError **error)
{
    g_autoptr(MfsModel) model = g_new0(MfsModel, 1);
    model->references = 1;
    model->format = location->format;
    model->folder = mfs_folder_ref(location->folder);
    model->anchor = g_strdup(location->anchor);
    model->layout = layout;
    model->catalogue = mfs_catalogue_new();
    bool opened =
        mfs_folder_open(model->folder, model->anchor, error) && model->format->open(model, error);
    if (opened)
        mfs_hugging_face_open(model);
    return mfs_folder_take_io_error(model->folder, error) && opened ? g_steal_pointer(&model)
                                                                    : NULL;
}

/* An interrupted commit, or a failed download of one of the files, says more than a parser can. */
static void find_deeper_cause(const MfsModelLocation *location, GError **error)
{
    g_autoptr(GError) cause = NULL;
    const GPtrArray *files = mfs_folder_files(location->folder);
    mfs_commit_check_complete(location->folder, location->anchor, &cause);
    for (guint i = 0; !cause && i < files->len; i++) {
        const char *failure = mfs_foreign_failed_download(files->pdata[i]);
        if (failure)
            g_set_error(&cause, MFS_ERROR, MFS_ERROR_UNSUPPORTED, "%s is %s",
                        mfs_file_name(files->pdata[i]), failure);
    }
    if (cause) {
        g_clear_error(error);
        g_propagate_error(error, g_steal_pointer(&cause));
    }
}

static MfsModel *load(const char *path, MfsLayout layout, MfsLockKind lock, GError **error)
{
    g_auto(MfsModelLocation) location = {0};
    if (!mfs_location_find(path, &location, error))
        return NULL;
    if (!mfs_lock_await_unmounted_edits(location.folder, location.anchor, error) ||
        !mfs_lock(location.folder, location.anchor, lock, error))
        return NULL;
    MfsModel *model = mfs_location_open(&location, layout, error);
    if (!model)
        find_deeper_cause(&location, error);
    mfs_unlock(location.folder, MFS_LOCK_TO_READ);
    return model;
}

/* Where the anchor really is, if it is a symlink and not the first of several files. */
static char *lone_target(const char *path, const MfsModel *model)
{
    /* In a cache nothing is edited, and only the link has the config beside it. */
    if (model && (mfs_folder_files(model->folder)->len > 1 ||
                  (model->hugging_face && mfs_folder_is_in_cache(model->folder))))
        return NULL;
    g_autofree char *anchor =
        model ? g_build_filename(mfs_folder_path(model->folder), model->anchor, NULL)
              : g_strdup(path);
    bool is_link =
        g_file_test(anchor, G_FILE_TEST_IS_SYMLINK) && g_file_test(anchor, G_FILE_TEST_IS_REGULAR);
    return is_link ? realpath(anchor, NULL) : NULL;
}

MfsModel *mfs_model_load(const char *path, MfsLayout layout, MfsLockKind lock, GError **error)
{
    /* The link's own folder comes first: a Hugging Face cache names the shards only there. */
    MfsModel *model = load(path, layout, lock, error);
    g_autofree char *target = lone_target(path, model);
    if (model && target) {
        mfs_model_unref(model);
        model = load(target, layout, lock, error);
    } else if (target && (model = load(target, layout, lock, NULL))) {
        g_clear_error(error);
    }
    if (!model)
        g_prefix_error(error, "%s: ", path);
    return model;
}

bool mfs_model_is_at(const char *path)
{
    g_auto(MfsModelLocation) location = {0};
    g_autoptr(GError) error = NULL;
    return mfs_location_find(path, &location, &error) ||
           g_error_matches(error, MFS_ERROR, MFS_ERROR_USAGE);
}

char *mfs_model_why_read_only(const MfsModel *model, bool even_a_copy)
{
    if (model->why_read_only)
        return g_strdup(model->why_read_only);
    if (!model->backend->stage)
        return g_strdup_printf("modelfs does not write a %s", model->backend->kind);
    g_autofree char *why = even_a_copy ? NULL : mfs_folder_why_read_only(model->folder);
    return why ? g_strconcat(why, "; -o output=NEW edits a copy", NULL) : NULL;
}

bool mfs_model_verify(const MfsModel *model, MfsDamageVisitor visit, void *context, GError **error)
{
    if (!model->backend->verify)
        return true;
    mfs_progress_begin("Verifying", mfs_model_size(model));
    bool is_done = model->backend->verify(model, visit, context, error);
    mfs_progress_end();
    return is_done;
}

uint64_t mfs_model_size(const MfsModel *model)
{
    const GPtrArray *files = mfs_folder_files(model->folder);
    uint64_t size = 0;
    for (guint i = 0; i < files->len; i++)
        size += mfs_file_size(files->pdata[i]);
    return size;
}
