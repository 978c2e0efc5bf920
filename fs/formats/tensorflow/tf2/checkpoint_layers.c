/*
 * layout=layers in a checkpoint, which knows a Keras layer only by its position. A weight goes by
 * its variable's name, which Keras begins with the layer's, in a folder for each enclosing model.
 */
#include "checkpoint.h"

#include "routes.h"

#include "modelfs/base/limits.h"
#include "modelfs/model/name.h"

#include <string.h>

/* Keras 3's lists of layers, and the functional model that a Sequential keeps within it. */
static bool is_keras_3_internal(const char *edge)
{
    static const char *const names[] = {"_operations", "_layers", "_functional", NULL};
    return g_strv_contains(names, edge);
}

static bool is_position_in_model(const char *edge, const char *edge_before)
{
    return g_str_has_prefix(edge, "layer-") || g_str_has_prefix(edge, "layer_with_weights-") ||
           (g_ascii_isdigit(*edge) && is_keras_3_internal(edge_before));
}

/* False if no model holds the variable, or its route is too long to be shown. */
static bool name_weight(const MfsTf2Objects *objects, const MfsTf2Routes *routes,
                        const MfsTf2Object *variable, GString *name)
{
    const char *edges[MFS_MAX_COMPONENTS / 2 + 1]; /* from the variable up to the root */
    size_t count = 0;
    size_t bytes = 0;
    for (const MfsTf2Object *object = variable; object != objects->all; count++) {
        MfsTf2Route route = routes->by_id[mfs_tf2_object_id(objects, object)];
        bytes += route.from ? strnlen(route.edge, MFS_TF2_MAX_ROUTE_BYTES + 1) : 0;
        if (!route.from || count + 1 == G_N_ELEMENTS(edges) || bytes > MFS_TF2_MAX_ROUTE_BYTES)
            return false;
        edges[count] = route.edge;
        object = route.from;
    }
    edges[count] = "";
    size_t layer = 0;
    while (layer < count && !is_position_in_model(edges[layer], edges[layer + 1]))
        layer++;
    if (layer == count)
        return false;
    /* The position stands in for a layer whose name the variable does not give. */
    size_t end = strchr(variable->name, '/') ? layer + 1 : layer;
    g_string_truncate(name, 0);
    for (size_t i = count; i-- > end;)
        if (!is_keras_3_internal(edges[i]))
            mfs_name_append(name, edges[i], strlen(edges[i]));
    mfs_name_append_key(name, variable->name, strlen(variable->name), '/');
    return true;
}

GHashTable *mfs_tf2_checkpoint_layer_paths(const MfsTf2Objects *objects)
{
    GHashTable *paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_auto(MfsTf2Routes) routes = mfs_tf2_routes_find(objects);
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t id = 0; id < objects->count; id++) {
        const MfsTf2Object *object = &objects->all[id];
        if (object->value && *object->name && !object->is_metric &&
            name_weight(objects, &routes, object, name))
            g_hash_table_insert(paths, object->value, g_strdup(name->str));
    }
    return paths;
}
