#include "config.h"

#include "record.h"

#include "modelfs/base/text.h"

static char *string_or_empty(const MfsJsonValue *value)
{
    char *text = mfs_json_string(value, NULL);
    return text ? text : g_strdup("");
}

static void free_layer(gpointer pointer)
{
    MfsKerasLayer *layer = pointer;
    g_clear_pointer(&layer->layers, g_ptr_array_unref);
    g_clear_pointer(&layer->by_name, g_hash_table_unref);
    g_free(layer->name);
    g_free(layer->class_name);
    g_free(layer);
}

static void add_member(MfsKerasLayer *model, MfsKerasLayer *layer, GHashTable *name_counts)
{
    layer->occurrence = mfs_keras_count_name(name_counts, layer->record);
    g_ptr_array_add(model->layers, layer);
    if (!*layer->name)
        return;
    MfsKerasLayer *namesake = mfs_keras_layer_find(model, layer->name);
    if (namesake)
        namesake->is_ambiguous = layer->is_ambiguous = true;
    else
        g_hash_table_insert(model->by_name, layer->name, layer);
}

/* The JSON's limit on nesting bounds the recursion. */
static MfsKerasLayer *read_layer(MfsKerasConfig *config, const MfsJsonValue *record,
                                 MfsKerasLayer *parent)
{
    MfsKerasLayer *layer = g_new0(MfsKerasLayer, 1);
    g_ptr_array_add(config->all, layer);
    layer->record = record;
    layer->config = mfs_json_get(record, "config");
    layer->parent = parent;
    layer->name = string_or_empty(mfs_keras_record_name(record));
    layer->class_name = string_or_empty(mfs_json_get(record, "class_name"));
    layer->is_input = g_str_equal(layer->class_name, "InputLayer");

    const MfsJsonValue *members = mfs_keras_record_members(record);
    if (members) {
        layer->layers = g_ptr_array_new();
        layer->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    }
    g_autoptr(GHashTable) counts = members ? mfs_keras_name_counts_new() : NULL;
    MFS_JSON_FOREACH (member, members)
        if (mfs_keras_is_record(member))
            add_member(layer, read_layer(config, member, layer), counts);

    const MfsJsonValue *wrapped = mfs_json_get(layer->config, "layer");
    const MfsJsonValue *backward = mfs_json_get(layer->config, "backward_layer");
    if (mfs_keras_is_record(wrapped))
        layer->wrapped = read_layer(config, wrapped, layer);
    if (mfs_keras_is_record(backward))
        layer->backward = read_layer(config, backward, layer);
    return layer;
}

MfsKerasConfig *mfs_keras_config_parse(GBytes *text, GError **error)
{
    g_autoptr(MfsJson) json = mfs_json_parse(text, error);
    if (!json)
        return NULL;
    if (!mfs_json_is(mfs_json_root(json), MFS_JSON_OBJECT)) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_DAMAGED, "the model's config is no JSON object");
        return NULL;
    }
    MfsKerasConfig *config = g_new0(MfsKerasConfig, 1);
    config->json = g_steal_pointer(&json);
    config->all = g_ptr_array_new_with_free_func(free_layer);
    config->model = read_layer(config, mfs_json_root(config->json), NULL);
    return config;
}

void mfs_keras_config_free(MfsKerasConfig *config)
{
    if (!config)
        return;
    g_ptr_array_unref(config->all);
    mfs_json_free(config->json);
    g_free(config);
}

MfsKerasLayer *mfs_keras_layer_find(const MfsKerasLayer *model, const char *name)
{
    return model && model->by_name ? g_hash_table_lookup(model->by_name, name) : NULL;
}

bool mfs_keras_layer_is_wrapped(const MfsKerasLayer *layer)
{
    for (; layer->parent; layer = layer->parent)
        if (layer == layer->parent->wrapped || layer == layer->parent->backward)
            return true;
    return false;
}

bool mfs_keras_layer_is_frozen(const MfsKerasLayer *layer)
{
    const MfsJsonValue *trainable = mfs_json_get(layer->config, "trainable");
    return trainable && !mfs_json_is_true(trainable);
}

bool mfs_keras_layer_is_functional(const MfsKerasLayer *layer)
{
    return layer->layers && mfs_json_get(layer->config, "output_layers");
}

bool mfs_keras_layer_is_inseparable(const MfsKerasLayer *layer)
{
    return layer->is_ambiguous && mfs_keras_layer_is_functional(layer->parent);
}

bool mfs_keras_layer_must_have_weights(const MfsKerasLayer *layer)
{
    return mfs_text_is_one_of(
        layer->class_name,
        "Dense EinsumDense Embedding PReLU MultiHeadAttention Normalization BatchNormalization "
        "LayerNormalization GroupNormalization SimpleRNN GRU LSTM CuDNNGRU CuDNNLSTM Bidirectional "
        "Conv1D Conv2D Conv3D Conv1DTranspose Conv2DTranspose Conv3DTranspose Convolution1D "
        "Convolution2D Convolution3D SeparableConv1D SeparableConv2D DepthwiseConv1D "
        "DepthwiseConv2D ConvLSTM1D ConvLSTM2D ConvLSTM3D LocallyConnected1D LocallyConnected2D");
}

void mfs_keras_layer_mark_weights(MfsKerasLayer *layer)
{
    for (; layer && !layer->has_weights; layer = layer->parent)
        layer->has_weights = true;
}
