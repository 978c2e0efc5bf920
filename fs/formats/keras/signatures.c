/*
 * A model's inputs and outputs. A config states the shapes of inputs only, so those of outputs
 * are followed through the layers, as far as a layer's class leaves no doubt.
 */
#include "config.h"

#include "graph.h"
#include "modelfs/base/text.h"
#include "modelfs/formats/format.h"
#include "record.h"

#define MAX_RANK 8
#define UNKNOWN (-1)

typedef struct {
    int rank;
    int64_t dims[MAX_RANK];
} Shape;

static const Shape unknown_shape = {.rank = UNKNOWN};

static int64_t read_size(const MfsJsonValue *value)
{
    int64_t size = 0;
    return mfs_json_integer(value, &size) && size >= 0 ? size : UNKNOWN;
}

static Shape read_shape(const MfsJsonValue *value)
{
    if (mfs_json_is(value, MFS_JSON_OBJECT)) /* a SavedModel's __tuple__ or TensorShape */
        value = mfs_json_get(value, "items");
    if (!mfs_json_is(value, MFS_JSON_ARRAY) || mfs_json_count(value) > MAX_RANK)
        return unknown_shape;
    Shape shape = {0};
    MFS_JSON_FOREACH (dim, value) {
        if (!mfs_json_is(dim, MFS_JSON_NUMBER) && !mfs_json_is(dim, MFS_JSON_NULL))
            return unknown_shape;
        shape.dims[shape.rank++] = read_size(dim);
    }
    return shape;
}

static const MfsJsonValue *either(const MfsJsonValue *object, const char *key, const char *other)
{
    const MfsJsonValue *value = mfs_json_get(object, key);
    return value && !mfs_json_is(value, MFS_JSON_NULL) ? value : mfs_json_get(object, other);
}

/* What a layer says of its own input. */
static Shape stated_input(const MfsKerasLayer *layer)
{
    const MfsJsonValue *value = either(layer->config, "batch_input_shape", "batch_shape");
    if (!value)
        value = mfs_json_get(layer->config, "build_input_shape");
    if (!value)
        value = mfs_json_get(mfs_json_get(layer->record, "build_config"), "input_shape");
    if (!value && layer->layers && layer->layers->len > 0)
        return stated_input(layer->layers->pdata[0]);
    return read_shape(value);
}

/* The batch size of `input`, and no other size known. */
static Shape of_rank(int rank, Shape input)
{
    Shape shape = {.rank = rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = i == 0 && input.rank > 0 ? input.dims[0] : UNKNOWN;
    return shape;
}

static Shape with_size(Shape shape, int axis, const MfsJsonValue *size)
{
    if (axis > 0 && axis < shape.rank)
        shape.dims[axis] = read_size(size);
    return shape;
}

static Shape after_batch(Shape input, Shape rest)
{
    if (rest.rank == UNKNOWN || rest.rank == MAX_RANK)
        return unknown_shape;
    Shape shape = of_rank(rest.rank + 1, input);
    memcpy(shape.dims + 1, rest.dims, sizeof(int64_t) * (size_t)rest.rank);
    return shape;
}

static int channel_axis(const MfsJsonValue *config, int rank)
{
    bool first = mfs_json_equals(mfs_json_get(config, "data_format"), "channels_first") ||
                 mfs_json_equals(mfs_json_get(config, "dim_ordering"), "th");
    return first ? 1 : rank - 1;
}

/* The rank at which a layer such as Conv2D works, or 0. */
static int spatial_rank(const char *class_name)
{
    for (const char *at = class_name; *at; at++)
        if (*at >= '1' && *at <= '3' && at[1] == 'D')
            return *at - '0' + 2;
    return 0;
}

static Shape spatial_output(const MfsKerasLayer *layer, Shape input, int rank)
{
    int axis = channel_axis(layer->config, rank);
    if (strstr(layer->class_name, "LSTM"))
        return unknown_shape;
    if (strstr(layer->class_name, "Conv"))
        return with_size(of_rank(rank, input), axis, either(layer->config, "filters", "nb_filter"));
    if (!mfs_text_is_one_of(layer->class_name,
                            "ZeroPadding1D ZeroPadding2D UpSampling1D UpSampling2D") &&
        !strstr(layer->class_name, "Pool"))
        return unknown_shape;
    int64_t channels = input.rank == rank ? input.dims[axis] : UNKNOWN;
    bool flattens = g_str_has_prefix(layer->class_name, "Global") &&
                    !mfs_json_is_true(mfs_json_get(layer->config, "keepdims"));
    Shape shape = of_rank(flattens ? 2 : rank, input);
    shape.dims[flattens ? 1 : axis] = channels;
    return shape;
}

static Shape recurrent_output(const MfsKerasLayer *layer, Shape input, const MfsJsonValue *units)
{
    if (mfs_json_is_true(mfs_json_get(layer->config, "return_state")))
        return unknown_shape;
    if (!mfs_json_is_true(mfs_json_get(layer->config, "return_sequences")))
        return with_size(of_rank(2, input), 1, units);
    return with_size(input.rank == 3 ? input : of_rank(3, input), 2, units);
}

static Shape model_output(const MfsKerasLayer *model, Shape input);

static Shape layer_output(const MfsKerasLayer *layer, Shape input)
{
    const char *kind = layer->class_name;
    const MfsJsonValue *units = either(layer->config, "units", "output_dim");
    if (layer->layers)
        return model_output(layer, input);
    if (mfs_text_is_one_of(
            kind, "InputLayer Activation Softmax ReLU LeakyReLU PReLU ELU Dropout Masking "
                  "SpatialDropout1D SpatialDropout2D GaussianNoise Rescaling Identity "
                  "BatchNormalization LayerNormalization GroupNormalization Normalization"))
        return input;
    if (g_str_equal(kind, "Dense"))
        return with_size(input, input.rank - 1, units);
    if (g_str_equal(kind, "Flatten"))
        return of_rank(2, input);
    if (g_str_equal(kind, "Reshape"))
        return after_batch(input, read_shape(mfs_json_get(layer->config, "target_shape")));
    if (mfs_text_is_one_of(kind, "LSTM GRU SimpleRNN"))
        return recurrent_output(layer, input, units);
    if (g_str_equal(kind, "TimeDistributed") && layer->wrapped &&
        g_str_equal(layer->wrapped->class_name, "Dense"))
        return layer_output(layer->wrapped, input);
    if (g_str_equal(kind, "Bidirectional") && layer->wrapped &&
        !mfs_json_is(mfs_json_get(layer->config, "merge_mode"), MFS_JSON_NULL))
        return recurrent_output(layer->wrapped, input, NULL);
    return spatial_rank(kind) ? spatial_output(layer, input, spatial_rank(kind)) : unknown_shape;
}

/* Layers such as Add broadcast their inputs, and Concatenate joins them along one axis. */
static Shape merged_output(const MfsKerasCall *call, const Shape *shapes)
{
    const char *kind = call->layer->class_name;
    if (!mfs_text_is_one_of(kind, "Add Subtract Multiply Average Maximum Minimum Concatenate"))
        return unknown_shape;
    Shape shape = shapes[((MfsKerasCall *)call->inputs->pdata[0])->index];
    for (guint i = 1; i < call->inputs->len; i++) {
        const Shape *other = &shapes[((MfsKerasCall *)call->inputs->pdata[i])->index];
        if (other->rank != shape.rank)
            return unknown_shape;
        for (int axis = 0; axis < shape.rank; axis++)
            if (other->dims[axis] != shape.dims[axis])
                shape.dims[axis] = UNKNOWN;
    }
    return g_str_equal(kind, "Concatenate") ? of_rank(shape.rank, shape) : shape;
}

static Shape call_input(const MfsKerasCall *call, const Shape *shapes, Shape model_input)
{
    /* Keras 3 notes the shape of every argument. An upgrade from Keras 2 leaves it empty. */
    const MfsJsonValue *argument = mfs_json_first(mfs_json_get(call->node, "args"));
    Shape shape = read_shape(mfs_json_get(mfs_json_get(argument, "config"), "shape"));
    if (shape.rank > 0)
        return shape;
    if (call->inputs->len > 0)
        return shapes[((MfsKerasCall *)call->inputs->pdata[0])->index];
    shape = stated_input(call->layer);
    return shape.rank == UNKNOWN ? model_input : shape;
}

/* The shape that each call gives, by its index. */
static Shape *follow_shapes(const MfsKerasGraph *graph, Shape model_input)
{
    Shape *shapes = g_new0(Shape, graph->calls->len + 1);
    g_autoptr(GHashTable) followed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < graph->needed->len; i++) {
        const MfsKerasCall *call = graph->needed->pdata[i];
        Shape shape = unknown_shape;
        /* To follow nested models once a call would take exponential time. */
        if (!call->layer->layers || g_hash_table_add(followed, (gpointer)call->layer))
            shape = layer_output(call->layer, call_input(call, shapes, model_input));
        if (shape.rank == UNKNOWN && call->inputs->len > 1)
            shape = merged_output(call, shapes);
        shapes[call->index] = shape;
    }
    return shapes;
}

static Shape model_output(const MfsKerasLayer *model, Shape input)
{
    g_autoptr(MfsKerasGraph) graph = mfs_keras_graph_new(model, NULL);
    if (!graph || graph->outputs->len != 1)
        return unknown_shape;
    g_autofree Shape *shapes = follow_shapes(graph, input);
    return shapes[((MfsKerasCall *)graph->outputs->pdata[0])->index];
}

/* A nested model has no dtype of its own. Where it has several outputs, the first stands in. */
static const MfsKerasLayer *innermost_output(const MfsKerasLayer *layer)
{
    g_autoptr(GPtrArray) outputs = mfs_keras_output_layers(layer->record);
    const MfsKerasLayer *inner =
        outputs->len > 0 ? mfs_keras_layer_find(layer, outputs->pdata[0]) : NULL;
    return inner ? innermost_output(inner) : layer;
}

/* A layer's dtype is a string, or the record of a policy such as "mixed_float16". */
static char *dtype_of(const MfsKerasLayer *layer)
{
    const MfsJsonValue *value = either(layer->config, "dtype", "input_dtype");
    if (mfs_json_is(value, MFS_JSON_OBJECT))
        value = mfs_json_get(mfs_json_get(value, "config"), "name");
    g_autofree char *dtype = mfs_json_string(value, NULL);
    if (!dtype)
        return g_strdup("float32"); /* Keras's default */
    return g_strdup(g_str_has_prefix(dtype, "mixed_") ? dtype + strlen("mixed_") : dtype);
}

static void append_row(GString *out, const MfsKerasLayer *model, const char *direction,
                       const char *name, const MfsKerasLayer *layer, Shape shape)
{
    g_autoptr(GString) text = g_string_new(shape.rank == UNKNOWN ? "?" : "[");
    for (int i = 0; i < shape.rank; i++)
        mfs_signature_append_length(text, shape.dims[i]);
    g_string_append(text, shape.rank == UNKNOWN ? "" : "]");
    g_autofree char *dtype = dtype_of(layer);
    mfs_signature_append(out, *model->name ? model->name : "model", direction, name, dtype,
                         text->str);
}

static void append_inputs(const MfsKerasLayer *model, GString *out)
{
    const MfsJsonValue *listed = mfs_json_get(model->config, "input_layers");
    g_autoptr(GArray) inputs = mfs_keras_references(listed);
    for (guint i = 0; i < inputs->len; i++) {
        const MfsJsonValue *token = g_array_index(inputs, MfsKerasReference, i).name;
        g_autofree char *name = mfs_json_string(token, NULL);
        const MfsKerasLayer *layer = mfs_keras_layer_find(model, name);
        if (layer)
            append_row(out, model, "input", name, layer, stated_input(layer));
    }
    if (listed)
        return;
    /* A Sequential without an InputLayer names its input after its first layer. */
    const MfsKerasLayer *first = model->layers->pdata[0];
    g_autofree char *name = g_strconcat(first->name, first->is_input ? "" : "_input", NULL);
    append_row(out, model, "input", name, first, stated_input(model));
}

void mfs_keras_append_signatures(const MfsKerasConfig *config, GString *out)
{
    const MfsKerasLayer *model = config->model;
    if (!model->layers)
        return;
    append_inputs(model, out);
    g_autoptr(MfsKerasGraph) graph = mfs_keras_graph_new(model, NULL);
    g_autofree Shape *shapes = graph ? follow_shapes(graph, stated_input(model)) : NULL;
    g_autoptr(GPtrArray) layers = mfs_keras_output_layers(model->record);
    g_autoptr(GPtrArray) names = mfs_keras_output_names(layers);
    for (guint i = 0; i < layers->len; i++) {
        const MfsKerasLayer *layer = mfs_keras_layer_find(model, layers->pdata[i]);
        const MfsKerasCall *call = graph ? graph->outputs->pdata[i] : NULL;
        if (layer)
            append_row(out, model, "output", names->pdata[i], innermost_output(layer),
                       call ? shapes[call->index] : unknown_shape);
    }
}
