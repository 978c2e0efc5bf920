/*
 * The folders of layers, and the names that moving them gives to the layers.
 *
 * In layout=names, paths are variable names, which Keras makes of name scopes: "dense/kernel" in a
 * functional model however deeply it is nested, "model/block/dense/kernel" in a subclassed one. So
 * a layer's folder is where its name occurs in those of its variables, or else at the top.
 */
#include "layer_tree.h"

#include "modelfs/formats/documents.h"
#include "modelfs/model/name.h"

#include <string.h>

/* Only a model has more variables than this, and its first few are enough to find its folder. */
enum { MAX_VARIABLES_SEEN = 64 };

/* The entries of the layer's variables, those of the layers within it included. */
static GPtrArray *variables_of(const MfsSavedLayer *layer, guint limit)
{
    GPtrArray *entries = g_ptr_array_new();
    const MfsTf2Object *list = mfs_tf2_object_child(layer->object, "variables");
    const MfsTf2Object *holder = list ? list : layer->object;
    for (uint32_t i = 0; holder && i < holder->edge_count && (!list || i < limit); i++) {
        const MfsTf2Value *value = holder->edges[i].to->value;
        if (value && value->entry && value->entry->role == MFS_ROLE_WEIGHT)
            g_ptr_array_add(entries, (void *)value->entry);
    }
    return entries;
}

static size_t count_components(const char *name)
{
    size_t count = *name != '\0';
    for (; *name; name++)
        count += *name == '/';
    return count;
}

static char *own_path(const MfsSavedLayer *layer)
{
    GString *path = g_string_new(NULL);
    mfs_name_append_key(path, layer->name, strlen(layer->name), '/');
    return g_string_free(path, false);
}

static char *find_folder(MfsSavedLayer *layer)
{
    g_autofree char *own = own_path(layer);
    g_autofree char *needle = g_strconcat("/", own, "/", NULL);
    g_autoptr(GPtrArray) variables = variables_of(layer, MAX_VARIABLES_SEEN);
    char *folder = NULL;
    for (guint i = 0; i < variables->len; i++) {
        g_autofree char *name = g_strconcat("/", ((MfsEntry *)variables->pdata[i])->name, NULL);
        const char *found = strstr(name, needle);
        size_t size = found ? (size_t)(found - name) + strlen(own) : SIZE_MAX;
        if (found && (!folder || size < strlen(folder))) {
            g_free(folder);
            folder = g_strndup(name + 1, size);
        }
    }
    if (folder)
        layer->scope_depth = count_components(folder) - count_components(own);
    return folder || !layer->is_member ? folder : g_steal_pointer(&own);
}

static bool add_folder(MfsSavedLayers *layers, MfsSavedLayer *layer, GError **error)
{
    g_autofree char *name = layer == layers->root || !*layer->name ? NULL : find_folder(layer);
    if (!name)
        return true;
    GPtrArray *sharers = g_hash_table_lookup(layers->by_folder, name);
    if (sharers) {
        layer->folder = ((MfsSavedLayer *)sharers->pdata[0])->folder;
    } else {
        sharers = g_ptr_array_new();
        g_hash_table_insert(layers->by_folder, g_strdup(name), sharers);
        MfsEntry folder = {.kind = MFS_ENTRY_FOLDER, .name = name, .origin = sharers};
        layer->folder = mfs_catalogue_add(layers->catalogue, &folder, error);
    }
    g_ptr_array_add(sharers, layer);
    return layer->folder;
}

bool mfs_saved_layers_add_folders(MfsSavedLayers *layers, GError **error)
{
    for (guint i = 0; i < layers->all->len; i++)
        if (!add_folder(layers, layers->all->pdata[i], error))
            return false;
    return true;
}

/* The layer's name once its folder is `path`. Moving from one scope to another is no rename. */
static char *name_at(const MfsSavedLayer *layer, const char *path)
{
    g_autofree char *own = own_path(layer);
    g_autofree char *ending = g_strconcat("/", own, NULL);
    if (g_str_equal(path, own) || (layer->scope_depth > 0 && g_str_has_suffix(path, ending)))
        return g_strdup(layer->name);
    for (size_t i = 0; i < layer->scope_depth && strchr(path, '/'); i++)
        path = strchr(path, '/') + 1;
    return g_strdup(path); /* a name with escapes is left for the checks to refuse */
}

static bool check_new_name(const MfsSavedLayer *layer, const char *name, GError **error)
{
    return g_str_equal(name, layer->name) ||
           mfs_keras_check_layer_name(layer->class_name, name, true, error);
}

/* NULL if the folder has left that of the layer around it. */
static char *edited_name(const MfsSavedLayers *layers, const MfsSavedLayer *layer,
                         const MfsEdits *edits)
{
    const char *path = mfs_edits_get(edits, layer->folder).name;
    if (layers->owners)
        return mfs_saved_layer_tree_layer_name(layer, edits);
    return path ? name_at(layer, path) : g_strdup(layer->name);
}

bool mfs_saved_layers_check_folder(const MfsSavedLayers *layers, const MfsEdits *edits,
                                   const MfsEntry *folder, GError **error)
{
    if (mfs_edits_get(edits, folder).removed)
        return mfs_keras_refuse_layer_removal(folder->name, error);
    const GPtrArray *sharers = folder->origin;
    for (guint i = 0; i < sharers->len; i++) {
        g_autofree char *name = edited_name(layers, sharers->pdata[i], edits);
        if (!name)
            return mfs_refuse(error,
                              "the layer %s cannot leave the layer that holds it; rename it "
                              "within that folder",
                              folder->name);
        if (!check_new_name(sharers->pdata[i], name, error))
            return false;
    }
    return true;
}

void mfs_saved_layers_warn_of_folder(const MfsSavedLayers *layers, const MfsEdits *edits,
                                     const MfsEntry *folder, GPtrArray *warnings)
{
    const GPtrArray *sharers = folder->origin;
    for (guint i = 0; layers->root && i < sharers->len; i++) {
        const MfsSavedLayer *layer = sharers->pdata[i];
        g_autofree char *name = edited_name(layers, layer, edits);
        if (!layer->is_in_config && g_strcmp0(name, layer->name) != 0)
            mfs_keras_warn_named_by_code(layer->name, warnings);
    }
}

/* The folder that the edits move the layer's variables into; NULL unless all end up in one. */
static char *destination_of(const MfsSavedLayer *layer, const MfsEdits *edits)
{
    g_autoptr(GPtrArray) variables = variables_of(layer, G_MAXUINT);
    g_autofree char *folder = NULL;
    for (guint i = 0; !folder && i < variables->len; i++) {
        const MfsEntry *entry = variables->pdata[i];
        const char *below = mfs_name_below(entry->name, layer->folder->name);
        folder = below ? g_strdup(mfs_edits_get(edits, entry).name) : NULL;
        for (size_t depth = folder ? count_components(below) : 0; depth > 0; depth--)
            *(strrchr(folder, '/') ? strrchr(folder, '/') : folder) = '\0';
    }
    for (guint i = 0; folder && i < variables->len; i++)
        if (!*folder || !mfs_name_below(mfs_edits_name(edits, variables->pdata[i]), folder))
            return NULL;
    return g_steal_pointer(&folder);
}

/* A layer that shares its folder is renamed when its variables move to a folder of their own. */
static char *part_from_sharers(const MfsSavedLayer *layer, const MfsEdits *edits, GHashTable *taken)
{
    g_autofree char *folder = destination_of(layer, edits);
    if (!folder || g_hash_table_contains(taken, folder))
        return NULL;
    g_autofree char *name = name_at(layer, folder);
    if (!check_new_name(layer, name, NULL))
        return NULL;
    g_hash_table_add(taken, g_steal_pointer(&folder));
    return g_steal_pointer(&name);
}

static void name_sharers(const MfsSavedLayers *layers, const GPtrArray *sharers,
                         const MfsEdits *edits, GHashTable *taken, GHashTable *names)
{
    guint staying = sharers->len;
    for (guint i = sharers->len; i-- > 0;) {
        MfsSavedLayer *layer = sharers->pdata[i];
        g_autofree char *name = staying > 1 ? part_from_sharers(layer, edits, taken) : NULL;
        if (name)
            staying--;
        else
            name = edited_name(layers, layer, edits);
        if (name && !g_str_equal(name, layer->name))
            g_hash_table_insert(names, layer, g_steal_pointer(&name));
    }
}

GHashTable *mfs_saved_layers_new_names(const MfsSavedLayers *layers, const MfsEdits *edits)
{
    GHashTable *names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) folders = g_ptr_array_new();
    for (guint i = 0; i < layers->all->len; i++) {
        const MfsEntry *folder = ((MfsSavedLayer *)layers->all->pdata[i])->folder;
        if (!folder || ((GPtrArray *)folder->origin)->pdata[0] != layers->all->pdata[i])
            continue;
        g_ptr_array_add(folders, folder->origin);
        g_hash_table_add(taken, g_strdup(mfs_edits_name(edits, folder)));
    }
    for (guint i = 0; i < folders->len; i++)
        name_sharers(layers, folders->pdata[i], edits, taken, names);

    char *model_name = mfs_documents_written_name(layers->catalogue, edits);
    if (model_name)
        g_hash_table_insert(names, layers->root, model_name);
    return names;
}
