/* Checks and stages the edits of a TF2 SavedModel. Keys never change: no user sees them. */
#include "saved_model.h"

#include "../graph/graph.h"
#include "../graph/prune.h"

#include "modelfs/model/name.h"

#include <string.h>

static const char *new_variable_name(MfsEntryEdit edit)
{
    const MfsValue *value = edit.entry->origin;
    return mfs_name_below(edit.name, mfs_saved_model_scope(value->object));
}

static bool check_rename(MfsEntryEdit edit, GError **error)
{
    const MfsValue *value = edit.entry->origin;
    if (!mfs_value_is_variable(value))
        return mfs_refuse(error,
                          "%s is no variable and has no name of its own, only its place "
                          "among the model's attributes; change that in TensorFlow",
                          edit.entry->name);
    const char *name = new_variable_name(edit);
    if (!name)
        return mfs_refuse(error,
                          "%s is under %s/ for its role, not by name; rename it within "
                          "that folder",
                          edit.entry->name, mfs_saved_model_scope(value->object));
    return mfs_check_node_name(name, error);
}

static bool check_removal(const MfsSavedModel *saved, const MfsEntry *entry, GError **error)
{
    const MfsValue *value = entry->origin;
    const MfsObject *object = value->object;
    if (!mfs_value_is_variable(value))
        return mfs_refuse(error,
                          "the model needs %s to restore its table or iterator; remove that "
                          "in TensorFlow",
                          entry->name);
    if (object->is_captured || (value->twin && value->twin->object->is_captured))
        return mfs_refuse(error,
                          "the model needs %s, which a saved function uses; save the model "
                          "again without that function",
                          entry->name);
    if (!object->optimizer && saved->is_within_keras[mfs_object_id(saved->store.objects, object)])
        return mfs_refuse(error,
                          "the model needs %s, without which Keras cannot load it; rebuild "
                          "the model in Keras",
                          entry->name);
    return true;
}

bool mfs_saved_model_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                                GError **error)
{
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    if (!mfs_tf2_store_check_edit(model, edit, error))
        return false;
    if (entry->kind == MFS_ENTRY_FOLDER)
        return mfs_saved_layers_check_folder(edit, error);
    if (edit.removed)
        return check_removal(model->state, entry, error);
    return !edit.name || check_rename(edit, error);
}

static void plan_names(const GPtrArray *entry_edits, MfsObjectPlan *plan)
{
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        if (edit->entry->kind != MFS_ENTRY_TENSOR || !edit->name || edit->removed)
            continue;
        const MfsValue *value = edit->entry->origin;
        mfs_object_plan_edit_of(plan, value->object)->name = new_variable_name(*edit);
        if (value->twin)
            mfs_object_plan_edit_of(plan, value->twin->object)->name = new_variable_name(*edit);
    }
}

/* Keras's newer optimizer makes a step counter as it loads, and insists on restoring that. */
static void remove_emptied_optimizers(MfsObjectPlan *plan)
{
    for (size_t id = 1; id < plan->objects->count; id++) {
        const MfsObject *object = &plan->objects->all[id];
        const MfsObject *counter = mfs_object_child(object, "_iterations");
        if (counter && mfs_object_plan_edit_of(plan, counter)->removed &&
            g_str_equal(object->identifier, "experimentalOptimizer"))
            mfs_object_plan_edit(plan, id)->removed = true;
    }
}

static bool changes_objects(const MfsObjectPlan *plan)
{
    for (size_t id = 0; id < plan->objects->count; id++) {
        const MfsObjectFate *edit = mfs_object_plan_edit(plan, id);
        if (edit->name || edit->removed || edit->metadata ||
            (plan->repairs_slots && mfs_object_cannot_hold_slots(&plan->objects->all[id])))
            return true;
    }
    return false;
}

/* The graph loader restores through functions that list every key. */
static GBytes *prune_removed(const MfsObjectPlan *plan, GBytes *saved_model, GError **error)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < plan->objects->value_count; i++) {
        const MfsValue *value = &plan->objects->values[i];
        if (value->object && mfs_object_plan_edit_of(plan, value->object)->removed)
            g_hash_table_add(keys, (char *)value->stored->key);
    }
    if (g_hash_table_size(keys) == 0)
        return g_bytes_ref(saved_model);
    return mfs_prune_saved_model(saved_model, keys, error);
}

static bool stage_bytes(MfsCommit *commit, const char *name, GBytes *bytes, GError **error)
{
    return mfs_commit_write(commit, name, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                            error);
}

static bool stage_graph(MfsFile *file, const MfsObjectPlan *plan, MfsCommit *commit, GError **error)
{
    if (!changes_objects(plan))
        return true;
    g_autoptr(GBytes) old = mfs_file_load(file, 0, mfs_file_size(file), error);
    if (!old)
        return false;
    g_autoptr(GBytes) rewritten = mfs_object_plan_rewrite_saved_model(plan, old, error);
    g_autoptr(GBytes) new = rewritten ? prune_removed(plan, rewritten, error) : NULL;
    if (!new)
        return mfs_fail_within(error, "%s: ", mfs_file_name(file));
    return stage_bytes(commit, mfs_file_name(file), new, error);
}

/*
 * No loader reads the fingerprint. It hashes TensorFlow's own serialization, which we cannot
 * reproduce, and left as it is it would pass the edited model off as the old one.
 */
static bool drop_fingerprint(const MfsModel *model, MfsCommit *commit, GError **error)
{
    return !mfs_folder_has(model->folder, MFS_FINGERPRINT_FILE) ||
           mfs_commit_remove(commit, MFS_FINGERPRINT_FILE, error);
}

/* The three files agree on ids and keys, not on names: any mix of old and new names loads. */
bool mfs_saved_model_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                           GError **error)
{
    const MfsSavedModel *saved = model->state;
    const MfsTf2Store *store = &saved->store;
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    g_autoptr(MfsObjectPlan) plan = mfs_object_plan_new(store->objects);
    g_autoptr(MfsBundleEdit) edit = store->bundle ? mfs_bundle_edit_new(store->bundle) : NULL;
    g_autoptr(GBytes) records = NULL;
    plan->closes_gaps = true;
    plan->repairs_slots = mfs_edits_repairs(edits);
    plan_names(entry_edits, plan);
    if (!mfs_tf2_store_plan_values(store, entry_edits, plan, edit, error))
        return false;
    remove_emptied_optimizers(plan);
    return (!saved->layers ||
            mfs_saved_layers_rewrite(saved->layers, edits, plan, &records, error)) &&
           (!edit || mfs_tf2_store_stage(store, plan, edit, commit, error)) &&
           stage_graph(saved->file, plan, commit, error) &&
           (!records || stage_bytes(commit, MFS_KERAS_METADATA_FILE, records, error)) &&
           drop_fingerprint(model, commit, error);
}
