#include "layer_tree.h"

#include "routes.h"

#include "modelfs/model/name.h"

#include <string.h>

/* NULL for the top of the tree: the model itself, or no layer at all. */
static const MfsEntry *folder_of(const MfsSavedLayer *layer)
{
    return layer ? layer->folder : NULL;
}

static const char *edited_path(const MfsSavedLayer *layer, const MfsEdits *edits)
{
    return folder_of(layer) ? mfs_edits_name(edits, layer->folder) : "";
}

static void place_in(const MfsSavedLayer *layer, const char *leaf, MfsEntry *entry, GString *name)
{
    entry->within = folder_of(layer);
    g_string_assign(name, entry->within ? entry->within->name : "");
    mfs_name_append_key(name, leaf, strlen(leaf), '/');
    entry->name = name->str;
}

static bool add_folder(MfsSavedLayers *layers, MfsSavedLayer *layer, GError **error)
{
    if (layer == layers->root)
        return true;
    GPtrArray *sharers = mfs_arena_own(layers->catalogue->arena, g_ptr_array_new(),
                                       (GDestroyNotify)g_ptr_array_unref);
    g_ptr_array_add(sharers, layer);
    g_autoptr(GString) name = g_string_new(NULL);
    MfsEntry folder = {.kind = MFS_ENTRY_FOLDER, .origin = sharers};
    place_in(layer->holder, layer->name, &folder, name);
    if (name->len > MFS_TF2_MAX_ROUTE_BYTES)
        return mfs_fail(error, MFS_ERROR_LIMIT,
                        "a layer's path is past the limit of %d bytes in "
                        "layout=layers; use the default layout",
                        MFS_TF2_MAX_ROUTE_BYTES);
    layer->folder = mfs_catalogue_add(layers->catalogue, &folder, error);
    return layer->folder;
}

bool mfs_saved_layer_tree_add_folders(MfsSavedLayers *layers, GError **error)
{
    const MfsTf2Objects *objects = layers->objects;
    g_auto(MfsTf2Routes) routes = mfs_tf2_routes_find(objects);
    layers->owners = g_new0(const MfsSavedLayer *, objects->count);
    for (guint i = 0; i < routes.order->len; i++) {
        size_t id = mfs_tf2_object_id(objects, routes.order->pdata[i]);
        const MfsTf2Object *from = routes.by_id[id].from;
        layers->owners[id] = from ? layers->owners[mfs_tf2_object_id(objects, from)] : NULL;
        MfsSavedLayer *layer = g_hash_table_lookup(layers->by_object, routes.order->pdata[i]);
        if (!layer || !*layer->name)
            continue;
        layer->holder = layers->owners[id];
        layers->owners[id] = layer;
        if (!add_folder(layers, layer, error))
            return false;
    }
    for (guint i = 0; i < layers->all->len; i++) {
        MfsSavedLayer *input = layers->all->pdata[i];
        if (!input->object && !add_folder(layers, input, error))
            return false;
    }
    return true;
}

static const MfsSavedLayer *owner_of(const MfsSavedLayers *layers, const MfsTf2Value *value)
{
    return layers->owners[mfs_tf2_object_id(layers->objects, value->object)];
}

bool mfs_saved_layer_tree_holds(const MfsSavedLayers *layers, const MfsTf2Value *value)
{
    return layers && layers->owners && mfs_tf2_value_is_variable(value) && *value->object->name &&
           !value->object->is_metric && owner_of(layers, value);
}

/* Where the layer's name is last a scope within the first `size` bytes of `name`; or else -1. */
static gssize find_scope(const char *name, size_t size, const MfsSavedLayer *layer)
{
    size_t length = strlen(layer->name);
    for (gssize at = (gssize)size - (gssize)length - 1; at >= 0; at--)
        if ((at == 0 || name[at - 1] == '/') && name[(size_t)at + length] == '/' &&
            strncmp(name + at, layer->name, length) == 0)
            return at;
    return -1;
}

/* What follows the layer's name in a variable's; the last component, if that name is not in it. */
static const char *weight_name(const char *variable, const MfsSavedLayer *layer)
{
    gssize at = find_scope(variable, strlen(variable), layer);
    return at < 0 ? mfs_name_leaf(variable) : variable + at + strlen(layer->name) + 1;
}

void mfs_saved_layer_tree_place(const MfsSavedLayers *layers, const MfsTf2Value *value,
                                MfsEntry *entry, GString *name)
{
    const MfsSavedLayer *owner = owner_of(layers, value);
    place_in(owner, weight_name(value->object->name, owner), entry, name);
}

static void add_collision(MfsCatalogue *catalogue, GHashTable *findings, const MfsEntry *first,
                          const MfsEntry *other)
{
    MfsFinding *finding = g_hash_table_lookup(findings, first);
    if (!finding) {
        finding = mfs_catalogue_add_finding(catalogue, MFS_FINDING_LAYER, first->name,
                                            "the variables of these layers have the same names, "
                                            "so " MFS_SAVED_DUPLICATE_HARM);
        g_ptr_array_add(finding->entries, (void *)first);
        g_hash_table_insert(findings, (void *)first, finding);
    }
    g_ptr_array_add(finding->entries, (void *)other);
}

void mfs_saved_layer_tree_find_collisions(const MfsSavedLayers *layers)
{
    g_autoptr(GHashTable) folder_by_variable = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) findings = g_hash_table_new(NULL, NULL);
    const GPtrArray *entries = layers->catalogue->entries;
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        if (entry->kind != MFS_ENTRY_TENSOR || !entry->within || !entry->duplicate_harm)
            continue;
        const MfsEntry *first = g_hash_table_lookup(folder_by_variable, entry->variable_name);
        if (!first)
            g_hash_table_insert(folder_by_variable, (char *)entry->variable_name,
                                (void *)entry->within);
        else if (first != entry->within)
            add_collision(layers->catalogue, findings, first, entry->within);
    }
}

/* Only an unchanged name is unescaped. A new name with escapes is left for the checks to refuse. */
static char *name_for_path(const char *path, const char *old_name)
{
    g_autofree char *text = path ? mfs_name_to_text(path) : NULL;
    return g_strdup(g_strcmp0(text, old_name) == 0 ? old_name : path);
}

char *mfs_saved_layer_tree_layer_name(const MfsSavedLayer *layer, const MfsEdits *edits)
{
    if (!layer->folder)
        return g_strdup(layer->name);
    const char *path = mfs_name_below(edited_path(layer, edits), edited_path(layer->holder, edits));
    return name_for_path(path, layer->name);
}

/* Keras names a variable after some or all of the layers around it: "outer/block/dense/kernel". */
static void rename_scopes(GString *scopes, const MfsSavedLayer *innermost, const MfsEdits *edits)
{
    size_t size = scopes->len;
    for (const MfsSavedLayer *layer = innermost; layer; layer = layer->holder) {
        gssize at = find_scope(scopes->str, size, layer);
        g_autofree char *name = at >= 0 ? mfs_saved_layer_tree_layer_name(layer, edits) : NULL;
        if (!name)
            continue;
        g_string_insert(g_string_erase(scopes, at, (gssize)strlen(layer->name)), at, name);
        size = (size_t)at;
    }
}

char *mfs_saved_layer_tree_variable_name(const MfsSavedLayers *layers, const MfsTf2Value *value,
                                         const MfsEdits *edits)
{
    const MfsSavedLayer *owner = owner_of(layers, value);
    const char *old = value->object->name;
    const char *old_weight = weight_name(old, owner);
    const char *path =
        mfs_name_below(mfs_edits_name(edits, value->entry), edited_path(owner, edits));
    g_autofree char *weight = name_for_path(path, old_weight);
    g_autofree char *layer_name = mfs_saved_layer_tree_layer_name(owner, edits);
    if (!weight || !layer_name)
        return NULL;
    GString *name = g_string_new_len(old, old_weight - old);
    /* Normalization calls a variable just "mean". A scope lets a rename part two such variables. */
    if (find_scope(name->str, name->len, owner) < 0 &&
        (!g_str_equal(layer_name, owner->name) || strchr(weight, '/')))
        g_string_append_printf(name, "%s/", owner->name);
    rename_scopes(name, owner, edits);
    return g_string_free(g_string_append(name, weight), false);
}
