#include "routes.h"

typedef struct {
    const MfsTf2Object *from;
    const MfsTf2Edge *edge;
} Step;

static bool lists_weights(const MfsTf2Edge *edge)
{
    static const char *const names[] = {"variables", "trainable_variables",
                                        "non_trainable_variables", NULL};
    return g_strv_contains(names, edge->name);
}

static void take_step(MfsTf2Routes *routes, const MfsTf2Objects *objects, Step step)
{
    MfsTf2Object *to = step.edge->to;
    MfsTf2Route *route = &routes->by_id[mfs_tf2_object_id(objects, to)];
    if (route->from || to == objects->all || to->optimizer)
        return;
    *route = (MfsTf2Route){step.from, step.edge->name};
    g_ptr_array_add(routes->order, to);
}

/* A weight that is no attribute of its layer is in that layer's list, which is the deepest one. */
MfsTf2Routes mfs_tf2_routes_find(const MfsTf2Objects *objects)
{
    MfsTf2Routes routes = {g_new0(MfsTf2Route, objects->count), g_ptr_array_new()};
    g_autoptr(GArray) lists = g_array_new(false, false, sizeof(Step));
    g_ptr_array_add(routes.order, objects->all);
    for (guint next = 0; next < routes.order->len; next++) {
        const MfsTf2Object *object = routes.order->pdata[next];
        for (uint32_t i = 0; i < object->edge_count; i++) {
            Step step = {object, &object->edges[i]};
            if (lists_weights(step.edge))
                g_array_append_val(lists, step);
            else
                take_step(&routes, objects, step);
        }
        while (next + 1 == routes.order->len && lists->len > 0) {
            take_step(&routes, objects, g_array_index(lists, Step, lists->len - 1));
            g_array_set_size(lists, lists->len - 1);
        }
    }
    return routes;
}

void mfs_tf2_routes_clear(MfsTf2Routes *routes)
{
    g_clear_pointer(&routes->by_id, g_free);
    g_clear_pointer(&routes->order, g_ptr_array_unref);
}
