/* Checks and stages the edits of a TF2 SavedModel. Keys never change: no user sees them. */
#include "saved_model.h"

#include "layer_tree.h"

#include "../graph/graph.h"
#include "../graph/prune.h"

#include "modelfs/model/name.h"

#include <string.h>

/* NULL if the entry has left the folder that is no part of its variable's name. Free it. */
static char *new_variable_name(const MfsSavedModel *saved, const MfsEdits *edits,
                               const MfsEntry *entry)
{
    const MfsTf2Value *value = entry->origin;
    if (mfs_saved_layer_tree_holds(saved->layers, value))
        return mfs_saved_layer_tree_variable_name(saved->layers, value, edits);
    return g_strdup(
        mfs_name_below(mfs_edits_name(edits, entry), mfs_saved_model_scope(value->object)));
}

static bool check_rename(const MfsSavedModel *saved, const MfsEdits *edits, const MfsEntry *entry,
                         GError **error)
{
    const MfsTf2Value *value = entry->origin;
    if (!mfs_tf2_value_is_variable(value))
        return mfs_refuse(error,
                          "%s is no variable and has no name of its own, only its place "
                          "among the model's attributes; change that in TensorFlow",
                          entry->name);
    g_autofree char *name = new_variable_name(saved, edits, entry);
    if (name)
        return mfs_tf_check_node_name(name, error);
    if (mfs_saved_layer_tree_holds(saved->layers, value))
        return mfs_refuse(error,
                          "%s cannot leave the layer that owns it; rename it within that folder",
                          entry->name);
    return mfs_refuse(error,
                      "%s is under %s/ for its role, not by name; rename it within that folder",
                      entry->name, mfs_saved_model_scope(value->object));
}

static bool check_removal(const MfsSavedModel *saved, const MfsEntry *entry, GError **error)
{
    const MfsTf2Value *value = entry->origin;
    const MfsTf2Object *object = value->object;
    if (!mfs_tf2_value_is_variable(value))
        return mfs_refuse(error,
                          "the model needs %s to restore its table or iterator; remove that "
                          "in TensorFlow",
                          entry->name);
    if (object->is_captured || (value->counterpart && value->counterpart->object->is_captured))
        return mfs_refuse(error,
                          "the model needs %s, which a saved function uses; save the model "
                          "again without that function",
                          entry->name);
    if (!object->optimizer &&
        saved->is_within_keras[mfs_tf2_object_id(saved->store.objects, object)])
        return mfs_refuse(error,
                          "the model needs %s, without which Keras cannot load it; rebuild "
                          "the model in Keras",
                          entry->name);
    return true;
}

bool mfs_saved_model_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                                GError **error)
{
    const MfsSavedModel *saved = model->state;
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    if (!mfs_tf2_store_check_edit(model, edit, error))
        return false;
    if (entry->kind == MFS_ENTRY_FOLDER)
        return mfs_saved_layers_check_folder(saved->layers, edits, entry, error);
    if (edit.removed)
        return check_removal(saved, entry, error);
    return !edit.name || check_rename(saved, edits, entry, error);
}

void mfs_saved_model_warn_of_edit(const MfsModel *model, const MfsEdits *edits,
                                  const MfsEntry *entry, GPtrArray *warnings)
{
    const MfsSavedModel *saved = model->state;
    if (entry->kind == MFS_ENTRY_FOLDER)
        mfs_saved_layers_warn_of_folder(saved->layers, edits, entry, warnings);
}

/* In layout=layers, a weight's new path may leave its variable with the name that it has. */
static void change_names(const MfsSavedModel *saved, const MfsEdits *edits,
                         const GPtrArray *entry_edits, MfsTf2Changes *changes)
{
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        if (edit->entry->kind != MFS_ENTRY_TENSOR || !edit->name || edit->removed)
            continue;
        const MfsTf2Value *value = edit->entry->origin;
        const char *name = mfs_arena_own(changes->pool->arena,
                                         new_variable_name(saved, edits, edit->entry), g_free);
        if (g_strcmp0(name, value->object->name) == 0)
            continue;
        mfs_tf2_change_of(changes, value->object)->name = name;
        if (value->counterpart)
            mfs_tf2_change_of(changes, value->counterpart->object)->name = name;
    }
}

/* Keras's newer optimizer makes a step counter as it loads, and insists on restoring that. */
static void remove_emptied_optimizers(MfsTf2Changes *changes)
{
    for (size_t id = 1; id < changes->objects->count; id++) {
        const MfsTf2Object *object = &changes->objects->all[id];
        const MfsTf2Object *counter = mfs_tf2_object_child(object, "_iterations");
        if (counter && mfs_tf2_change_of(changes, counter)->removed &&
            g_str_equal(object->identifier, "experimentalOptimizer"))
            mfs_tf2_change_at(changes, id)->removed = true;
    }
}

static bool changes_objects(const MfsTf2Changes *changes)
{
    for (size_t id = 0; id < changes->objects->count; id++) {
        const MfsTf2ObjectChange *edit = mfs_tf2_change_at(changes, id);
        if (edit->name || edit->removed || edit->metadata ||
            (changes->repairs_slots &&
             mfs_tf2_object_cannot_hold_slots(&changes->objects->all[id])))
            return true;
    }
    return false;
}

static GHashTable *removed_keys(const MfsTf2Changes *changes)
{
    GHashTable *keys = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < changes->objects->value_count; i++) {
        const MfsTf2Value *value = &changes->objects->values[i];
        if (value->object && mfs_tf2_change_of(changes, value->object)->removed)
            g_hash_table_add(keys, (char *)value->stored->key);
    }
    return keys;
}

static bool stage_bytes(MfsCommit *commit, const char *name, GBytes *bytes, GError **error)
{
    return mfs_commit_write(commit, name, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                            error);
}

static bool stage_graph(MfsFile *file, const MfsTf2Changes *changes, MfsCommit *commit,
                        GError **error)
{
    if (!changes_objects(changes))
        return true;
    const char *name = mfs_file_name(file);
    g_autoptr(MfsProtoSplice) splice = mfs_tf2_changes_splice_saved_model(changes, file, error);
    if (!splice)
        return mfs_fail_within(error, "%s: ", name);
    g_autoptr(GHashTable) keys = removed_keys(changes);
    if (g_hash_table_size(keys) == 0) {
        MfsFile *staged = mfs_commit_replace(commit, name, error);
        return staged && mfs_proto_splice_write(splice, staged, error);
    }
    /* The graph loader restores through functions that list every key. */
    g_autoptr(GBytes) spliced = mfs_proto_splice_load(splice, error);
    g_autoptr(GBytes) pruned = spliced ? mfs_tf_prune_saved_model(spliced, keys, error) : NULL;
    return pruned ? stage_bytes(commit, name, pruned, error) : mfs_fail_within(error, "%s: ", name);
}

/*
 * The fingerprint covers saved_model.pb and the bundle's index. tf.saved_model.load() reads it, and
 * tolerates its absence. It hashes TensorFlow's own serialization, which we cannot reproduce, and a
 * stale one would pass the edited model off as the old.
 */
static bool drop_stale_fingerprint(const MfsModel *model, const MfsTf2Changes *changes,
                                   const MfsBundleEdit *edit, MfsCommit *commit, GError **error)
{
    bool is_stale = changes_objects(changes) || !mfs_bundle_edit_is_empty(edit);
    return !is_stale || !mfs_folder_has(model->folder, MFS_FINGERPRINT_FILE) ||
           mfs_commit_remove(commit, MFS_FINGERPRINT_FILE, error);
}

/* The three files agree on ids and keys, not on names: any mix of old and new names loads. */
bool mfs_saved_model_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                           GError **error)
{
    const MfsSavedModel *saved = model->state;
    const MfsTf2Store *store = &saved->store;
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    g_autoptr(MfsTf2Changes) changes = mfs_tf2_changes_new(store->objects);
    g_autoptr(MfsBundleEdit) edit = mfs_bundle_edit_new(store->bundle);
    g_autoptr(GBytes) records = NULL;
    changes->closes_gaps = true;
    changes->repairs_slots = mfs_edits_repairs(edits);
    change_names(saved, edits, entry_edits, changes);
    if (!mfs_tf2_store_change_values(store, entry_edits, changes, edit, error))
        return false;
    remove_emptied_optimizers(changes);
    return (!saved->layers ||
            mfs_saved_layers_rewrite(saved->layers, edits, changes, &records, error)) &&
           mfs_tf2_store_stage(store, changes, edit, commit, error) &&
           stage_graph(saved->file, changes, commit, error) &&
           (!records || stage_bytes(commit, MFS_KERAS_METADATA_FILE, records, error)) &&
           drop_stale_fingerprint(model, changes, edit, commit, error);
}
