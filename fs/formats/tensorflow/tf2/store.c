#include "store.h"

#include "modelfs/formats/optimizer.h"
#include "modelfs/model/name.h"

#include <string.h>

bool mfs_tf2_store_is_graph(const MfsTf2Value *value)
{
    return g_str_equal(value->stored->key, MFS_OBJECT_GRAPH_KEY);
}

/* The key without its .ATTRIBUTES, VARIABLE_VALUE and .OPTIMIZER_SLOT components. */
static void name_by_object_path(GString *name, const char *key, size_t size)
{
    g_autoptr(GString) path = g_string_new_len(key, (gssize)size);
    const char *attributes = g_strrstr(path->str, MFS_KEY_ATTRIBUTES);
    if (attributes && g_str_equal(attributes, MFS_KEY_ATTRIBUTES MFS_KEY_VARIABLE))
        g_string_truncate(path, (gsize)(attributes - path->str));
    else if (attributes) /* one of its slashes stays, unless it is the root's */
        g_string_erase(path, attributes - path->str,
                       (gssize)strlen(MFS_KEY_ATTRIBUTES) - (attributes > path->str));
    const char *slot = strstr(path->str, MFS_KEY_SLOT);
    if (slot)
        g_string_erase(path, slot - path->str, (gssize)strlen(MFS_KEY_SLOT) - 1);
    mfs_name_append_key(g_string_truncate(name, 0), path->str, path->len, '/');
}

static void report_lost_keys(const MfsTf2Store *store, MfsModel *model)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (guint i = 0; i < store->objects->lost_keys->len; i++) {
        const char *key = store->objects->lost_keys->pdata[i];
        name_by_object_path(name, key, strlen(key));
        mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_MISSING, name->str,
                                  "the object graph lists it but the index does not, so restoring "
                                  "fails; its values cannot be recovered");
    }
}

static bool read_bundle_graph(MfsTf2Store *store, bool is_saved, GError **error)
{
    const MfsBundleEntry *entry = mfs_bundle_object_graph(store->bundle);
    if (!entry)
        return true;
    g_autoptr(GBytes) graph = mfs_bundle_load_string(entry, error);
    return graph &&
           (mfs_tf2_objects_read_trackable(store->objects, store->bundle, graph, is_saved, error) ||
            mfs_fail_within(error, MFS_OBJECT_GRAPH_KEY ": "));
}

/* The values may be sound though the graph is damaged, so the model opens read-only. */
static void do_without_graph(MfsTf2Store *store, MfsModel *model, const GError *damage)
{
    mfs_tf2_objects_free(store->objects);
    store->objects = mfs_tf2_objects_new(store->bundle);
    model->why_read_only = mfs_catalogue_printf(
        model->catalogue,
        "the object graph is damaged (%s); copy the tensors into a model built afresh",
        damage->message);
    mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_DEFECT, NULL, "%s",
                              model->why_read_only);
}

bool mfs_tf2_store_open(MfsTf2Store *store, MfsModel *model, const GPtrArray *saved_graphs,
                        GError **error)
{
    store->objects = mfs_tf2_objects_new(store->bundle);
    if (saved_graphs && !mfs_tf2_objects_read_saved(store->objects, saved_graphs, error))
        return mfs_fail_within(error, "%s: ", model->anchor);
    g_autoptr(GError) damage = NULL;
    if (!read_bundle_graph(store, saved_graphs, &damage)) {
        if (damage->domain != MFS_ERROR || damage->code == MFS_ERROR_LIMIT) {
            g_propagate_error(error, g_steal_pointer(&damage));
            return false;
        }
        do_without_graph(store, model, damage);
    }
    mfs_tf2_objects_find_roles(store->objects);
    report_lost_keys(store, model);
    return true;
}

void mfs_tf2_store_clear(MfsTf2Store *store)
{
    mfs_tf2_objects_free(store->objects);
    mfs_bundle_free(store->bundle);
}

MfsEntry mfs_tf2_store_describe(const MfsModel *model, const MfsTf2Value *value, GString *name)
{
    MfsEntry entry = mfs_bundle_describe(value->stored, model->catalogue, name);
    if (model->layout != MFS_LAYOUT_STORED)
        name_by_object_path(name, value->stored->key, value->stored->key_size);
    entry.name = name->str;
    entry.role = mfs_tf2_value_role(value);
    entry.origin = (void *)value;
    if (mfs_tf2_value_is_variable(value) && *value->object->name)
        entry.variable_name = value->object->name;
    return entry;
}

bool mfs_tf2_store_add_all_stored(const MfsTf2Store *store, MfsModel *model, GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t i = 0; i < store->objects->value_count; i++) {
        MfsEntry entry = mfs_tf2_store_describe(model, &store->objects->values[i], name);
        if (!mfs_catalogue_add(model->catalogue, &entry, error))
            return false;
    }
    return true;
}

bool mfs_tf2_store_verify(const MfsModel *model, MfsDamageVisitor visit, void *context,
                          GError **error)
{
    const MfsTf2Store *store = model->state;
    return mfs_bundle_verify(store->bundle, model->catalogue, visit, context, error);
}

static bool check_value_edit(const MfsModel *model, MfsEntryEdit entry_edit, GError **error)
{
    const MfsTf2Value *value = entry_edit.entry->origin;
    const char *name = entry_edit.entry->name;
    if (mfs_tf2_store_is_graph(value))
        return mfs_refuse(error, "%s ties the tensors to the model; edit the tensors instead",
                          name);
    if (value->counterpart && value->is_pairing_unclear)
        return mfs_refuse(error,
                          "Keras 3 stored %s twice, and its copy cannot be told from that of "
                          "another weight with the same name and values; export the model again "
                          "with distinct layer names",
                          name);
    if (value->counterpart && entry_edit.removed && model->layout == MFS_LAYOUT_STORED)
        return mfs_refuse(error, "%s is one of Keras 3's two copies; remove it in layout=names",
                          name);
    if (!value->object && (entry_edit.name || entry_edit.removed))
        return mfs_refuse(error,
                          "the object graph does not say what %s belongs to, as when a registered "
                          "saver wrote it; change it in TensorFlow",
                          name);
    return !entry_edit.values || mfs_bundle_check_overwrite(value->stored, error);
}

bool mfs_tf2_store_check_edit(const MfsModel *model, MfsEntryEdit entry_edit, GError **error)
{
    const MfsTf2Store *store = model->state;
    if (entry_edit.entry->added)
        return mfs_refuse(error,
                          "no object of a %s would load a new tensor; add the variable in "
                          "TensorFlow, and copy the values onto it",
                          model->backend->kind);
    if (store->why_only_values && (entry_edit.name || entry_edit.removed))
        return mfs_refuse(error, "%s", store->why_only_values);
    if (entry_edit.name && model->layout == MFS_LAYOUT_STORED)
        return mfs_refuse(error, "in a %s a key is not a name; rename in layout=names",
                          model->backend->kind);
    return entry_edit.entry->kind != MFS_ENTRY_TENSOR || check_value_edit(model, entry_edit, error);
}

/* A slot that goes with its variable leaves the optimizer whole. */
static const void *optimizer_of(const void *removed_objects, const MfsEntry *entry)
{
    if (entry->kind != MFS_ENTRY_TENSOR)
        return NULL;
    const MfsTf2Object *object = ((const MfsTf2Value *)entry->origin)->object;
    bool goes_with_variable =
        object->slot_of && g_hash_table_contains((GHashTable *)removed_objects, object->slot_of);
    return goes_with_variable ? NULL : object->optimizer;
}

bool mfs_tf2_store_check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    g_autoptr(GHashTable) removed_objects = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        if (edit->removed && edit->entry->kind == MFS_ENTRY_TENSOR)
            g_hash_table_add(removed_objects, ((const MfsTf2Value *)edit->entry->origin)->object);
    }
    return mfs_check_whole_optimizers(model->catalogue, edits, optimizer_of, removed_objects,
                                      error);
}

static bool is_removed(const MfsTf2Changes *changes, const MfsTf2Object *object)
{
    return object && mfs_tf2_change_of(changes, object)->removed;
}

/* `gone` is the set of values that are removed. */
static bool check_removals(const MfsTf2Changes *changes, GHashTable *gone, GError **error)
{
    const MfsTf2Objects *objects = changes->objects;
    for (size_t i = 0; i < objects->value_count; i++) {
        const MfsTf2Value *value = &objects->values[i];
        const MfsTf2Object *object = value->object;
        if (!object || g_hash_table_contains(gone, value))
            continue;
        const char *name = *object->name ? object->name : value->stored->key;
        if (is_removed(changes, object))
            return mfs_refuse(error,
                              "%s is restored together with what was removed beside it; "
                              "remove it too",
                              name);
        if (is_removed(changes, object->slot_of))
            return mfs_refuse(error, "the slot %s would outlive its variable; remove it too", name);
    }
    return true;
}

static void remove_value(const MfsTf2Value *value, MfsTf2Changes *changes, MfsBundleEdit *edit,
                         GHashTable *gone)
{
    mfs_bundle_edit_remove(edit, value->stored);
    mfs_tf2_change_of(changes, value->object)->removed = true;
    g_hash_table_add(gone, (void *)value);
}

bool mfs_tf2_store_change_values(const MfsTf2Store *store, const GPtrArray *entry_edits,
                                 MfsTf2Changes *changes, MfsBundleEdit *edit, GError **error)
{
    g_autoptr(GHashTable) gone = g_hash_table_new(NULL, NULL);
    g_autofree const MfsData **written = g_new0(const MfsData *, store->objects->value_count);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *entry_edit = entry_edits->pdata[i];
        if (entry_edit->entry->kind != MFS_ENTRY_TENSOR)
            continue;
        const MfsTf2Value *value = entry_edit->entry->origin;
        if (!entry_edit->removed) {
            written[value->stored->position] = entry_edit->values;
            continue;
        }
        remove_value(value, changes, edit, gone);
        if (value->counterpart)
            remove_value(value->counterpart, changes, edit, gone);
    }
    for (size_t i = 0; i < store->objects->value_count; i++) {
        const MfsTf2Value *value = &store->objects->values[i];
        const MfsData *values = written[i];
        if (!values && value->counterpart)
            values = written[value->counterpart->stored->position];
        if (values)
            mfs_bundle_edit_overwrite(edit, value->stored, values);
    }
    return g_hash_table_size(gone) == 0 || check_removals(changes, gone, error);
}

static void rename_keys(const MfsTf2Changes *changes, MfsBundleEdit *edit)
{
    for (size_t i = 0; i < changes->objects->value_count; i++) {
        const MfsTf2Value *value = &changes->objects->values[i];
        const char *path = value->object ? mfs_tf2_change_of(changes, value->object)->path : NULL;
        const char *rest = path ? g_strrstr(value->stored->key, MFS_KEY_ATTRIBUTES) : NULL;
        if (!rest)
            continue;
        g_autofree char *key = g_strconcat(path, rest, NULL);
        mfs_bundle_edit_rename(edit, value->stored, key, strlen(key));
    }
}

bool mfs_tf2_store_stage(const MfsTf2Store *store, const MfsTf2Changes *changes,
                         MfsBundleEdit *edit, MfsCommit *commit, GError **error)
{
    const MfsBundleEntry *entry = mfs_bundle_object_graph(store->bundle);
    if (entry) {
        g_autoptr(GBytes) old = mfs_bundle_load_string(entry, error);
        g_autoptr(GBytes) new = old ? mfs_tf2_changes_rewrite_trackable(changes, old, error) : NULL;
        if (!new)
            return false;
        if (!g_bytes_equal(old, new))
            mfs_bundle_edit_set_string(edit, entry, new);
    }
    rename_keys(changes, edit);
    return mfs_bundle_edit_stage(edit, commit, error);
}
