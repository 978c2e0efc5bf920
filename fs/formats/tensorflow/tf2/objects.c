#include "objects.h"

#include "modelfs/containers/protobuf/repeated.h"
#include "saved_file.h"

#include <string.h>

enum { MAX_OBJECTS = 8000000 };

MfsTf2Objects *mfs_tf2_objects_new(const MfsBundle *bundle)
{
    MfsTf2Objects *objects = g_new(MfsTf2Objects, 1);
    *objects = (MfsTf2Objects){
        .all = g_new(MfsTf2Object, 1),
        .count = 1,
        .values = g_new0(MfsTf2Value, mfs_bundle_count(bundle)),
        .value_count = mfs_bundle_count(bundle),
        .lost_keys = g_ptr_array_new(),
        .metadata = g_ptr_array_new(),
        .pool = mfs_pool_new(MFS_POOL_FOR_READING),
    };
    *objects->all = (MfsTf2Object){.identifier = "", .name = ""};
    for (size_t i = 0; i < objects->value_count; i++)
        objects->values[i].stored = mfs_bundle_at(bundle, i);
    return objects;
}

void mfs_tf2_objects_free(MfsTf2Objects *objects)
{
    if (!objects)
        return;
    g_free(objects->all);
    g_free(objects->values);
    g_ptr_array_unref(objects->lost_keys);
    g_ptr_array_unref(objects->metadata);
    mfs_pool_free(objects->pool);
    g_free(objects);
}

MfsTf2Object *mfs_tf2_objects_at(const MfsTf2Objects *objects, int64_t id)
{
    return id >= 0 && (uint64_t)id < objects->count ? &objects->all[id] : NULL;
}

static int compare_edges(const void *a, const void *b)
{
    const char *x = ((const MfsTf2Edge *)a)->name;
    const char *y = ((const MfsTf2Edge *)b)->name;
    size_t x_size = strlen(x);
    size_t y_size = strlen(y);
    return x_size == y_size ? strcmp(x, y) : (x_size > y_size) - (x_size < y_size);
}

const MfsTf2Edge *mfs_tf2_object_edge(const MfsTf2Object *object, const char *name)
{
    if (!object || object->edge_count == 0)
        return NULL;
    return bsearch(&(MfsTf2Edge){name}, object->edges, object->edge_count, sizeof(MfsTf2Edge),
                   compare_edges);
}

MfsTf2Object *mfs_tf2_object_child(const MfsTf2Object *object, const char *name)
{
    const MfsTf2Edge *edge = mfs_tf2_object_edge(object, name);
    return edge ? edge->to : NULL;
}

bool mfs_tf2_object_is_keras(const MfsTf2Object *object)
{
    return g_str_has_prefix(object->identifier, "_tf_keras_");
}

static const char *keep_text(MfsTf2Objects *objects, const char *text)
{
    return *text ? (const char *)mfs_pool_bytes(objects->pool, text, strlen(text)).data : "";
}

static bool make_room(MfsTf2Objects *objects, GBytes *graph, GError **error)
{
    size_t count = mfs_repeated_count(graph, MFS_FIELD_NODES);
    if (count > MAX_OBJECTS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "more than the limit of 8,000,000 objects");
    objects->count = MAX(count, 1);
    objects->all = g_renew(MfsTf2Object, objects->all, objects->count);
    for (size_t i = 1; i < count; i++)
        objects->all[i] = objects->all[0];
    return true;
}

/* A SavedModel's bundle may leave out objects that hold no values, yet keep the edges to them. */
static void read_edges(MfsTf2Objects *objects, MfsTf2Object *object, Tf__Child **children,
                       size_t count)
{
    object->edges = mfs_arena_alloc(objects->pool->arena, count * sizeof(MfsTf2Edge));
    for (size_t i = 0; i < count; i++) {
        MfsTf2Object *to = mfs_tf2_objects_at(objects, children[i]->node_id);
        if (to)
            object->edges[object->edge_count++] =
                (MfsTf2Edge){keep_text(objects, mfs_proto_text(children[i]->local_name)), to};
    }
    qsort(object->edges, object->edge_count, sizeof(MfsTf2Edge), compare_edges);
}

static void read_slots(MfsTf2Objects *objects, MfsTf2Object *object, Tf__Slot **slots, size_t count)
{
    object->slots = mfs_arena_alloc(objects->pool->arena, count * sizeof(MfsTf2Slot));
    for (size_t i = 0; i < count; i++) {
        MfsTf2Slot slot = {mfs_tf2_objects_at(objects, slots[i]->original_variable_node_id),
                           mfs_tf2_objects_at(objects, slots[i]->slot_variable_node_id)};
        if (slot.variable && slot.slot)
            object->slots[object->slot_count++] = slot;
    }
}

static void read_user_object(MfsTf2Objects *objects, MfsTf2Object *object,
                             const Tf__UserObject *user)
{
    object->identifier = keep_text(objects, user->identifier);
    if (user->metadata.len == 0)
        return;
    MfsTf2KerasRecord *metadata = mfs_arena_alloc(objects->pool->arena, sizeof *metadata);
    *metadata = (MfsTf2KerasRecord){
        object, mfs_pool_bytes(objects->pool, user->metadata.data, user->metadata.len)};
    g_ptr_array_add(objects->metadata, metadata);
}

static bool read_saved_object(void *context, size_t id, const void *node,
                              G_GNUC_UNUSED GError **error)
{
    MfsTf2Objects *objects = context;
    const Tf__SavedObject *saved = node;
    MfsTf2Object *object = &objects->all[id];
    read_edges(objects, object, saved->children, saved->n_children);
    read_slots(objects, object, saved->slot_variables, saved->n_slot_variables);
    if (saved->user_object)
        read_user_object(objects, object, saved->user_object);
    if (saved->variable) {
        object->is_variable = true;
        object->is_trainable = saved->variable->trainable;
        object->name = keep_text(objects, mfs_proto_text(saved->variable->name));
    }
    return true;
}

static bool read_captures(void *context, G_GNUC_UNUSED size_t position, const void *node,
                          G_GNUC_UNUSED GError **error)
{
    const Tf__ConcreteFunction *function = ((const Tf__ConcreteFunctionEntry *)node)->value;
    for (size_t i = 0; function && i < function->n_bound_inputs; i++) {
        MfsTf2Object *object = mfs_tf2_objects_at(context, function->bound_inputs[i]);
        if (object)
            object->is_captured = true;
    }
    return true;
}

bool mfs_tf2_objects_read_saved(MfsTf2Objects *objects, const GPtrArray *graphs, GError **error)
{
    MfsRepeated nodes = {MFS_FIELD_NODES, &tf__saved_object__descriptor};
    MfsRepeated functions = {MFS_FIELD_FUNCTIONS, &tf__concrete_function_entry__descriptor};
    GBytes *first = graphs->pdata[0];
    if (!make_room(objects, first, error) ||
        !mfs_repeated_read(first, nodes, read_saved_object, objects, error))
        return false;
    for (guint i = 0; i < graphs->len; i++)
        if (!mfs_repeated_read(graphs->pdata[i], functions, read_captures, objects, error))
            return false;
    return true;
}

typedef struct {
    MfsTf2Objects *objects;
    const MfsBundle *bundle;
    bool is_saved;
} Reading;

static void own_variable(Reading *reading, MfsTf2Object *object,
                         const Tf__TrackableAttribute *given)
{
    MfsTf2Objects *objects = reading->objects;
    const char *key = mfs_proto_text(given->checkpoint_key);
    const MfsBundleEntry *entry = mfs_bundle_find(reading->bundle, key, given->checkpoint_key.len);
    if (!reading->is_saved) {
        object->is_variable = true;
        object->name = keep_text(objects, mfs_proto_text(given->full_name));
    }
    if (!entry) {
        g_ptr_array_add(objects->lost_keys, (char *)keep_text(objects, key));
    } else if (!objects->values[entry->position].object) {
        objects->values[entry->position].object = object;
        if (object->is_variable && !object->value)
            object->value = &objects->values[entry->position];
    }
}

/* For a table or an iterator, checkpoint_key is only a prefix of the real keys. */
static void own_by_prefix(Reading *reading, MfsTf2Object *object, const char *prefix)
{
    MfsTf2Objects *objects = reading->objects;
    if (!strstr(prefix, MFS_KEY_ATTRIBUTES))
        return;
    for (size_t i = mfs_bundle_seek(reading->bundle, prefix, strlen(prefix));
         i < objects->value_count; i++) {
        MfsTf2Value *value = &objects->values[i];
        if (value->object || !g_str_has_prefix(value->stored->key, prefix))
            break;
        value->object = object;
    }
}

static void own_values(Reading *reading, MfsTf2Object *object, Tf__TrackableAttribute **attributes,
                       size_t count, bool has_saver)
{
    object->has_values = count > 0 || has_saver;
    for (size_t i = 0; i < count; i++) {
        if (mfs_proto_equals(attributes[i]->name, MFS_KEY_VARIABLE))
            own_variable(reading, object, attributes[i]);
        else
            own_by_prefix(reading, object, mfs_proto_text(attributes[i]->checkpoint_key));
    }
}

static bool read_trackable(void *context, size_t id, const void *node, G_GNUC_UNUSED GError **error)
{
    Reading *reading = context;
    const Tf__Trackable *trackable = node;
    MfsTf2Object *object = &reading->objects->all[id];
    read_edges(reading->objects, object, trackable->children, trackable->n_children);
    read_slots(reading->objects, object, trackable->slot_variables, trackable->n_slot_variables);
    own_values(reading, object, trackable->attributes, trackable->n_attributes,
               trackable->registered_saver);
    return true;
}

static bool read_owner(void *context, size_t id, const void *node, G_GNUC_UNUSED GError **error)
{
    Reading *reading = context;
    const Tf__TrackableOwner *owner = node;
    MfsTf2Object *object = mfs_tf2_objects_at(reading->objects, (int64_t)id);
    if (object)
        own_values(reading, object, owner->attributes, owner->n_attributes,
                   owner->registered_saver);
    return true;
}

bool mfs_tf2_objects_read_trackable(MfsTf2Objects *objects, const MfsBundle *bundle, GBytes *graph,
                                    bool is_saved, GError **error)
{
    Reading reading = {objects, bundle, is_saved};
    MfsRepeated owners = {MFS_FIELD_NODES, &tf__trackable_owner__descriptor};
    MfsRepeated nodes = {MFS_FIELD_NODES, &tf__trackable__descriptor};
    if (is_saved)
        return mfs_repeated_read(graph, owners, read_owner, &reading, error);
    return make_room(objects, graph, error) &&
           mfs_repeated_read(graph, nodes, read_trackable, &reading, error);
}
