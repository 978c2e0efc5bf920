/* Saving a model: stage, open what was staged, prove it right, and only then switch. */
#include "location.h"

#include "hugging_face/config.h"
#include "modelfs/base/progress.h"
#include "recognise.h"
#include "verify_staged.h"

void mfs_saved_clear(MfsSaved *saved)
{
    g_clear_pointer(&saved->successors, g_hash_table_unref);
    g_clear_pointer(&saved->model, mfs_model_unref);
}

static MfsModel *open_staged(MfsCommit *commit, const MfsFormat *format, char *anchor,
                             MfsLayout layout, GError **error)
{
    MfsModelLocation location = {format, mfs_commit_preview(commit), anchor};
    MfsModel *model = mfs_location_open(&location, layout, error);
    if (!model)
        g_prefix_error(error, "the edited model does not open: ");
    return model;
}

/* A file with an unusual name is known by its first bytes alone, and an edit can change those. */
static bool check_still_found(const MfsModel *model, const MfsModel *staged, GError **error)
{
    bool is_lost = !mfs_location_is_claimed(staged) && mfs_location_is_claimed(model);
    if (!mfs_folder_take_io_error(staged->folder, error) ||
        !mfs_folder_take_io_error(model->folder, error))
        return false;
    return !is_lost || mfs_refuse(error,
                                  "once saved, %s would not be recognised; first give it the "
                                  "name that its framework expects",
                                  model->anchor);
}

/* New values can be a range of another model's file. */
static bool check_sources_unchanged(const MfsEdits *edits, GError **error)
{
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        MfsFile *file = mfs_edits_values(edits, edit->entry)->file;
        if ((edit->values || edit->entry->added) && file && !mfs_file_check_unchanged(file, error))
            return false;
    }
    return true;
}

static bool changes_tensors(const MfsEdits *edits)
{
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        if (edit->entry->kind == MFS_ENTRY_TENSOR &&
            (edit->values || edit->removed || edit->entry->added))
            return true;
    }
    return false;
}

/* Gives the ranges that no patch may write, as MfsFileRanges. */
static GArray *allow_patches(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit)
{
    if (changes_tensors(edits)) {
        mfs_task_note("the edit is saved by copy, because it writes, adds or removes tensors");
        return NULL;
    }
    mfs_commit_allow_patches(commit);
    GArray *tensors = g_array_new(FALSE, FALSE, sizeof(MfsFileRange));
    for (guint i = 0; i < model->catalogue->entries->len; i++) {
        const MfsData *data = &((const MfsEntry *)model->catalogue->entries->pdata[i])->tensor.data;
        if (mfs_data_is_range(data))
            g_array_append_vals(tensors, &(MfsFileRange){data->file, data->offset, data->size}, 1);
    }
    return tensors;
}

static bool stage(const MfsModel *model, const MfsEdits *edits, MfsSaveMethod method,
                  MfsCommit *commit, GError **error)
{
    if (!mfs_model_check_edits(model, edits, error))
        return false;
    g_autoptr(GArray) tensors =
        method == MFS_SAVE_IN_PLACE ? allow_patches(model, edits, commit) : NULL;
    return mfs_hugging_face_stage(model, edits, commit, error) &&
           check_sources_unchanged(edits, error) && mfs_commit_settle(commit, tensors, error);
}

static bool stage_and_switch(const MfsModel *model, const MfsEdits *edits, MfsSaveMethod method,
                             MfsCommit *commit, MfsSaved *saved, GError **error)
{
    bool staged = stage(model, edits, method, commit, error);
    if (!mfs_folder_take_io_error(model->folder, error) || !staged)
        return false;
    saved->model = open_staged(commit, model->format, model->anchor, model->layout, error);
    if (saved->model && check_still_found(model, saved->model, error))
        saved->successors =
            mfs_verify_staged(model->catalogue, edits, saved->model->catalogue, error);
    return saved->successors && mfs_commit_finish(commit, error);
}

static bool leaves_no_tensors(const MfsCatalogue *catalogue, const MfsEdits *edits)
{
    size_t left = catalogue->tensor_count;
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        if (edit->entry->kind == MFS_ENTRY_TENSOR)
            left = left + edit->entry->added - edit->removed;
    }
    return left == 0 && catalogue->tensor_count > 0;
}

bool mfs_model_check_edits(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    if (leaves_no_tensors(model->catalogue, edits))
        return mfs_refuse(
            error, "the model would have no tensors left; to be rid of it, remove its files");
    return !model->backend->check_all_edits || model->backend->check_all_edits(model, edits, error);
}

static MfsCommit *begin_commit(const MfsModel *model, GError **error)
{
    g_autoptr(MfsCommit) commit = mfs_commit_begin(model->folder, model->anchor, error);
    g_autofree char *why = commit ? mfs_model_why_read_only(model, false) : NULL;
    if (!why)
        return g_steal_pointer(&commit);
    g_set_error_literal(error, MFS_ERROR, MFS_ERROR_REFUSED, why);
    return NULL;
}

bool mfs_model_reserve(const MfsModel *model, const char *mount_point, dev_t mount, GError **error)
{
    if (mfs_lock_has_announced_edits(model->folder))
        return true;
    g_autoptr(MfsCommit) commit = begin_commit(model, error);
    return commit && mfs_lock_announce_edits(model->folder, mount_point, mount, error);
}

bool mfs_model_save(const MfsModel *model, const MfsEdits *edits, MfsSaveMethod method,
                    MfsSaved *saved, GError **error)
{
    g_autoptr(MfsCommit) commit = begin_commit(model, error);
    if (!commit)
        return false;

    mfs_progress_begin("Saving", mfs_model_size(model));
    bool done = stage_and_switch(model, edits, method, commit, saved, error);
    mfs_progress_end();
    if (!mfs_commit_took_effect(commit))
        mfs_saved_clear(saved);
    else if (!done)
        g_prefix_error(error,
                       "the edit is made, but not yet safe on disk (run modelfs check --fix): ");
    return done;
}

static MfsModel *open_resumed(MfsCommit *commit, const MfsModelLocation *location, GError **error)
{
    const MfsFormat *format = location->format;
    MfsFolder *preview = mfs_commit_preview(commit);
    if (format == &mfs_format_half_patched)
        format = mfs_location_format_of(preview, location->anchor);
    if (!mfs_folder_take_io_error(preview, error))
        return NULL;
    if (format && format != &mfs_format_half_patched)
        return open_staged(commit, format, location->anchor, MFS_LAYOUT_STORED, error);
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED, "the interrupted patch would give no model");
    return NULL;
}

bool mfs_model_recover(const char *path, bool *was_interrupted, GError **error)
{
    g_auto(MfsModelLocation) location = {0};
    if (!mfs_location_find(path, &location, error))
        return mfs_fail_within(error, "%s: ", path);
    g_autoptr(MfsCommit) commit = mfs_commit_resume(location.folder, location.anchor, error);
    *was_interrupted = commit ? mfs_commit_has_steps(commit)
                              : !mfs_commit_check_complete(location.folder, location.anchor, NULL);
    g_autoptr(MfsModel) staged = NULL;
    if (commit && *was_interrupted)
        staged = open_resumed(commit, &location, error);
    if (!commit || (*was_interrupted && !staged) || !mfs_commit_finish(commit, error))
        return mfs_fail_within(error, "%s: ", path);
    return true;
}
