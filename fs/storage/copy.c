/* `output=`: which files make up a copy of a model, and what they are called. */
#include "location.h"

#include "modelfs/base/progress.h"
#include "modelfs/base/publish.h"
#include "modelfs/base/text.h"
#include "modelfs/formats/documents.h"

#include <string.h>

typedef enum {
    COPY_FILE,         /* the model's only file */
    COPY_PREFIX,       /* PREFIX.* under a new prefix */
    COPY_MEMBERS,      /* the model's files, in a new folder */
    COPY_WHOLE_FOLDER, /* the model's folder, with all that it holds */
} CopyKind;

static guint count_members(const MfsModel *model)
{
    return mfs_folder_files(model->folder)->len;
}

static const char *member_name(const MfsModel *model, guint index)
{
    return mfs_file_name(mfs_folder_files(model->folder)->pdata[index]);
}

static bool goes_by_prefix(const MfsModel *model)
{
    const char *ending = model->format->prefix_anchor;
    const char *anchor = model->anchor;
    bool shared = ending && g_str_has_suffix(anchor, ending);
    for (guint i = 0; shared && i < count_members(model); i++)
        shared = strncmp(member_name(model, i), anchor, strlen(anchor) - strlen(ending)) == 0;
    return shared;
}

/* Such weights are of no use without the config and the tokenizer that lie beside them. */
static bool is_pretrained_folder(const MfsModel *model, const char *path)
{
    return (count_members(model) > 1 || g_file_test(path, G_FILE_TEST_IS_DIR)) &&
           !goes_by_prefix(model) && mfs_documents_folder_has_config(model->folder);
}

static CopyKind choose_kind(const MfsModel *model, const char *path, bool as_folder)
{
    if (!as_folder && count_members(model) == 1)
        return COPY_FILE;
    if (model->is_whole_folder || is_pretrained_folder(model, path))
        return COPY_WHOLE_FOLDER;
    return !as_folder && goes_by_prefix(model) ? COPY_PREFIX : COPY_MEMBERS;
}

static bool copy_members(MfsPublication *copy, const MfsModel *model, const char *pointer,
                         GError **error)
{
    for (guint i = 0; i < count_members(model); i++)
        if (!mfs_publication_copy_file(copy, model->folder, member_name(model, i), error))
            return false;
    return !pointer || mfs_folder_is_member(model->folder, pointer) ||
           mfs_publication_copy_file(copy, model->folder, pointer, error);
}

/* The anchor, which is the first member, goes last: until it is there, there is no model. */
static bool finish_under_prefix(MfsPublication *copy, const MfsModel *model, const char *new_path,
                                GPtrArray *made, GError **error)
{
    const char *ending = model->format->prefix_anchor;
    size_t old_length = strlen(model->anchor) - strlen(ending);
    size_t new_length =
        strlen(new_path) - (g_str_has_suffix(new_path, ending) ? strlen(ending) : 0);
    guint count = count_members(model);
    g_autofree const char **names = g_new0(const char *, count + 1);
    g_autofree const char **paths = g_new0(const char *, count + 1);
    for (guint i = 0; i < count; i++) {
        names[i] = member_name(model, count - 1 - i);
        g_ptr_array_add(
            made, g_strdup_printf("%.*s%s", (int)new_length, new_path, names[i] + old_length));
        paths[i] = made->pdata[i];
    }
    return mfs_publication_finish_each(copy, names, paths, error);
}

static bool copy_model(MfsPublication *copy, const MfsModel *model, const char *path,
                       const char *new_path, GPtrArray *made, GError **error)
{
    g_auto(MfsModelLocation) location = {0};
    if (!mfs_commit_check_complete(model->folder, model->anchor, error) ||
        !mfs_location_find(path, &location, error))
        return false;
    CopyKind kind = choose_kind(model, path,
                                location.pointer || g_file_test(path, G_FILE_TEST_IS_DIR) ||
                                    g_str_has_suffix(new_path, "/"));
    bool copied = kind == COPY_WHOLE_FOLDER
                      ? mfs_publication_copy_folder(copy, model->folder, NULL, NULL, error)
                      : copy_members(copy, model, location.pointer, error);
    if (!copied || !mfs_folder_check_unchanged(model->folder, error))
        return false;
    if (kind == COPY_PREFIX)
        return finish_under_prefix(copy, model, new_path, made, error);
    g_ptr_array_add(made, g_strdup(new_path));
    return mfs_publication_finish(copy, kind == COPY_FILE ? model->anchor : NULL, error);
}

static void warn_of_suffix(const MfsModel *model, const char *new_path)
{
    g_autofree char *suffix = mfs_text_suffix(new_path);
    /* Lightning's suffix is also how TensorFlow's users end a checkpoint's prefix. */
    if (mfs_text_is_one_of(suffix, model->format->suffixes) ||
        (model->format->prefix_anchor && g_str_equal(suffix, ".ckpt")))
        return;
    if (mfs_formats_have_suffix(suffix))
        mfs_task_warn("output= never converts, so despite its suffix, %s has the format of the "
                      "original (%s); to change formats, use modelfs convert",
                      new_path, model->backend->kind);
}

GPtrArray *mfs_model_copy(const char *path, const char *new_path, GError **error)
{
    g_autoptr(MfsModel) model = mfs_model_load(path, MFS_LAYOUT_STORED, MFS_LOCK_TO_READ, error);
    if (!model)
        return NULL;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(MfsPublication) copy = mfs_publication_begin(new_path, &cause);
    mfs_progress_begin("Copying", mfs_model_size(model));
    bool done = copy && copy_model(copy, model, path, new_path, made, &cause);
    mfs_progress_end();
    if (done) {
        warn_of_suffix(model, new_path);
        return g_steal_pointer(&made);
    }
    if (!copy && cause->domain == MFS_ERROR)
        g_propagate_prefixed_error(error, g_steal_pointer(&cause), "output=");
    else
        g_propagate_prefixed_error(error, g_steal_pointer(&cause), "cannot copy %s to %s: ", path,
                                   new_path);
    return NULL;
}

void mfs_model_discard_copy(const GPtrArray *made)
{
    /* The anchor goes first, so that a kill leaves no model with files missing. */
    for (guint i = made->len; i-- > 0;)
        mfs_publication_withdraw(made->pdata[i]);
}
