/* Reads the records, and finds which layers make up each model. */
#include "layers.h"

#include "modelfs/containers/protobuf/repeated.h"
#include "saved_file.h"

#include "modelfs/base/limits.h"

static void layer_free(void *pointer)
{
    MfsSavedLayer *layer = pointer;
    g_free(layer->name);
    g_free(layer->class_name);
    g_bytes_unref(layer->record);
    g_bytes_unref(layer->object_record);
    g_clear_pointer(&layer->members, g_hash_table_unref);
    g_free(layer);
}

void mfs_saved_layers_free(MfsSavedLayers *layers)
{
    if (!layers)
        return;
    g_ptr_array_unref(layers->all);
    g_hash_table_unref(layers->by_object);
    g_hash_table_unref(layers->by_folder);
    g_free((void *)layers->owners);
    g_bytes_unref(layers->file);
    g_clear_pointer(&layers->config, mfs_keras_config_free);
    g_free(layers);
}

GBytes *mfs_saved_layer_record(const MfsSavedLayer *layer)
{
    return layer->record ? layer->record : layer->object_record;
}

static MfsSavedLayer *add_layer(MfsSavedLayers *layers, const MfsTf2Object *object)
{
    MfsSavedLayer *layer = g_new0(MfsSavedLayer, 1);
    layer->object = object;
    g_ptr_array_add(layers->all, layer);
    return layer;
}

static void add_record(MfsSavedLayers *layers, const MfsTf2Object *object, ProtobufCBinaryData text,
                       bool is_in_object)
{
    if (!object || !mfs_tf2_object_is_keras(object) || object->is_metric)
        return;
    MfsSavedLayer *layer = g_hash_table_lookup(layers->by_object, object);
    if (!layer) {
        layer = add_layer(layers, object);
        g_hash_table_insert(layers->by_object, (void *)object, layer);
    }
    GBytes **record = is_in_object ? &layer->object_record : &layer->record;
    g_bytes_unref(*record);
    *record = g_bytes_new(text.data, text.len);
}

static bool read_file_record(void *context, G_GNUC_UNUSED size_t position, const void *node,
                             G_GNUC_UNUSED GError **error)
{
    MfsSavedLayers *layers = context;
    const Tf__KerasObject *saved = node;
    add_record(layers, mfs_tf2_objects_at(layers->objects, saved->node_id), saved->metadata, false);
    return true;
}

static bool read_file(MfsSavedLayers *layers, MfsFolder *folder, GError **error)
{
    MfsFile *file = mfs_folder_open(folder, MFS_KERAS_METADATA_FILE, error);
    if (!file)
        return false;
    MfsData data = mfs_data_of_file(file);
    MfsRepeated nodes = {MFS_FIELD_NODES, &tf__keras_object__descriptor};
    layers->file = mfs_data_load(&data, MFS_MAX_PROTOBUF_BYTES, error);
    return (layers->file &&
            mfs_repeated_read(layers->file, nodes, read_file_record, layers, error)) ||
           mfs_fail_within(error, MFS_KERAS_METADATA_FILE ": ");
}

static void add_member(MfsSavedLayer *model, MfsSavedLayer *member)
{
    if (!member || member == model)
        return;
    member->is_member = true;
    g_hash_table_insert(model->members, member->name, member);
}

static void add_children(const MfsSavedLayers *layers, MfsSavedLayer *model,
                         const MfsTf2Object *holder)
{
    for (uint32_t i = 0; holder && i < holder->edge_count; i++)
        add_member(model, g_hash_table_lookup(layers->by_object, holder->edges[i].to));
}

static void add_members(MfsSavedLayers *layers, MfsSavedLayer *model,
                        const MfsKerasLayer *described)
{
    model->members = g_hash_table_new(g_str_hash, g_str_equal);
    add_children(layers, model,
                 mfs_tf2_object_child(mfs_tf2_object_child(model->object, "keras_api"), "layers"));
    add_children(layers, model, model->object);
    for (guint i = 0; described->layers && i < described->layers->len; i++) {
        const MfsKerasLayer *input = described->layers->pdata[i];
        if (!input->is_input || !*input->name || g_hash_table_contains(model->members, input->name))
            continue;
        MfsSavedLayer *member = add_layer(layers, NULL);
        member->name = g_strdup(input->name);
        member->class_name = g_strdup(input->class_name);
        member->holder = model;
        add_member(model, member);
    }
}

static bool is_model(const MfsTf2Object *object)
{
    static const char *const identifiers[] = {"_tf_keras_model", "_tf_keras_network",
                                              "_tf_keras_sequential", NULL};
    return g_strv_contains(identifiers, object->identifier);
}

static bool parse_records(MfsSavedLayers *layers, GError **error)
{
    g_autoptr(GPtrArray) models = g_ptr_array_new();
    g_autoptr(GPtrArray) described = g_ptr_array_new();
    g_autoptr(GPtrArray) configs =
        g_ptr_array_new_with_free_func((GDestroyNotify)mfs_keras_config_free);
    for (guint i = 0; i < layers->all->len; i++) {
        MfsSavedLayer *layer = layers->all->pdata[i];
        g_autoptr(MfsKerasConfig) config =
            mfs_keras_config_parse(mfs_saved_layer_record(layer), error);
        if (!config)
            return mfs_fail_within(error, "the Keras record of object %zu: ",
                                   mfs_tf2_object_id(layers->objects, layer->object));
        layer->name = g_strdup(config->model->name);
        layer->class_name = g_strdup(config->model->class_name);
        layer->holds_layers = config->all->len > 1;
        if (is_model(layer->object)) {
            g_ptr_array_add(models, layer);
            g_ptr_array_add(described, config->model);
        }
        if (layer == layers->root)
            layers->config = g_steal_pointer(&config);
        else if (is_model(layer->object))
            g_ptr_array_add(configs, g_steal_pointer(&config));
    }
    for (guint i = 0; i < models->len; i++)
        add_members(layers, models->pdata[i], described->pdata[i]);
    return true;
}

static void mark_layers_in_config(const MfsSavedLayers *layers)
{
    g_autoptr(GHashTable) pairs = mfs_saved_layers_pair(layers, layers->root, layers->config);
    GHashTableIter each;
    g_hash_table_iter_init(&each, pairs);
    for (void *layer; g_hash_table_iter_next(&each, NULL, &layer);)
        ((MfsSavedLayer *)layer)->is_in_config = true;
}

MfsSavedLayers *mfs_saved_layers_read(MfsModel *model, const MfsTf2Objects *objects, GError **error)
{
    g_autoptr(MfsSavedLayers) layers = g_new(MfsSavedLayers, 1);
    *layers = (MfsSavedLayers){
        .objects = objects,
        .catalogue = model->catalogue,
        .all = g_ptr_array_new_with_free_func(layer_free),
        .by_object = g_hash_table_new(NULL, NULL),
        .by_folder = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                           (GDestroyNotify)g_ptr_array_unref),
    };
    for (guint i = 0; i < objects->metadata->len; i++) {
        const MfsTf2KerasRecord *metadata = objects->metadata->pdata[i];
        add_record(layers, metadata->object, metadata->text, true);
    }
    if (mfs_folder_has(model->folder, MFS_KERAS_METADATA_FILE) &&
        !read_file(layers, model->folder, error))
        return NULL;
    layers->root = g_hash_table_lookup(layers->by_object, objects->all);
    if (!parse_records(layers, error))
        return NULL;
    if (layers->config)
        mark_layers_in_config(layers);
    return g_steal_pointer(&layers);
}

static const MfsSavedLayer *find_held(const MfsSavedLayers *layers, const MfsSavedLayer *holder,
                                      const MfsKerasLayer *described)
{
    if (described != described->parent->wrapped)
        return holder->members ? g_hash_table_lookup(holder->members, described->name) : NULL;
    const MfsSavedLayer *wrapped =
        g_hash_table_lookup(layers->by_object, mfs_tf2_object_child(holder->object, "layer"));
    return wrapped && g_str_equal(wrapped->name, described->name) ? wrapped : NULL;
}

GHashTable *mfs_saved_layers_pair(const MfsSavedLayers *layers, const MfsSavedLayer *top,
                                  const MfsKerasConfig *config)
{
    GHashTable *pairs = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(pairs, config->model, (void *)top);
    for (guint i = 1; i < config->all->len; i++) {
        MfsKerasLayer *described = config->all->pdata[i];
        const MfsSavedLayer *holder = g_hash_table_lookup(pairs, described->parent);
        const MfsSavedLayer *saved = holder ? find_held(layers, holder, described) : NULL;
        if (saved)
            g_hash_table_insert(pairs, described, (void *)saved);
    }
    return pairs;
}
