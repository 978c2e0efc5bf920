#include "objects.h"

#include "modelfs/base/limits.h"

#include <string.h>

static guint hash_object(gconstpointer key)
{
    const MfsKerasObject *object = key;
    return g_direct_hash(object->parent) * 31 + g_str_hash(object->attribute);
}

static gboolean is_same_object(gconstpointer first, gconstpointer second)
{
    const MfsKerasObject *a = first;
    const MfsKerasObject *b = second;
    return a->parent == b->parent && g_str_equal(a->attribute, b->attribute);
}

MfsKerasObject *mfs_keras_objects_add_unstored(MfsKerasObjects *objects, MfsKerasObject *parent)
{
    MfsKerasObject *object = mfs_catalogue_alloc(objects->catalogue, sizeof *object);
    *object = (MfsKerasObject){.parent = parent, .attribute = "", .among_siblings.data = object};
    if (parent) {
        object->depth = parent->depth + 1;
        g_queue_push_tail_link(&parent->children, &object->among_siblings);
    }
    return object;
}

MfsKerasObject *mfs_keras_objects_child(const MfsKerasObjects *objects,
                                        const MfsKerasObject *parent, const char *attribute)
{
    MfsKerasObject wanted = {.parent = (MfsKerasObject *)parent, .attribute = attribute};
    return g_hash_table_lookup(objects->index, &wanted);
}

MfsKerasObject *mfs_keras_objects_reach(MfsKerasObjects *objects, MfsKerasObject *start,
                                        const char *path, GError **error)
{
    g_autofree char *components = g_strdup(path);
    char *rest = NULL;
    MfsKerasObject *object = start;
    for (char *at = strtok_r(components, "/\\", &rest); at; at = strtok_r(NULL, "/\\", &rest)) {
        if (object->depth >= MFS_MAX_COMPONENTS) {
            g_set_error(error, MFS_ERROR, MFS_ERROR_LIMIT,
                        "a path has more components than the limit of %d", MFS_MAX_COMPONENTS);
            return NULL;
        }
        MfsKerasObject *child = mfs_keras_objects_child(objects, object, at);
        if (!child) {
            child = mfs_keras_objects_add_unstored(objects, object);
            child->attribute = mfs_catalogue_printf(objects->catalogue, "%s", at);
            g_hash_table_add(objects->index, child);
        }
        object = child;
    }
    return object;
}

bool mfs_keras_object_is_layer_list(const MfsKerasObject *object)
{
    return !object->vars && (g_str_equal(object->attribute, "layers") ||
                             g_str_equal(object->attribute, "_layer_checkpoint_dependencies"));
}

bool mfs_keras_object_is_listed(const MfsKerasObject *object)
{
    return object->parent && object->parent->parent && !object->parent->vars;
}

MfsKerasLink *mfs_keras_link_beside(const MfsKerasLink *link, const MfsHdf5Node *node)
{
    return (MfsKerasLink *)link - link->node->index + node->index;
}

bool mfs_keras_link_is_tensor(const MfsKerasLink *link)
{
    return link->node->kind == MFS_HDF5_DATASET || link->node->kind == MFS_HDF5_EXTERNAL_LINK;
}

int64_t mfs_keras_variable_number(const MfsHdf5Node *node)
{
    guint64 number;
    bool is_number = node->parent && g_str_equal(node->parent->leaf, "vars") &&
                     (node->leaf[0] != '0' || !node->leaf[1]) &&
                     g_ascii_string_to_unsigned(node->leaf, 10, 0, INT32_MAX, &number, NULL);
    return is_number ? (int64_t)number : -1;
}

static void note_vars(MfsKerasObjects *objects, const MfsHdf5 *hdf5, const MfsKerasLink *link)
{
    MfsKerasObject *object = link->object;
    const MfsHdf5Text *name = mfs_hdf5_text(hdf5, link->node, "name");
    if (name && !name->is_list && *name->items[0] && !object->stored_name) {
        object->stored_name = name->items[0];
        object->vars = link;
        objects->has_names = true;
    } else if (!object->vars) {
        object->vars = link;
    }
}

static void note_tensor(MfsKerasObjects *objects, const MfsKerasLink *link)
{
    MfsKerasObject *object = link->object;
    for (MfsKerasObject *above = object; above && !above->holds_tensors; above = above->parent)
        above->holds_tensors = true;
    int64_t number = mfs_keras_variable_number(link->node);
    if (link->position != MFS_KERAS_AT_VARIABLE || number < 0)
        return;
    if (!object->weights)
        object->weights = mfs_catalogue_alloc(objects->catalogue, sizeof *object->weights);
    object->weights->count++;
    if (number < MFS_KERAS_MAX_WEIGHTS)
        object->weights->tensors[number] = &link->node->tensor;
}

static bool classify_link(MfsKerasObjects *objects, const MfsHdf5 *hdf5, MfsKerasLink *link,
                          GError **error)
{
    const MfsHdf5Node *node = link->node;
    const MfsKerasLink *above = mfs_keras_link_beside(link, node->parent);
    link->object = above->object;
    if (above->position != MFS_KERAS_AT_OBJECT) {
        link->position = MFS_KERAS_AT_VARIABLE;
    } else if (node->kind != MFS_HDF5_GROUP) {
        link->position = MFS_KERAS_AT_EXTRA;
    } else if (g_str_equal(node->leaf, "vars")) {
        link->position = MFS_KERAS_AT_VARS;
        note_vars(objects, hdf5, link);
    } else {
        objects->has_backslashes |= strchr(node->leaf, '\\') != NULL;
        link->object = mfs_keras_objects_reach(objects, above->object, node->leaf, error);
    }
    if (mfs_keras_link_is_tensor(link))
        note_tensor(objects, link);
    return link->object != NULL;
}

static bool add_store(MfsKerasObjects *objects, MfsHdf5 *hdf5, size_t store, GError **error)
{
    if (!mfs_hdf5_load_texts(hdf5, error))
        return false;
    for (size_t i = 0; i < mfs_hdf5_count(hdf5); i++) {
        MfsKerasLink *link = &objects->links[objects->link_count++];
        *link = (MfsKerasLink){objects->root, MFS_KERAS_AT_OBJECT, mfs_hdf5_node(hdf5, i), store};
        if (i > 0 && !classify_link(objects, hdf5, link, error))
            return false;
    }
    return true;
}

MfsKerasObjects *mfs_keras_objects_new(const GPtrArray *stores, MfsCatalogue *catalogue,
                                       GError **error)
{
    size_t count = 0;
    for (guint i = 0; i < stores->len; i++)
        count += mfs_hdf5_count(stores->pdata[i]);

    g_autoptr(MfsKerasObjects) objects = g_new0(MfsKerasObjects, 1);
    objects->catalogue = catalogue;
    objects->index = g_hash_table_new(hash_object, is_same_object);
    objects->root = mfs_keras_objects_add_unstored(objects, NULL);
    objects->links = mfs_catalogue_alloc(catalogue, count * sizeof *objects->links);
    for (guint i = 0; i < stores->len; i++)
        if (!add_store(objects, stores->pdata[i], i, error))
            return NULL;
    return g_steal_pointer(&objects);
}

void mfs_keras_objects_free(MfsKerasObjects *objects)
{
    g_hash_table_unref(objects->index);
    g_free(objects);
}
