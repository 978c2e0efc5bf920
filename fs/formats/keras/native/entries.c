/* Turns the objects into the entries of any layout. */
#include "objects.h"

#include "../../hdf5/plain.h"
#include "../layer_edit.h"
#include "modelfs/model/name.h"

#include <string.h>

static MfsRole role_of(const MfsKerasLink *link)
{
    return link->position == MFS_KERAS_AT_EXTRA ? MFS_ROLE_OTHER : link->object->role;
}

/* The usual name of a variable "vars/N", or NULL. */
static const char *usual_name(const MfsKerasObjects *objects, const MfsKerasLink *link)
{
    const MfsKerasObject *object = link->object;
    int64_t number = mfs_keras_variable_number(link->node);
    if (number < 0 || !object->weights || !object->class_name || object->is_incomplete ||
        number >= MFS_KERAS_MAX_WEIGHTS || object->weights->tensors[number] != &link->node->tensor)
        return NULL;
    MfsKerasWeights weights = *object->weights;
    weights.class_name = object->class_name;
    weights.config = object->config;
    weights.is_keras3 = objects->is_keras3;
    const char *names[MFS_KERAS_MAX_WEIGHTS];
    return mfs_keras_builtin_names(&weights, names) ? names[number] : NULL;
}

static bool add_tensor(MfsKerasObjects *objects, MfsKerasLink *link, const MfsEntry *within,
                       const char *path, const char *usual, GError **error)
{
    const MfsHdf5Node *node = link->node;
    g_autoptr(GString) name = g_string_new(within ? within->name : "");
    mfs_name_append_key(name, path, strlen(path), '/');
    MfsEntry tensor = {
        .kind = MFS_ENTRY_TENSOR,
        .role = usual && mfs_keras_builtin_is_copy(usual) ? MFS_ROLE_OTHER : role_of(link),
        .name = name->str,
        .key = mfs_hdf5_key(objects->catalogue, node),
        .tensor = node->tensor,
        .within = within,
        .same_as = node->same_as ? mfs_keras_link_beside(link, node->same_as)->entry : NULL,
        .origin = link,
    };
    link->entry = mfs_catalogue_add(objects->catalogue, &tensor, error);
    return link->entry != NULL;
}

/* layout=names, which is also layout=layers */

static bool has_no_folder(const MfsKerasObjects *objects, const MfsKerasObject *object)
{
    bool is_unscoped = object->part && object->part->is_unscoped && !objects->is_keras3 &&
                       (object->class_name || object->config);
    return (mfs_keras_object_is_layer_list(object) && !object->is_shown_as_stored) || is_unscoped;
}

/* The layers of a model can be renamed even without weights; a layer's helpers are not shown. */
static bool is_shown(const MfsKerasObject *object)
{
    if (object->weights || object->is_incomplete)
        return true;
    if (object->layer)
        return object->layer->parent && object->layer->parent->layers;
    return object->vars && object->parent && object->role == MFS_ROLE_WEIGHT &&
           (!object->parent->parent || mfs_keras_object_is_layer_list(object->parent));
}

static bool add_folder(MfsKerasObjects *objects, MfsKerasObject *object, const MfsEntry *within,
                       GError **error)
{
    MfsKerasLink *origin = mfs_catalogue_alloc(objects->catalogue, sizeof *origin);
    if (object->vars)
        *origin = *object->vars;
    origin->object = object;

    const char *own = object->name ? object->name : object->attribute;
    g_autoptr(GString) name = g_string_new(within ? within->name : "");
    mfs_name_append_key(name, own, strlen(own), '/');
    bool is_ambiguous = object->layer && object->layer->is_ambiguous;
    bool is_inseparable = is_ambiguous && mfs_keras_layer_is_inseparable(object->layer);
    MfsEntry folder = {
        .kind = MFS_ENTRY_FOLDER,
        .role = object->role,
        .name = name->str,
        .within = within,
        .duplicate_harm = is_ambiguous ? mfs_keras_duplicate_harm(is_inseparable) : NULL,
        .is_inseparable = is_inseparable,
        .origin = origin,
    };
    object->folder = mfs_catalogue_add(objects->catalogue, &folder, error);
    if (object->layer)
        object->layer->folder = object->folder;
    return object->folder != NULL;
}

/* Finds or adds the folder that holds what is in `object`. The root's is NULL. */
static bool reach_folder(MfsKerasObjects *objects, MfsKerasObject *object, const MfsEntry **folder,
                         GError **error)
{
    while (object->parent && has_no_folder(objects, object))
        object = object->parent;
    *folder = object->folder;
    if (!object->parent || object->folder)
        return true;
    /* A list gets no folder for the sake of members that have names of their own. */
    MfsKerasObject *owner = object->parent;
    while (object->name && owner->parent && !owner->vars && !owner->layer)
        owner = owner->parent;
    const MfsEntry *within;
    if (!reach_folder(objects, owner, &within, error) ||
        !add_folder(objects, object, within, error))
        return false;
    *folder = object->folder;
    return true;
}

static bool add_folders(MfsKerasObjects *objects, MfsKerasObject *object, GError **error)
{
    const MfsEntry *folder;
    if (is_shown(object) && !reach_folder(objects, object, &folder, error))
        return false;
    for (GList *item = object->children.head; item; item = item->next)
        if (!add_folders(objects, item->data, error))
            return false;
    return true;
}

/* What follows "vars/" in a variable's path: custom layers may use keys with slashes. */
static const char *stored_key(const MfsKerasLink *link)
{
    if (link->position != MFS_KERAS_AT_VARIABLE)
        return link->node->leaf;
    const MfsKerasLink *vars = link;
    while (vars->position != MFS_KERAS_AT_VARS)
        vars = mfs_keras_link_beside(vars, vars->node->parent);
    return link->node->path + strlen(vars->node->path) + 1;
}

static bool add_named(MfsKerasObjects *objects, GError **error)
{
    if (!add_folders(objects, objects->root, error))
        return false;
    for (size_t i = 0; i < objects->link_count; i++) {
        MfsKerasLink *link = &objects->links[i];
        if (!mfs_keras_link_is_tensor(link))
            continue;
        const char *usual = usual_name(objects, link);
        const MfsEntry *within;
        if (!reach_folder(objects, link->object, &within, error) ||
            !add_tensor(objects, link, within, usual ? usual : stored_key(link), usual, error))
            return false;
    }
    return true;
}

/* layout=stored */

/* Shards have groups in common: `groups` holds the entry of each by its path. */
static bool add_group(MfsKerasObjects *objects, MfsKerasLink *link, const MfsEntry *within,
                      GHashTable *groups, GError **error)
{
    const MfsHdf5Node *node = link->node;
    link->entry = g_hash_table_lookup(groups, node->path);
    if (link->entry)
        return true;
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_name_append_key(name, node->path, strlen(node->path), '/');
    MfsEntry folder = {
        .kind = MFS_ENTRY_FOLDER,
        .role = role_of(link),
        .name = name->str,
        .key = mfs_hdf5_key(objects->catalogue, node),
        .within = within,
        .origin = link,
    };
    link->entry = mfs_catalogue_add(objects->catalogue, &folder, error);
    g_hash_table_insert(groups, (gpointer)node->path, (gpointer)link->entry);
    if (link->position == MFS_KERAS_AT_OBJECT)
        link->object->folder = link->entry;
    return link->entry != NULL;
}

static bool add_stored(MfsKerasObjects *objects, GError **error)
{
    g_autoptr(GHashTable) groups = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < objects->link_count; i++) {
        MfsKerasLink *link = &objects->links[i];
        const MfsHdf5Node *node = link->node;
        if (!node->parent)
            continue;
        const MfsEntry *within = mfs_keras_link_beside(link, node->parent)->entry;
        if (node->kind == MFS_HDF5_GROUP && !add_group(objects, link, within, groups, error))
            return false;
        if (mfs_keras_link_is_tensor(link) &&
            !add_tensor(objects, link, within, node->leaf, usual_name(objects, link), error))
            return false;
    }
    return true;
}

bool mfs_keras_add_entries(MfsKerasObjects *objects, MfsLayout layout, GError **error)
{
    return layout != MFS_LAYOUT_STORED ? add_named(objects, error) : add_stored(objects, error);
}
