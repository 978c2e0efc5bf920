/* Finds each stored object's record in the config, and from that its class, name and role. */
#include "pairing.h"

#include "../record.h"

#include <string.h>

typedef struct {
    MfsKerasObjects *objects;
    GHashTable *first_records; /* see MfsKerasList */
} Identifier;

static const char *keep(const Identifier *identifier, const char *text)
{
    return text && *text ? mfs_catalogue_printf(identifier->objects->catalogue, "%s", text) : NULL;
}

static void bind(Identifier *identifier, MfsKerasObject *object, const MfsJsonValue *record,
                 MfsKerasLayer *layer)
{
    g_autofree char *class_name =
        mfs_keras_record_path_class(record, identifier->objects->is_keras3);
    g_autofree char *name = mfs_json_string(mfs_keras_record_name(record), NULL);
    /* People do call their own layers Attention or LayerNormalization. */
    object->class_name = mfs_keras_record_is_custom(record) ? NULL : keep(identifier, class_name);
    object->name = name && *name ? keep(identifier, name) : object->stored_name;
    object->config = mfs_json_get(record, "config");
    object->layer = layer;
    if (layer && object->holds_tensors)
        mfs_keras_layer_mark_weights(layer);
}

static MfsKerasObject *find_layer_list(const MfsKerasObject *model)
{
    for (GList *item = model->children.head; item; item = item->next)
        if (mfs_keras_object_is_layer_list(item->data))
            return item->data;
    return NULL;
}

static void identify(Identifier *identifier, MfsKerasObject *object);

static GPtrArray *pair_list(const Identifier *identifier, const MfsKerasObject *owner,
                            const MfsKerasObject *list, const MfsJsonValue *items,
                            GPtrArray *records)
{
    MFS_JSON_FOREACH (item, items)
        if (mfs_keras_is_record(item))
            g_ptr_array_add(records, (gpointer)item);
    return mfs_keras_pair_list(
        (MfsKerasList){identifier->objects, owner, list, identifier->first_records}, records);
}

/* Shown as "dense_1", a member with neither record nor name would pass for a layer so called. */
static bool has_anonymous_member(const MfsKerasObject *list)
{
    for (GList *item = list->children.head; item; item = item->next) {
        const MfsKerasObject *member = item->data;
        if (member->holds_tensors && !member->config && !member->stored_name)
            return true;
    }
    return false;
}

static void bind_layers(Identifier *identifier, MfsKerasObject *model)
{
    MfsKerasObject *list = find_layer_list(model);
    g_autoptr(GPtrArray) records = g_ptr_array_new();
    g_autoptr(GPtrArray) members =
        pair_list(identifier, model, list, mfs_keras_record_members(model->layer->record), records);
    for (guint i = 0; i < members->len; i++) {
        MfsKerasLayer *layer = model->layer->layers->pdata[i];
        MfsKerasObject *object = members->pdata[i];
        if (!object || object->config)
            object = mfs_keras_objects_add_unstored(identifier->objects, list ? list : model);
        /* Duplicates are marked in the config's order. */
        g_queue_unlink(&object->parent->children, &object->among_siblings);
        g_queue_push_tail_link(&object->parent->children, &object->among_siblings);
        bind(identifier, object, layer->record, layer);
        identify(identifier, object);
    }
    if (list)
        list->is_shown_as_stored = has_anonymous_member(list);
}

/* Keras 2 keeps one record for both directions, and derives their names. */
static void bind_direction(Identifier *identifier, MfsKerasObject *object, const char *prefix)
{
    MfsKerasLayer *wrapper = object->parent->layer;
    bool is_backward = g_str_equal(prefix, "backward_");
    MfsKerasLayer *layer = is_backward && wrapper->backward ? wrapper->backward : wrapper->wrapped;
    bind(identifier, object, layer->record, identifier->objects->is_keras3 ? layer : NULL);
    if (!identifier->objects->is_keras3)
        object->name =
            mfs_catalogue_printf(identifier->objects->catalogue, "%s%s", prefix, layer->name);
}

static void bind_list(Identifier *identifier, MfsKerasObject *list, const MfsJsonValue *items)
{
    g_autoptr(GPtrArray) records = g_ptr_array_new();
    g_autoptr(GPtrArray) members = pair_list(identifier, list->parent, list, items, records);
    for (guint i = 0; i < members->len; i++) {
        MfsKerasObject *member = members->pdata[i];
        if (member && !member->config)
            bind(identifier, member, records->pdata[i], NULL);
    }
    list->is_shown_as_stored = records->len > 0 && has_anonymous_member(list);
}

/* A custom class may keep any layer in the attribute that is called like one of its settings. */
static bool is_another_layer(const MfsKerasObject *object, const MfsJsonValue *record)
{
    const MfsJsonValue *name = mfs_keras_record_name(record);
    return !object->parent->class_name && object->stored_name && name &&
           !mfs_json_equals(name, object->stored_name);
}

/* What a layer was given as an argument is usually in the attribute of that name. */
static void bind_attribute(Identifier *identifier, MfsKerasObject *object,
                           const MfsJsonValue *setting)
{
    MfsKerasLayer *wrapped = object->parent->layer ? object->parent->layer->wrapped : NULL;
    if (wrapped && g_str_equal(object->attribute, "forward_layer"))
        bind_direction(identifier, object, "forward_");
    else if (wrapped && g_str_equal(object->attribute, "backward_layer"))
        bind_direction(identifier, object, "backward_");
    else if (object->vars && mfs_keras_is_record(setting) && !is_another_layer(object, setting))
        bind(identifier, object, setting, wrapped && wrapped->record == setting ? wrapped : NULL);
    else if (!object->vars && mfs_json_is(setting, MFS_JSON_ARRAY))
        bind_list(identifier, object, setting);
}

static void bind_attributes(Identifier *identifier, MfsKerasObject *owner)
{
    static const char *const directions[] = {"forward_layer", "backward_layer"};
    for (size_t i = 0; i < G_N_ELEMENTS(directions); i++) {
        MfsKerasObject *child = mfs_keras_objects_child(identifier->objects, owner, directions[i]);
        if (child && !child->config)
            bind_attribute(identifier, child, NULL);
    }
    if (!mfs_json_is(owner->config, MFS_JSON_OBJECT))
        return;
    MFS_JSON_FOREACH (key, owner->config) {
        g_autofree char *attribute = mfs_json_string(key, NULL);
        MfsKerasObject *child = mfs_keras_objects_child(identifier->objects, owner, attribute);
        bool is_bound = owner->layer && owner->layer->layers && g_str_equal(attribute, "layers");
        if (child && !child->config && !is_bound)
            bind_attribute(identifier, child, mfs_json_value_of(key));
    }
}

static const char *without_count(const Identifier *identifier, const char *text)
{
    g_autofree char *stem = mfs_keras_without_count(text);
    return keep(identifier, stem);
}

/*
 * Names and classes an object that has no record. A default name such as "lstm_cell_1" shows a
 * class too, but only a cell's is used so, since renaming a layer must not rename its weights.
 */
static void infer(const Identifier *identifier, MfsKerasObject *object)
{
    const MfsKerasPart *part = object->part;
    object->name = object->stored_name ? object->stored_name : part ? part->name : NULL;
    if (part && part->class_name)
        object->class_name = part->class_name;
    else if (mfs_keras_object_is_listed(object))
        object->class_name = without_count(identifier, object->attribute);
    else if (object->stored_name && g_str_equal(object->attribute, "cell"))
        object->class_name = without_count(identifier, object->stored_name);
}

static MfsRole role_of(const MfsKerasObject *object)
{
    static const char *const others[] = {
        "metrics",        "_metrics", "compiled_metrics", "_compile_metrics", "compiled_loss",
        "seed_generator", NULL};
    if (!object->parent || object->layer)
        return MFS_ROLE_WEIGHT;
    if (object->parent->role != MFS_ROLE_WEIGHT || mfs_keras_object_is_listed(object))
        return object->parent->role;
    /* An optimizer begins with its step count, and a loss's tracker with its total. */
    const MfsTensor *first = object->weights ? object->weights->tensors[0] : NULL;
    if (first && first->shape.rank != 0 && !g_str_equal(object->attribute, "seed_generator"))
        return MFS_ROLE_WEIGHT;
    if (g_str_has_suffix(object->attribute, "optimizer") ||
        g_str_has_suffix(object->attribute, "optimizers"))
        return MFS_ROLE_OPTIMIZER;
    bool is_other = g_strv_contains(others, object->attribute) ||
                    (first && g_str_has_suffix(object->attribute, "_tracker"));
    return is_other ? MFS_ROLE_OTHER : MFS_ROLE_WEIGHT;
}

/* The limits on components and on nesting bound the recursion. */
static void identify(Identifier *identifier, MfsKerasObject *object)
{
    const MfsKerasObject *parent = object->parent;
    object->is_identified = true;
    object->role = role_of(object);
    object->part = parent ? mfs_keras_builtin_part(parent->class_name, object->attribute) : NULL;
    if (parent && object->role == MFS_ROLE_OPTIMIZER)
        object->optimizer = parent->optimizer ? parent->optimizer : object->vars ? object : NULL;
    if (object->role != MFS_ROLE_WEIGHT)
        object->name = object->class_name = NULL;
    else if (!object->config && (object->vars || object->is_incomplete))
        infer(identifier, object);

    if (object->layer && object->layer->layers)
        bind_layers(identifier, object);
    bind_attributes(identifier, object);
    for (GList *item = object->children.head; item; item = item->next)
        if (!((MfsKerasObject *)item->data)->is_identified)
            identify(identifier, item->data);
}

void mfs_keras_identify(MfsKerasObjects *objects, MfsKerasConfig *config)
{
    g_autoptr(GHashTable) first_records =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; config && i < config->all->len; i++)
        mfs_keras_record_is_repeat(first_records, ((MfsKerasLayer *)config->all->pdata[i])->record);
    Identifier identifier = {objects, first_records};
    if (config)
        bind(&identifier, objects->root, config->model->record, config->model);
    identify(&identifier, objects->root);
}
