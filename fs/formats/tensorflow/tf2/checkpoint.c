#include "checkpoint.h"

#include "tf2.h"

#include "modelfs/model/name.h"

#include <string.h>

char *mfs_tf2_checkpoint_attribute(const char *component)
{
    if (mfs_name_component_has(component, '/') || mfs_name_component_has(component, '\0'))
        return NULL;
    g_autoptr(GString) key = mfs_name_to_key(component, '/');
    g_autoptr(GString) attribute = g_string_new(NULL);
    for (const char *at = key->str; *at; at++) {
        bool is_escape = *at == '.';
        at += is_escape;
        if (is_escape && *at != '.' && *at != 'S')
            return NULL;
        g_string_append_c(attribute, is_escape && *at == 'S' ? '/' : *at);
    }
    return g_string_free(g_steal_pointer(&attribute), false);
}

static size_t count_slashes(const char *start, const char *end)
{
    size_t count = 0;
    for (; start < end; start++)
        count += *start == '/';
    return count;
}

size_t mfs_tf2_checkpoint_slot_depth(const MfsTf2Value *value)
{
    const char *slot = strstr(value->stored->key, MFS_KEY_SLOT);
    const char *end = slot ? g_strrstr(slot, MFS_KEY_ATTRIBUTES) : NULL;
    return end && mfs_tf2_value_is_variable(value) ? count_slashes(slot + 1, end) : 0;
}

const MfsTf2CheckpointStep *mfs_tf2_checkpoint_step(const MfsModel *model, const MfsEntry *entry)
{
    const MfsTf2Checkpoint *checkpoint = model->state;
    if (entry->kind == MFS_ENTRY_FOLDER)
        return entry->origin;
    const MfsTf2CheckpointStep *step =
        &checkpoint->steps[((const MfsTf2Value *)entry->origin)->stored->position];
    return step->edge ? step : NULL;
}

static MfsTf2CheckpointStep step_to(const MfsTf2Object *parent, const char *component)
{
    g_autofree char *attribute = mfs_tf2_checkpoint_attribute(component);
    return (MfsTf2CheckpointStep){parent,
                                  attribute ? mfs_tf2_object_edge(parent, attribute) : NULL};
}

typedef struct {
    MfsModel *model;
    GHashTable *objects; /* by the name of a scope; NULL where no edge leads on */
} Listing;

static bool add_folder(Listing *listing, const char *name, MfsTf2CheckpointStep step,
                       GError **error)
{
    MfsTf2CheckpointStep *origin = mfs_catalogue_alloc(listing->model->catalogue, sizeof *origin);
    *origin = step;
    MfsEntry folder = {.kind = MFS_ENTRY_FOLDER, .name = name, .origin = origin};
    return mfs_catalogue_add(listing->model->catalogue, &folder, error);
}

/* Finds the object of the scope that `name` is in, and makes a folder of each on the way. */
static bool enter_scope(Listing *listing, const char *name, const MfsTf2Object **object,
                        GError **error)
{
    const char *slash = strrchr(name, '/');
    *object = ((const MfsTf2Store *)listing->model->state)->objects->all;
    if (!slash)
        return true;
    g_autofree char *scope = g_strndup(name, (gsize)(slash - name));
    if (g_hash_table_lookup_extended(listing->objects, scope, NULL, (void **)object))
        return true;
    if (!enter_scope(listing, scope, object, error))
        return false;
    MfsTf2CheckpointStep step = step_to(*object, mfs_name_leaf(scope));
    *object = step.edge ? step.edge->to : NULL;
    g_hash_table_insert(listing->objects, g_strdup(scope), (void *)*object);
    return !*object || (*object)->is_variable || add_folder(listing, scope, step, error);
}

static bool add_value(Listing *listing, const MfsTf2Value *value, GString *name, GError **error)
{
    MfsTf2Checkpoint *checkpoint = listing->model->state;
    MfsEntry entry = mfs_tf2_store_describe(listing->model, value, name);
    const MfsTf2Object *scope = NULL;
    if (!mfs_catalogue_check_depth(entry.name, error) ||
        !enter_scope(listing, entry.name, &scope, error))
        return false;
    MfsTf2CheckpointStep step = step_to(scope, mfs_name_leaf(entry.name));
    if (step.edge && step.edge->to->value == value)
        checkpoint->steps[value->stored->position] = step;
    return mfs_catalogue_add(listing->model->catalogue, &entry, error);
}

static bool add_values(MfsModel *model, GError **error)
{
    const MfsTf2Objects *objects = ((const MfsTf2Store *)model->state)->objects;
    g_autoptr(GHashTable) scopes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) name = g_string_new(NULL);
    Listing listing = {model, scopes};
    for (size_t i = 0; i < objects->value_count; i++)
        if (!mfs_tf2_store_is_graph(&objects->values[i]) &&
            !add_value(&listing, &objects->values[i], name, error))
            return false;
    return true;
}

static bool add_values_by_layer(MfsModel *model, GHashTable *paths, GError **error)
{
    const MfsTf2Objects *objects = ((const MfsTf2Store *)model->state)->objects;
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t i = 0; i < objects->value_count; i++) {
        const MfsTf2Value *value = &objects->values[i];
        MfsEntry entry = mfs_tf2_store_describe(model, value, name);
        const char *path = g_hash_table_lookup(paths, value);
        entry.name = path ? path : entry.name;
        if (!mfs_tf2_store_is_graph(value) && !mfs_catalogue_add(model->catalogue, &entry, error))
            return false;
    }
    return true;
}

static bool check_components(const char *name, GError **error)
{
    g_auto(GStrv) components = g_strsplit(name, "/", -1);
    for (char **component = components; *component; component++) {
        g_autofree char *attribute = mfs_tf2_checkpoint_attribute(*component);
        if (!attribute || !*attribute || !g_utf8_validate(attribute, -1, NULL))
            return mfs_refuse(error,
                              "TensorFlow would not write '%s' in a key; use UTF-8 text, with '..' "
                              "for a dot and '.S' for a slash",
                              *component);
    }
    return true;
}

static bool check_rename(const MfsModel *model, MfsEntryEdit edit, GError **error)
{
    const MfsEntry *entry = edit.entry;
    if (((const MfsTf2Checkpoint *)model->state)->shows_layers)
        return mfs_refuse(error,
                          "a checkpoint restores its layers by position, and your code names "
                          "them; to change an attribute, rename in layout=names");
    if (!check_components(edit.name, error))
        return false;
    if (entry->kind == MFS_ENTRY_FOLDER || mfs_tf2_checkpoint_step(model, entry))
        return true;
    const MfsTf2Value *value = entry->origin;
    size_t depth = mfs_tf2_checkpoint_slot_depth(value);
    if (depth > 0)
        return count_slashes(edit.name, edit.name + strlen(edit.name)) >= depth ||
               mfs_refuse(error,
                          "the slot %s needs a path of the form VARIABLE/OPTIMIZER/NAME; "
                          "move it to one",
                          entry->name);
    if (mfs_tf2_value_is_variable(value))
        return mfs_refuse(error,
                          "the key of %s does not follow the edges of the object graph; "
                          "restore the checkpoint and save it again",
                          entry->name);
    if (!strchr(edit.name, '/') ||
        !g_str_equal(mfs_name_leaf(edit.name), mfs_name_leaf(entry->name)))
        return mfs_refuse(error, "TensorFlow gives %s its name; rename its folder", entry->name);
    return true;
}

static bool check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                       GError **error)
{
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    return mfs_tf2_store_check_edit(model, edit, error) &&
           (!edit.name || edit.removed || check_rename(model, edit, error));
}

static bool stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit, GError **error)
{
    const MfsTf2Store *store = model->state;
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    g_autoptr(MfsTf2Changes) changes = mfs_tf2_changes_new(store->objects);
    g_autoptr(MfsBundleEdit) edit = mfs_bundle_edit_new(store->bundle);
    return mfs_tf2_store_change_values(store, entry_edits, changes, edit, error) &&
           mfs_tf2_checkpoint_relink(model, edits, changes, error) &&
           mfs_tf2_store_stage(store, changes, edit, commit, error);
}

static void close_checkpoint(void *state)
{
    MfsTf2Checkpoint *checkpoint = state;
    mfs_tf2_store_clear(&checkpoint->store);
    g_free(checkpoint->steps);
    g_free(checkpoint);
}

static const MfsBackend backend = {
    .kind = "TF2 checkpoint",
    .close = close_checkpoint,
    .verify = mfs_tf2_store_verify,
    .check_edit = check_edit,
    .check_all_edits = mfs_tf2_store_check_all_edits,
    .stage = stage,
};

bool mfs_tf2_open_checkpoint(MfsModel *model, MfsBundle *bundle, const char *prefix, GError **error)
{
    MfsTf2Checkpoint *checkpoint = g_new(MfsTf2Checkpoint, 1);
    *checkpoint =
        (MfsTf2Checkpoint){{bundle}, g_new0(MfsTf2CheckpointStep, mfs_bundle_count(bundle))};
    model->state = checkpoint;
    model->backend = &backend;
    g_autofree char *meta = g_strconcat(prefix, ".meta", NULL);
    if (mfs_folder_has(model->folder, meta)) {
        checkpoint->store.why_only_values =
            mfs_catalogue_printf(model->catalogue,
                                 "the graph in %s restores by these keys; if you do not need that "
                                 "file, move it away first",
                                 meta);
        if (!mfs_folder_open(model->folder, meta, error))
            return false;
    }
    if (!mfs_tf2_store_open(&checkpoint->store, model, NULL, error))
        return false;
    if (model->layout == MFS_LAYOUT_STORED)
        return mfs_tf2_store_add_all_stored(&checkpoint->store, model, error);
    g_autoptr(GHashTable) paths = model->layout == MFS_LAYOUT_LAYERS
                                      ? mfs_tf2_checkpoint_layer_paths(checkpoint->store.objects)
                                      : NULL;
    checkpoint->shows_layers = paths && g_hash_table_size(paths) > 0;
    return checkpoint->shows_layers ? add_values_by_layer(model, paths, error)
                                    : add_values(model, error);
}
