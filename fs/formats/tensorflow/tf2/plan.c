#include "plan.h"

#include "nodes.h"
#include "saved_file.h"

#include <string.h>

static void edit_clear(void *edit)
{
    g_clear_pointer(&((MfsObjectFate *)edit)->new_edges, g_array_unref);
    g_bytes_unref(((MfsObjectFate *)edit)->metadata);
}

MfsObjectPlan *mfs_object_plan_new(const MfsObjects *objects)
{
    MfsObjectPlan *plan = g_new(MfsObjectPlan, 1);
    *plan = (MfsObjectPlan){
        .objects = objects,
        .entry_edits = g_array_new(false, true, sizeof(MfsObjectFate)),
        .dropped_edges = g_hash_table_new(NULL, NULL),
        .pool = mfs_pool_new(MFS_POOL_FOR_EDITING),
    };
    g_array_set_clear_func(plan->entry_edits, edit_clear);
    g_array_set_size(plan->entry_edits, (guint)objects->count);
    return plan;
}

void mfs_object_plan_free(MfsObjectPlan *plan)
{
    if (!plan)
        return;
    g_array_unref(plan->entry_edits);
    g_hash_table_unref(plan->dropped_edges);
    mfs_pool_free(plan->pool);
    g_free(plan);
}

MfsObjectFate *mfs_object_plan_edit(const MfsObjectPlan *plan, size_t id)
{
    return &g_array_index(plan->entry_edits, MfsObjectFate, id);
}

MfsObjectFate *mfs_object_plan_edit_of(const MfsObjectPlan *plan, const MfsObject *object)
{
    return mfs_object_plan_edit(plan, mfs_object_id(plan->objects, object));
}

uint32_t mfs_object_plan_add_object(MfsObjectPlan *plan)
{
    return g_array_set_size(plan->entry_edits, plan->entry_edits->len + 1)->len - 1;
}

void mfs_object_plan_add_edge(MfsObjectPlan *plan, uint32_t from, const char *name, uint32_t to)
{
    MfsObjectFate *edit = mfs_object_plan_edit(plan, from);
    if (!edit->new_edges)
        edit->new_edges = g_array_new(false, false, sizeof(MfsNewEdge));
    MfsNewEdge edge = {mfs_pool_printf(plan->pool, "%s", name), to};
    g_array_append_val(edit->new_edges, edge);
}

bool mfs_object_cannot_hold_slots(const MfsObject *object)
{
    return object->slot_count > 0 && g_str_equal(object->identifier, "_generic_user_object");
}

/* What both kinds of graph have */

typedef struct {
    Tf__Child ***children;
    size_t *child_count;
    Tf__Slot **slots;
    size_t *slot_count;
} Links;

#define LINKS_OF(node)                                                                             \
    ((Links){&(node)->children, &(node)->n_children, (node)->slot_variables,                       \
             &(node)->n_slot_variables})

static ProtobufCBinaryData as_bytes(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

/* Ids in a graph are untrusted. */
static const MfsObjectFate *edit_at(const MfsObjectPlan *plan, int64_t id)
{
    static const MfsObjectFate unchanged;
    return mfs_objects_at(plan->objects, id) ? mfs_object_plan_edit(plan, (size_t)id) : &unchanged;
}

static bool drop_children(const MfsObjectPlan *plan, const MfsObject *object, Tf__Child **children,
                          size_t *count)
{
    bool drops_edges = g_hash_table_size(plan->dropped_edges) > 0;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        const char *name = mfs_proto_text(children[i]->local_name);
        if (!edit_at(plan, children[i]->node_id)->removed &&
            !(drops_edges &&
              g_hash_table_contains(plan->dropped_edges, mfs_object_edge(object, name))))
            children[kept++] = children[i];
    }
    bool changed = kept < *count;
    *count = kept;
    return changed;
}

/* A list would load with None in a gap. Both graphs must agree, so this goes by the edges read. */
static void close_gaps(const MfsObjectPlan *plan, const MfsObject *list, Links links, MfsPool *pool)
{
    uint32_t *numbers = mfs_pool_alloc(pool, list->edge_count * sizeof *numbers);
    for (uint32_t i = 0, next = 0; i < list->edge_count; i++) {
        numbers[i] = next;
        next += !mfs_object_plan_edit_of(plan, list->edges[i].to)->removed;
    }
    for (size_t i = 0; i < *links.child_count; i++) {
        Tf__Child *child = (*links.children)[i];
        const MfsObjectEdge *edge = mfs_object_edge(list, mfs_proto_text(child->local_name));
        if (edge && g_ascii_isdigit(*edge->name))
            child->local_name = as_bytes(mfs_pool_printf(pool, "%u", numbers[edge - list->edges]));
    }
}

static bool edit_slots(const MfsObjectPlan *plan, Links links)
{
    bool changed = false;
    size_t kept = 0;
    for (size_t i = 0; i < *links.slot_count; i++) {
        Tf__Slot *slot = links.slots[i];
        const MfsObjectFate *edit = edit_at(plan, slot->slot_variable_node_id);
        if (edit->slot_name)
            slot->slot_name = as_bytes(edit->slot_name);
        if (!edit->removed)
            links.slots[kept++] = slot;
        changed |= edit->slot_name || edit->removed;
    }
    *links.slot_count = kept;
    return changed;
}

static void reserve_children(Links links, size_t more, MfsPool *pool)
{
    Tf__Child **longer = mfs_pool_alloc(pool, (*links.child_count + more) * sizeof(Tf__Child *));
    for (size_t i = 0; i < *links.child_count; i++)
        longer[i] = (*links.children)[i];
    *links.children = longer;
}

static void append_child(Links links, const char *name, int32_t id, MfsPool *pool)
{
    Tf__Child *child = mfs_proto_new(pool, &tf__child__descriptor);
    child->has_node_id = child->has_local_name = true;
    child->node_id = id;
    child->local_name = as_bytes(name);
    (*links.children)[(*links.child_count)++] = child;
}

static void add_edges(const GArray *edges, Links links, MfsPool *pool)
{
    reserve_children(links, edges->len, pool);
    for (guint i = 0; i < edges->len; i++) {
        const MfsNewEdge *edge = &g_array_index(edges, MfsNewEdge, i);
        append_child(links, edge->name, (int32_t)edge->to, pool);
    }
}

/* As ordinary attributes they load in every version, and functions that capture them still work. */
static void turn_slots_into_edges(Links links, MfsPool *pool)
{
    reserve_children(links, *links.slot_count, pool);
    for (size_t i = 0; i < *links.slot_count; i++) {
        const Tf__Slot *slot = links.slots[i];
        char *name =
            mfs_pool_printf(pool, MFS_EDGE_SLOT_PREFIX "%d_%s", slot->original_variable_node_id,
                            mfs_proto_text(slot->slot_name));
        append_child(links, name, slot->slot_variable_node_id, pool);
    }
    *links.slot_count = 0;
}

static bool edit_links(const MfsObjectPlan *plan, const MfsObject *object, Links links,
                       MfsPool *pool)
{
    bool changed = drop_children(plan, object, *links.children, links.child_count);
    if (changed && plan->closes_gaps &&
        (g_str_equal(object->identifier, "trackable_list_wrapper") ||
         g_str_equal(object->identifier, "trackable_tuple_wrapper")))
        close_gaps(plan, object, links, pool);
    changed |= edit_slots(plan, links);
    if (plan->repairs_slots && mfs_object_cannot_hold_slots(object)) {
        turn_slots_into_edges(links, pool);
        changed = true;
    }
    return changed;
}

static bool holds_renamed_variable(const MfsObjectPlan *plan, const MfsObject *object)
{
    for (uint32_t i = 0; i < object->edge_count; i++)
        if (mfs_object_plan_edit_of(plan, object->edges[i].to)->name)
            return true;
    return false;
}

static bool is_touched_by_names(const void *context, size_t id)
{
    const MfsObjectPlan *plan = context;
    const MfsObject *object = mfs_objects_at(plan->objects, (int64_t)id);
    const MfsObjectFate *edit = edit_at(plan, (int64_t)id);
    return edit->name || edit->path || edit->metadata ||
           (object && holds_renamed_variable(plan, object));
}

static bool changes_links(const MfsObjectPlan *plan)
{
    for (size_t id = 0; id < plan->objects->count; id++) {
        const MfsObjectFate *edit = mfs_object_plan_edit(plan, id);
        if (edit->removed || edit->slot_name || edit->new_edges)
            return true;
    }
    return plan->repairs_slots || g_hash_table_size(plan->dropped_edges) > 0;
}

/* Any node may link to what goes or moves; but a new name touches only a few. */
static bool rewrite_nodes(const MfsObjectPlan *plan, MfsCursor graph,
                          const ProtobufCMessageDescriptor *type, MfsNodeEdit edit, GString *out,
                          GError **error)
{
    MfsNodeEditor editor = {edit, changes_links(plan) ? NULL : is_touched_by_names, plan};
    return mfs_nodes_rewrite(graph, (MfsRepeated){MFS_FIELD_NODES, type}, editor, out, error);
}

/* The bundle's graph */

static void edit_attribute(const MfsObjectFate *edit, Tf__TrackableAttribute *attribute,
                           MfsPool *pool)
{
    if (edit->name && mfs_proto_equals(attribute->name, MFS_KEY_VARIABLE)) {
        attribute->has_full_name = true;
        attribute->full_name = as_bytes(edit->name);
    }
    const char *rest = g_strrstr(mfs_proto_text(attribute->checkpoint_key), MFS_KEY_ATTRIBUTES);
    if (edit->path && rest)
        attribute->checkpoint_key = as_bytes(mfs_pool_printf(pool, "%s%s", edit->path, rest));
}

static bool edit_trackable(const void *context, size_t id, void *node, MfsPool *pool)
{
    const MfsObjectPlan *plan = context;
    Tf__Trackable *trackable = node;
    const MfsObject *object = mfs_objects_at(plan->objects, (int64_t)id);
    if (!object)
        return false;
    const MfsObjectFate *edit = mfs_object_plan_edit(plan, id);
    bool changed = edit_links(plan, object, LINKS_OF(trackable), pool);
    if (edit->new_edges)
        add_edges(edit->new_edges, LINKS_OF(trackable), pool);
    if (edit->removed)
        trackable->n_attributes = 0;
    if (edit->new_edges || edit->removed)
        trackable->has_has_checkpoint_values = false;
    for (size_t i = 0; i < trackable->n_attributes; i++)
        edit_attribute(edit, trackable->attributes[i], pool);
    return changed || edit->new_edges || edit->removed || edit->name || edit->path;
}

static bool append_new_objects(const MfsObjectPlan *plan, GString *out, GError **error)
{
    for (size_t id = plan->objects->count; id < plan->entry_edits->len; id++) {
        Tf__Trackable trackable = TF__TRACKABLE__INIT;
        add_edges(mfs_object_plan_edit(plan, id)->new_edges, LINKS_OF(&trackable), plan->pool);
        ProtobufCBinaryData packed;
        if (!mfs_proto_pack(plan->pool, &trackable, &packed, error))
            return false;
        mfs_fields_append(out, MFS_FIELD_NODES, packed.data, packed.len);
    }
    return true;
}

GBytes *mfs_object_plan_rewrite_trackable(const MfsObjectPlan *plan, GBytes *graph, GError **error)
{
    g_autoptr(GString) out = g_string_sized_new(g_bytes_get_size(graph));
    if (!rewrite_nodes(plan, mfs_cursor_of_bytes(graph), &tf__trackable__descriptor, edit_trackable,
                       out, error) ||
        !append_new_objects(plan, out, error))
        return NULL;
    return g_string_free_to_bytes(g_steal_pointer(&out));
}

/* saved_model.pb */

static void rename_variable(Tf__SavedVariable *variable, const char *name, MfsPool *pool)
{
    const char *old = mfs_proto_text(variable->name);
    for (size_t i = 0; i < variable->n_components; i++) { /* NAME, NAME/replica_1, ... */
        ProtobufCBinaryData *replica = &variable->components[i]->name;
        if (g_str_has_prefix(mfs_proto_text(*replica), old))
            *replica = as_bytes(
                mfs_pool_printf(pool, "%s%s", name, mfs_proto_text(*replica) + strlen(old)));
    }
    variable->has_name = true;
    variable->name = as_bytes(name);
}

static int compare_ranks(const void *a, const void *b, void *ranks)
{
    void *x = g_hash_table_lookup(ranks, GINT_TO_POINTER((*(Tf__Child *const *)a)->node_id));
    void *y = g_hash_table_lookup(ranks, GINT_TO_POINTER((*(Tf__Child *const *)b)->node_id));
    return GPOINTER_TO_INT(x) - GPOINTER_TO_INT(y);
}

/*
 * Two add_weight() calls with one name leave a layer's edges out of order. Loaded without its
 * class, the layer lists its weights by edge, and would save an .h5 that the class cannot load.
 */
static bool order_weights(const MfsObjectPlan *plan, const MfsObject *layer, Tf__SavedObject *saved)
{
    const MfsObject *list = mfs_object_child(layer, "variables");
    if (!list || !mfs_object_is_keras(layer) || !holds_renamed_variable(plan, layer))
        return false;
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < list->edge_count; i++)
        g_hash_table_insert(ranks, GINT_TO_POINTER(mfs_object_id(plan->objects, list->edges[i].to)),
                            GINT_TO_POINTER(i));
    g_autoptr(GPtrArray) weights = g_ptr_array_new();
    for (size_t i = 0; i < saved->n_children; i++)
        if (g_hash_table_contains(ranks, GINT_TO_POINTER(saved->children[i]->node_id)))
            g_ptr_array_add(weights, saved->children[i]);
    g_ptr_array_sort_with_data(weights, compare_ranks, ranks);
    for (size_t i = 0, next = 0; i < saved->n_children; i++)
        if (g_hash_table_contains(ranks, GINT_TO_POINTER(saved->children[i]->node_id)))
            saved->children[i] = weights->pdata[next++];
    return true;
}

static bool edit_saved_object(const void *context, size_t id, void *node, MfsPool *pool)
{
    const MfsObjectPlan *plan = context;
    Tf__SavedObject *saved = node;
    const MfsObject *object = &plan->objects->all[id];
    const MfsObjectFate *edit = mfs_object_plan_edit(plan, id);
    bool changed = edit_links(plan, object, LINKS_OF(saved), pool);
    changed |= drop_children(plan, object, saved->dependencies, &saved->n_dependencies);
    changed |= order_weights(plan, object, saved);
    if (edit->name && saved->variable)
        rename_variable(saved->variable, edit->name, pool);
    if (edit->metadata && saved->user_object)
        saved->user_object->metadata = mfs_binary_of_bytes(edit->metadata);
    return changed || edit->name || edit->metadata;
}

static bool rewrite_object_graph(void *context, MfsCursor graph, GString *out, GError **error)
{
    const MfsObjectPlan *plan = context;
    if (graph.left > 0 && mfs_nodes_count(graph, MFS_FIELD_NODES) != plan->objects->count)
        return mfs_refuse(error, "its meta graphs describe different objects; save the one that "
                                 "you want as a model of its own");
    return rewrite_nodes(plan, graph, &tf__saved_object__descriptor, edit_saved_object, out, error);
}

static bool rewrite_meta_graph(void *plan, MfsCursor meta_graph, GString *out, GError **error)
{
    return mfs_fields_rewrite(meta_graph, MFS_FIELD_OBJECT_GRAPH, rewrite_object_graph, plan, out,
                              error);
}

GBytes *mfs_object_plan_rewrite_saved_model(const MfsObjectPlan *plan, GBytes *saved_model,
                                            GError **error)
{
    g_autoptr(GString) out = g_string_sized_new(g_bytes_get_size(saved_model));
    if (!mfs_fields_rewrite(mfs_cursor_of_bytes(saved_model), MFS_FIELD_META_GRAPHS,
                            rewrite_meta_graph, (void *)plan, out, error))
        return NULL;
    return g_string_free_to_bytes(g_steal_pointer(&out));
}
