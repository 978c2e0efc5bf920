/* Pairs the stored objects with the records of the config, as Keras does when it loads them. */
#include "objects.h"

#include "../record.h"

#include <string.h>

typedef struct {
    MfsKerasObjects *objects;
    GHashTable *shared; /* a record's "shared_object_id" to the first object that has it */
} Identifier;

/* Counts the members of one list by class, as their paths do. */
typedef struct {
    MfsKerasObject *list; /* NULL if nothing of it is stored */
    GHashTable *counts;
} Numbering;

static const char *keep(const Identifier *identifier, const char *text)
{
    return text && *text ? mfs_catalogue_printf(identifier->objects->catalogue, "%s", text) : NULL;
}

static bool has_module_prefix(const MfsJsonValue *record, const char *prefix)
{
    g_autofree char *module = mfs_json_string(mfs_json_get(record, "module"), NULL);
    return module && g_str_has_prefix(module, prefix);
}

/* People do call their own layers Attention or LayerNormalization. */
static bool is_custom(const MfsJsonValue *record)
{
    return mfs_json_get(record, "module") && !has_module_prefix(record, "keras.") &&
           !has_module_prefix(record, "tf_keras.");
}

static char *path_class(const Identifier *identifier, const MfsJsonValue *record)
{
    g_autofree char *python_class = mfs_json_string(mfs_json_get(record, "class_name"), NULL);
    return mfs_keras_path_class(python_class ? python_class : "", identifier->objects->is_keras3);
}

static MfsKerasObject *first_copy(const Identifier *identifier, const MfsJsonValue *record)
{
    g_autofree char *id = mfs_keras_record_shared_id(record);
    return id ? g_hash_table_lookup(identifier->shared, id) : NULL;
}

static void bind(Identifier *identifier, MfsKerasObject *object, const MfsJsonValue *record,
                 MfsKerasLayer *layer)
{
    g_autofree char *class_name = path_class(identifier, record);
    g_autofree char *name = mfs_json_string(mfs_keras_record_name(record), NULL);
    object->class_name = is_custom(record) ? NULL : keep(identifier, class_name);
    object->name = keep(identifier, name);
    object->config = mfs_json_get(record, "config");
    object->layer = layer;
    if (layer && object->holds_tensors)
        mfs_keras_layer_mark_weights(layer);
    if (mfs_json_get(record, "shared_object_id") && !first_copy(identifier, record))
        g_hash_table_insert(identifier->shared, mfs_keras_record_shared_id(record), object);
}

/* The stored object that the next `record` of a list stands for, if there is one. */
static MfsKerasObject *next_member(const Identifier *identifier, Numbering *numbering,
                                   const MfsJsonValue *record)
{
    /* Keras 2.12 and 2.13 walk a dict that has each layer with weights twice. */
    bool counts_twice = numbering->list && numbering->list->attribute[0] == '_' &&
                        mfs_keras_object_is_layer_list(numbering->list);
    /* A shared layer is stored where it is first met. Keras 2.14 and on do not count it again. */
    const MfsKerasObject *first = first_copy(identifier, record);
    if (first && !counts_twice && !identifier->objects->is_keras3)
        return NULL;

    char *class_name = path_class(identifier, record);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(numbering->counts, class_name));
    g_autofree char *attribute =
        count ? g_strdup_printf("%s_%u", class_name, count) : g_strdup(class_name);
    MfsKerasObject *member =
        mfs_keras_objects_child(identifier->objects, numbering->list, attribute);
    const MfsKerasObject *stored = member ? member : first;
    count += counts_twice && stored && stored->holds_tensors ? 2 : 1;
    g_hash_table_insert(numbering->counts, class_name, GUINT_TO_POINTER(count));
    return member && !member->config ? member : NULL;
}

static GHashTable *new_counts(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* The children of `owner` that have a stored name, by that name. */
static GHashTable *index_attributes(const MfsKerasObject *owner)
{
    GHashTable *by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (GList *item = owner->children.head; item; item = item->next) {
        MfsKerasObject *child = item->data;
        if (child->stored_name && !g_str_has_suffix(child->attribute, "optimizer"))
            g_hash_table_insert(by_name, (gpointer)child->stored_name, child);
    }
    return by_name;
}

static MfsKerasObject *find_layer_list(const MfsKerasObject *model)
{
    for (GList *item = model->children.head; item; item = item->next)
        if (mfs_keras_object_is_layer_list(item->data))
            return item->data;
    return NULL;
}

static void identify(Identifier *identifier, MfsKerasObject *object);

static void bind_layers(Identifier *identifier, MfsKerasObject *model)
{
    g_autoptr(GHashTable) counts = new_counts();
    g_autoptr(GHashTable) attributes = index_attributes(model);
    Numbering numbering = {find_layer_list(model), counts};
    for (guint i = 0; i < model->layer->layers->len; i++) {
        MfsKerasLayer *layer = model->layer->layers->pdata[i];
        /* The config also lists Keras 3's operations, which are no layers. */
        bool is_operation = has_module_prefix(layer->record, "keras.src.ops.");
        MfsKerasObject *object =
            is_operation ? NULL : next_member(identifier, &numbering, layer->record);
        /* A subclass may have put it in an attribute, which some versions walk first. */
        if (!object)
            object = g_hash_table_lookup(attributes, layer->name);
        if (!object || object->config)
            object = mfs_keras_objects_add_unstored(identifier->objects,
                                                    numbering.list ? numbering.list : model);
        /* Duplicates are marked in the config's order. */
        g_queue_unlink(&object->parent->children, &object->among_siblings);
        g_queue_push_tail_link(&object->parent->children, &object->among_siblings);
        bind(identifier, object, layer->record, layer);
        identify(identifier, object);
    }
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

static void bind_list(Identifier *identifier, MfsKerasObject *list, const MfsJsonValue *records)
{
    g_autoptr(GHashTable) counts = new_counts();
    Numbering numbering = {list, counts};
    MFS_JSON_FOREACH (record, records) {
        MfsKerasObject *member =
            mfs_keras_is_record(record) ? next_member(identifier, &numbering, record) : NULL;
        if (member)
            bind(identifier, member, record, NULL);
    }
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
    else if (object->vars && mfs_keras_is_record(setting))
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

/* "dense" for "dense_3". */
static const char *without_count(const Identifier *identifier, const char *text)
{
    const char *last = strrchr(text, '_');
    bool is_counted = last && last[1] && !last[1 + strspn(last + 1, "0123456789")];
    g_autofree char *stem = g_strndup(text, is_counted ? (size_t)(last - text) : strlen(text));
    return keep(identifier, stem);
}

/*
 * For an object that the config does not show. A default name, too, is a class and a count; but
 * only a cell's is read so, since renaming a layer must not rename its weights.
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
    g_autoptr(GHashTable) shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Identifier identifier = {objects, shared};
    if (config)
        bind(&identifier, objects->root, config->model->record, config->model);
    identify(&identifier, objects->root);
}
