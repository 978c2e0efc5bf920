/* The one path of every edit: set it, ask the format, then hold it or commit it. */
#include "../session_private.h"

#include "../nodes/build.h"
#include "modelfs/base/progress.h"
#include "modelfs/storage/hugging_face.h"

#include <malloc.h>

enum { MAX_WARNINGS = 16 }; /* for one edit */

bool mfs_session_check_mode(MfsSession *session, MfsMode needed, GError **error)
{
    if (session->mode == MFS_MODE_READ_ONLY) {
        g_set_error(error, MFS_SYSTEM_ERROR, EROFS, "the model is read-only: %s",
                    session->why_read_only ? session->why_read_only : "mount it without -o ro");
        return false;
    }
    if (needed == MFS_MODE_EDIT && session->mode == MFS_MODE_RENAME)
        return mfs_refuse(error, "this mount only renames; mount with -o edit, or with "
                                 "-o output=NEW to edit a copy");
    const MfsModel *model = session->model;
    return (mfs_commit_check_complete(model->folder, model->anchor, error) &&
            mfs_folder_check_unchanged(model->folder, error) &&
            (session->mode == MFS_MODE_PREVIEW ||
             mfs_lock_check_no_held_edits(model->folder, model->anchor, error))) ||
           mfs_fail_as_refusal(error);
}

void mfs_session_set_edit(MfsSession *session, MfsEntryEdit edit)
{
    MFS_LOCK_SCOPE(&session->lock);
    mfs_edits_set(session->edits, edit);
}

void mfs_session_set_removed(MfsSession *session, const MfsEntry *entry)
{
    MfsEntryEdit edit = mfs_edits_get(session->edits, entry);
    edit.removed = true;
    mfs_session_set_edit(session, edit);
}

const MfsEntry *mfs_session_add_entry(MfsSession *session, const MfsEntry *entry)
{
    MFS_LOCK_SCOPE(&session->lock);
    return mfs_edits_add(session->edits, entry);
}

GPtrArray *mfs_session_set_values(MfsSession *session, const MfsEntry *entry, const MfsData *values)
{
    GPtrArray *links = mfs_session_hard_links(session, entry);
    GPtrArray *entries = links ? g_ptr_array_ref(links) : g_ptr_array_new();
    if (!links)
        g_ptr_array_add(entries, (void *)entry);
    for (guint i = 0; i < entries->len; i++) {
        MfsEntryEdit edit = mfs_edits_get(session->edits, entries->pdata[i]);
        edit.values = values;
        mfs_session_set_edit(session, edit);
    }
    return entries;
}

bool mfs_session_can_hold(const MfsSession *session, const MfsEntry *entry, const MfsTensor *tensor)
{
    return entry->tensor.dtype == tensor->dtype &&
           mfs_shape_equal(entry->tensor.shape, tensor->shape) &&
           !mfs_session_hard_links(session, entry);
}

bool mfs_session_spool(MfsSession *session, const MfsData *values, MfsData *held, GError **error)
{
    if (!session->spool &&
        !(session->spool = mfs_folder_new_scratch(session->model->folder, error)))
        return false;
    uint64_t offset = mfs_file_size(session->spool);
    if (!mfs_data_copy(values, session->spool, offset, error))
        return false;
    *held = mfs_data_of_range(session->spool, offset, values->size);
    return true;
}

void mfs_session_undo(MfsSession *session)
{
    MFS_LOCK_SCOPE(&session->lock);
    mfs_edits_undo(session->edits);
    g_ptr_array_set_size(session->warnings, 0);
    session->epoch++;
}

bool mfs_session_check_depth(const char *name, GError **error)
{
    return mfs_catalogue_check_depth(name, error) || mfs_fail_as_refusal(error);
}

/* An entry that was added and removed again is nothing to the format. */
static bool is_withdrawn(const MfsSession *session, const MfsEntry *entry)
{
    return entry->added && mfs_edits_get(session->edits, entry).removed;
}

static bool check_edit(const MfsSession *session, const MfsEntry *entry, GError **error)
{
    if (is_withdrawn(session, entry))
        return true;
    if (!mfs_session_check_depth(mfs_edits_name(session->edits, entry), error))
        return false;
    const MfsBackend *backend = session->model->backend;
    return !backend->check_edit ||
           backend->check_edit(session->model, session->edits, entry, error);
}

static bool check_operation(const MfsSession *session, const GPtrArray *entries, GError **error)
{
    for (guint i = 0; i < entries->len; i++)
        if (!check_edit(session, entries->pdata[i], error))
            return false;
    const MfsBackend *backend = session->model->backend;
    return !backend->check_operation ||
           backend->check_operation(session->model, session->edits, error);
}

static void collect_warnings(MfsSession *session, const GPtrArray *entries)
{
    const MfsModel *model = session->model;
    GPtrArray *kept = session->warnings;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; model->backend->warn_of_edit && i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        if (kept->len < MAX_WARNINGS && !is_withdrawn(session, entry))
            model->backend->warn_of_edit(model, session->edits, entry, found);
        for (guint k = 0; k < found->len; k++)
            if (!g_ptr_array_find_with_equal_func(kept, found->pdata[k], g_str_equal, NULL))
                g_ptr_array_add(kept, g_strdup(found->pdata[k]));
        g_ptr_array_set_size(found, 0);
    }
}

void mfs_session_give_warnings(MfsSession *session)
{
    for (guint i = 0; i < session->warnings->len; i++)
        mfs_task_warn("%s", (const char *)session->warnings->pdata[i]);
    g_ptr_array_set_size(session->warnings, 0);
}

bool mfs_session_check_entry_edits(MfsSession *session, const GPtrArray *entries, GError **error)
{
    if (!check_operation(session, entries, error)) {
        mfs_session_undo(session);
        return false;
    }
    collect_warnings(session, entries);
    mfs_hugging_face_warn(session->model, session->edits, entries, session->warnings);
    return true;
}

bool mfs_session_check_entry_edit(MfsSession *session, const MfsEntry *entry, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_ptr_array_add(entries, (void *)entry);
    return mfs_session_check_entry_edits(session, entries, error);
}

void mfs_session_show_new_node(MfsSession *session, void *new_node)
{
    MfsNewNode *shown = new_node;
    MfsNodeKind kind = MFS_NODE_FOLDER;
    if (shown->entry && shown->entry->kind == MFS_ENTRY_TENSOR)
        kind = MFS_NODE_TENSOR;
    shown->node =
        mfs_tree_add_named(&session->tree, shown->folder, kind, shown->component, shown->filename);
    shown->node->entry = shown->entry;
    if (shown->first_link)
        mfs_node_extra(shown->node)->first_link = shown->first_link;
}

/* Switches to the saved model. Needs `lock`; the caller frees `saved_edits` after releasing it. */
static void adopt(MfsSession *session, MfsSaved *saved, MfsEdits **saved_edits)
{
    session->replaced = session->model;
    session->model = g_steal_pointer(&saved->model);
    *saved_edits = session->edits;
    session->edits = mfs_edits_new();
    mfs_build_rebind(session, saved->successors);
    g_hash_table_remove_all(session->removed);
    g_clear_pointer(&session->spool, mfs_file_unref);
    session->commits++;
    session->epoch++;
}

/* Without malloc_trim(), glibc would keep the memory that the commit has used. */
static void release_replaced(MfsSession *session)
{
    if (!session->replaced)
        return;
    g_clear_pointer(&session->replaced, mfs_model_unref);
    malloc_trim(0);
}

/* `*took_effect` can be true after a failure too; the tree then shows what is on disk. */
static bool save(MfsSession *session, MfsSaveMethod method, MfsTreeChange change, void *context,
                 bool *took_effect, GError **error)
{
    g_auto(MfsSaved) saved = {0};
    g_autoptr(MfsEdits) saved_edits = NULL;
    release_replaced(session);
    bool done = mfs_model_save(session->model, session->edits, method, &saved, error);
    *took_effect = saved.model != NULL;
    if (*took_effect) {
        MFS_LOCK_SCOPE(&session->lock);
        if (change)
            change(session, context);
        adopt(session, &saved, &saved_edits);
    }
    return done;
}

/* While a mount holds edits, any other editor of the model is refused. */
static bool reserve_model(MfsSession *session, GError **error)
{
    if (mfs_edits_is_empty(session->edits)) {
        mfs_lock_withdraw_edits(session->model->folder);
        return true;
    }
    return session->device == 0 ||
           mfs_model_reserve(session->model, session->mount_point, session->device, error);
}

bool mfs_session_apply(MfsSession *session, MfsTreeChange change, void *context, GError **error)
{
    if (session->mode != MFS_MODE_EDIT && !mfs_edits_is_empty(session->edits)) {
        bool took_effect;
        bool done = save(session, session->save_method, change, context, &took_effect, error);
        if (!took_effect)
            mfs_session_undo(session);
        mfs_session_give_warnings(session);
        return done;
    }
    if (!reserve_model(session, error)) {
        mfs_session_undo(session);
        return false;
    }
    session->discard = false;
    mfs_session_give_warnings(session);
    MFS_LOCK_SCOPE(&session->lock);
    mfs_edits_keep(session->edits);
    if (change)
        change(session, context);
    session->epoch++;
    return true;
}

static bool commit(MfsSession *session, MfsSaveMethod method, GError **error)
{
    MFS_EDIT_SCOPE(session);
    if (mfs_edits_is_empty(session->edits)) {
        g_hash_table_remove_all(session->removed); /* of what was added and removed again */
        return true;
    }
    bool took_effect;
    bool done = save(session, method, NULL, NULL, &took_effect, error);
    release_replaced(session);
    if (!done)
        return mfs_fail_within(error, "cannot save %s: ", session->path);
    mfs_session_log(session, "saved the held edits to %s", session->path);
    return true;
}

bool mfs_session_commit(MfsSession *session, GError **error)
{
    return commit(session, session->save_method, error);
}

void mfs_session_release_replaced(MfsSession *session)
{
    MFS_EDIT_SCOPE(session);
    release_replaced(session);
}

bool mfs_session_holds_edits(MfsSession *session)
{
    MFS_EDIT_SCOPE(session);
    return !mfs_edits_is_empty(session->edits);
}

bool mfs_session_finish(MfsSession *session, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (session->discard || mfs_session_commit(session, &cause))
        return true;
    /* Nobody is left to close the file that blocks a patch, so the edits would be lost. */
    if (session->save_method == MFS_SAVE_IN_PLACE &&
        g_error_matches(cause, MFS_ERROR, MFS_ERROR_REFUSED) && mfs_session_holds_edits(session))
        return commit(session, MFS_SAVE_BY_COPY, error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

void mfs_session_set_discard(MfsSession *session, bool discard)
{
    MFS_EDIT_SCOPE(session);
    session->discard = discard;
}

void mfs_session_set_device(MfsSession *session, dev_t mount)
{
    MFS_EDIT_SCOPE(session);
    session->device = mount;
}
