#include "object_changes.h"

#include "modelfs/containers/protobuf/repeated.h"
#include "saved_file.h"

#include <string.h>

static void clear_change(void *edit)
{
    g_clear_pointer(&((MfsTf2ObjectChange *)edit)->new_edges, g_array_unref);
    g_bytes_unref(((MfsTf2ObjectChange *)edit)->metadata);
}

MfsTf2Changes *mfs_tf2_changes_new(const MfsTf2Objects *objects)
{
    MfsTf2Changes *changes = g_new(MfsTf2Changes, 1);
    *changes = (MfsTf2Changes){
        .objects = objects,
        .per_object = g_array_new(false, true, sizeof(MfsTf2ObjectChange)),
        .dropped_edges = g_hash_table_new(NULL, NULL),
        .pool = mfs_pool_new(MFS_POOL_FOR_EDITING),
    };
    g_array_set_clear_func(changes->per_object, clear_change);
    g_array_set_size(changes->per_object, (guint)objects->count);
    return changes;
}

void mfs_tf2_changes_free(MfsTf2Changes *changes)
{
    if (!changes)
        return;
    g_array_unref(changes->per_object);
    g_hash_table_unref(changes->dropped_edges);
    mfs_pool_free(changes->pool);
    g_free(changes);
}

MfsTf2ObjectChange *mfs_tf2_change_at(const MfsTf2Changes *changes, size_t id)
{
    return &g_array_index(changes->per_object, MfsTf2ObjectChange, id);
}

MfsTf2ObjectChange *mfs_tf2_change_of(const MfsTf2Changes *changes, const MfsTf2Object *object)
{
    return mfs_tf2_change_at(changes, mfs_tf2_object_id(changes->objects, object));
}

uint32_t mfs_tf2_changes_add_object(MfsTf2Changes *changes)
{
    return g_array_set_size(changes->per_object, changes->per_object->len + 1)->len - 1;
}

void mfs_tf2_changes_add_edge(MfsTf2Changes *changes, uint32_t from, const char *name, uint32_t to)
{
    MfsTf2ObjectChange *edit = mfs_tf2_change_at(changes, from);
    if (!edit->new_edges)
        edit->new_edges = g_array_new(false, false, sizeof(MfsTf2NewEdge));
    MfsTf2NewEdge edge = {mfs_arena_printf(changes->pool->arena, "%s", name), to};
    g_array_append_val(edit->new_edges, edge);
}

bool mfs_tf2_object_cannot_hold_slots(const MfsTf2Object *object)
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
static const MfsTf2ObjectChange *change_or_none(const MfsTf2Changes *changes, int64_t id)
{
    static const MfsTf2ObjectChange unchanged;
    return mfs_tf2_objects_at(changes->objects, id) ? mfs_tf2_change_at(changes, (size_t)id)
                                                    : &unchanged;
}

static bool drop_children(const MfsTf2Changes *changes, const MfsTf2Object *object,
                          Tf__Child **children, size_t *count)
{
    bool drops_edges = g_hash_table_size(changes->dropped_edges) > 0;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        const char *name = mfs_proto_text(children[i]->local_name);
        if (!change_or_none(changes, children[i]->node_id)->removed &&
            !(drops_edges &&
              g_hash_table_contains(changes->dropped_edges, mfs_tf2_object_edge(object, name))))
            children[kept++] = children[i];
    }
    bool changed = kept < *count;
    *count = kept;
    return changed;
}

/* A list would load with None in a gap. Both graphs are renumbered from `list`, so they agree. */
static void close_gaps(const MfsTf2Changes *changes, const MfsTf2Object *list, Links links,
                       MfsPool *pool)
{
    uint32_t *numbers = mfs_arena_alloc(pool->arena, list->edge_count * sizeof *numbers);
    for (uint32_t i = 0, next = 0; i < list->edge_count; i++) {
        numbers[i] = next;
        next += !mfs_tf2_change_of(changes, list->edges[i].to)->removed;
    }
    for (size_t i = 0; i < *links.child_count; i++) {
        Tf__Child *child = (*links.children)[i];
        const MfsTf2Edge *edge = mfs_tf2_object_edge(list, mfs_proto_text(child->local_name));
        if (edge && g_ascii_isdigit(*edge->name))
            child->local_name =
                as_bytes(mfs_arena_printf(pool->arena, "%u", numbers[edge - list->edges]));
    }
}

static bool edit_slots(const MfsTf2Changes *changes, Links links)
{
    bool changed = false;
    size_t kept = 0;
    for (size_t i = 0; i < *links.slot_count; i++) {
        Tf__Slot *slot = links.slots[i];
        const MfsTf2ObjectChange *edit = change_or_none(changes, slot->slot_variable_node_id);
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
    Tf__Child **longer =
        mfs_arena_alloc(pool->arena, (*links.child_count + more) * sizeof(Tf__Child *));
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
        const MfsTf2NewEdge *edge = &g_array_index(edges, MfsTf2NewEdge, i);
        append_child(links, edge->name, (int32_t)edge->to, pool);
    }
}

/* As plain attributes, slots load in every version, and functions that capture them still work. */
static void turn_slots_into_edges(Links links, MfsPool *pool)
{
    reserve_children(links, *links.slot_count, pool);
    for (size_t i = 0; i < *links.slot_count; i++) {
        const Tf__Slot *slot = links.slots[i];
        char *name =
            mfs_arena_printf(pool->arena, MFS_EDGE_SLOT_PREFIX "%d_%s",
                             slot->original_variable_node_id, mfs_proto_text(slot->slot_name));
        append_child(links, name, slot->slot_variable_node_id, pool);
    }
    *links.slot_count = 0;
}

static bool edit_links(const MfsTf2Changes *changes, const MfsTf2Object *object, Links links,
                       MfsPool *pool)
{
    bool changed = drop_children(changes, object, *links.children, links.child_count);
    if (changed && changes->closes_gaps &&
        (g_str_equal(object->identifier, "trackable_list_wrapper") ||
         g_str_equal(object->identifier, "trackable_tuple_wrapper")))
        close_gaps(changes, object, links, pool);
    changed |= edit_slots(changes, links);
    if (changes->repairs_slots && mfs_tf2_object_cannot_hold_slots(object)) {
        turn_slots_into_edges(links, pool);
        changed = true;
    }
    return changed;
}

static bool holds_renamed_variable(const MfsTf2Changes *changes, const MfsTf2Object *object)
{
    for (uint32_t i = 0; i < object->edge_count; i++)
        if (mfs_tf2_change_of(changes, object->edges[i].to)->name)
            return true;
    return false;
}

static bool is_touched_by_names(const void *context, size_t id)
{
    const MfsTf2Changes *changes = context;
    const MfsTf2Object *object = mfs_tf2_objects_at(changes->objects, (int64_t)id);
    const MfsTf2ObjectChange *edit = change_or_none(changes, (int64_t)id);
    return edit->name || edit->path || edit->metadata ||
           (object && holds_renamed_variable(changes, object));
}

static bool changes_links(const MfsTf2Changes *changes)
{
    for (size_t id = 0; id < changes->objects->count; id++) {
        const MfsTf2ObjectChange *edit = mfs_tf2_change_at(changes, id);
        if (edit->removed || edit->slot_name || edit->new_edges)
            return true;
    }
    return changes->repairs_slots || g_hash_table_size(changes->dropped_edges) > 0;
}

/* Any node may link to one that goes or moves, but a new name touches only a few nodes. */
static MfsMemberEditor editor_for(const MfsTf2Changes *changes, MfsMemberEdit edit)
{
    return (MfsMemberEditor){edit, changes_links(changes) ? NULL : is_touched_by_names, changes};
}

/* The bundle's graph */

static void edit_attribute(const MfsTf2ObjectChange *edit, Tf__TrackableAttribute *attribute,
                           MfsPool *pool)
{
    if (edit->name && mfs_proto_equals(attribute->name, MFS_KEY_VARIABLE)) {
        attribute->has_full_name = true;
        attribute->full_name = as_bytes(edit->name);
    }
    const char *rest = g_strrstr(mfs_proto_text(attribute->checkpoint_key), MFS_KEY_ATTRIBUTES);
    if (edit->path && rest)
        attribute->checkpoint_key =
            as_bytes(mfs_arena_printf(pool->arena, "%s%s", edit->path, rest));
}

static bool edit_trackable(const void *context, size_t id, void *node, MfsPool *pool)
{
    const MfsTf2Changes *changes = context;
    Tf__Trackable *trackable = node;
    const MfsTf2Object *object = mfs_tf2_objects_at(changes->objects, (int64_t)id);
    if (!object)
        return false;
    const MfsTf2ObjectChange *edit = mfs_tf2_change_at(changes, id);
    bool changed = edit_links(changes, object, LINKS_OF(trackable), pool);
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

static bool append_new_objects(const MfsTf2Changes *changes, GString *out, GError **error)
{
    for (size_t id = changes->objects->count; id < changes->per_object->len; id++) {
        Tf__Trackable trackable = TF__TRACKABLE__INIT;
        add_edges(mfs_tf2_change_at(changes, id)->new_edges, LINKS_OF(&trackable), changes->pool);
        ProtobufCBinaryData packed;
        if (!mfs_proto_pack(changes->pool, &trackable, &packed, error))
            return false;
        mfs_wire_append_head(out, MFS_FIELD_NODES, packed.len);
        g_string_append_len(out, (const char *)packed.data, (gssize)packed.len);
    }
    return true;
}

GBytes *mfs_tf2_changes_rewrite_trackable(const MfsTf2Changes *changes, GBytes *graph,
                                          GError **error)
{
    MfsRepeated nodes = {MFS_FIELD_NODES, &tf__trackable__descriptor};
    g_autoptr(GBytes) edited =
        mfs_repeated_rewrite(graph, nodes, editor_for(changes, edit_trackable), error);
    if (!edited || changes->per_object->len == changes->objects->count)
        return g_steal_pointer(&edited);
    g_autoptr(GString) out =
        g_string_new_len(g_bytes_get_data(edited, NULL), (gssize)g_bytes_get_size(edited));
    if (!append_new_objects(changes, out, error))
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
            *replica = as_bytes(mfs_arena_printf(pool->arena, "%s%s", name,
                                                 mfs_proto_text(*replica) + strlen(old)));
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
static bool order_weights(const MfsTf2Changes *changes, const MfsTf2Object *layer,
                          Tf__SavedObject *saved)
{
    const MfsTf2Object *list = mfs_tf2_object_child(layer, "variables");
    if (!list || !mfs_tf2_object_is_keras(layer) || !holds_renamed_variable(changes, layer))
        return false;
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < list->edge_count; i++)
        g_hash_table_insert(ranks,
                            GINT_TO_POINTER(mfs_tf2_object_id(changes->objects, list->edges[i].to)),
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
    const MfsTf2Changes *changes = context;
    Tf__SavedObject *saved = node;
    const MfsTf2Object *object = &changes->objects->all[id];
    const MfsTf2ObjectChange *edit = mfs_tf2_change_at(changes, id);
    bool changed = edit_links(changes, object, LINKS_OF(saved), pool);
    changed |= drop_children(changes, object, saved->dependencies, &saved->n_dependencies);
    changed |= order_weights(changes, object, saved);
    if (edit->name && saved->variable)
        rename_variable(saved->variable, edit->name, pool);
    if (edit->metadata && saved->user_object)
        saved->user_object->metadata = mfs_proto_borrow(edit->metadata);
    return changed || edit->name || edit->metadata;
}

typedef struct {
    const MfsTf2Changes *changes;
    MfsProtoSplice *splice;
} Splicing;

static bool splice_object_graph(void *context, MfsProtoReader *reader, const MfsProtoField *graph,
                                GError **error)
{
    const Splicing *splicing = context;
    MfsProtoWalk walk = mfs_proto_walk(reader, graph, error);
    size_t count = 0;
    for (MfsProtoField node; mfs_proto_next_numbered(&walk, MFS_FIELD_NODES, &node);)
        count++;
    if (walk.failed)
        return false;
    if (count != splicing->changes->objects->count)
        return mfs_refuse(error, "its meta graphs describe different objects; save the one that "
                                 "you want as a model of its own");
    return mfs_repeated_edit(mfs_proto_walk(reader, graph, error),
                             (MfsRepeated){MFS_FIELD_NODES, &tf__saved_object__descriptor},
                             editor_for(splicing->changes, edit_saved_object), splicing->splice);
}

MfsProtoSplice *mfs_tf2_changes_splice_saved_model(const MfsTf2Changes *changes, MfsFile *file,
                                                   GError **error)
{
    g_autoptr(MfsProtoSplice) splice = mfs_proto_splice_new(mfs_data_of_file(file));
    Splicing splicing = {changes, splice};
    return mfs_saved_file_visit_object_graphs(file, splice_object_graph, &splicing, error)
               ? g_steal_pointer(&splice)
               : NULL;
}
