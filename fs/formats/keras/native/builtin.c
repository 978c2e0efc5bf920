/* From the sources of Keras 2.15, tf_keras 2.19 and Keras 3.15: build(), save_own_variables(). */
#include "builtin.h"

#include "modelfs/base/text.h"

#include <string.h>

/* Weights that a layer may lack. Those of a row with one flag come and go together. */
enum { MAYBE = 1, MAYBE_2 = 2, MAYBE_3 = 4, ALL_OPTIONS = 7 };

typedef enum { IN_ALL, IN_KERAS2, IN_KERAS3 } Versions;

/*
 * A weight's `shape` has one character for each axis. '.' is any size, and a letter is a size that
 * is the same wherever the row has that letter. Before those may come, in this order:
 *   '#'  the weight has the row's `quantized` type;
 *   '='  all the weights with this mark have one shape;
 *   '*'  any further axes, or '@': one axis for each dimension in the class's name, as "conv2d".
 */
typedef struct {
    const char *name;
    const char *shape;
    unsigned option;
} Weight;

typedef struct {
    const char *classes;
    Weight weights[MFS_KERAS_MAX_WEIGHTS];
    Versions versions;
    MfsDtype quantized; /* the type of its first tensor of bytes, if it has one */
} Row;

#define DENSE "dense einsum_dense"
#define EMBEDDING "embedding reversible_embedding"
#define DEPTHWISE "depthwise_conv1d depthwise_conv2d"
#define ATTENTION "multi_head_attention grouped_query_attention group_query_attention"
#define KERNEL_COPY "kernel_copy"

/* clang-format off */
static const Row rows[] = {
    {"dense", {{"kernel", ".o"}, {"bias", "o", MAYBE}}},
    {"einsum_dense locally_connected1d locally_connected2d",
     {{"kernel", "*."}, {"bias", "*.", MAYBE}}},
    {"conv1d conv2d conv3d", {{"kernel", "@.o"}, {"bias", "o", MAYBE}}},
    {"conv1d_transpose conv2d_transpose conv3d_transpose",
     {{"kernel", "@o."}, {"bias", "o", MAYBE}}},
    /* int8 and int4 */
    {DENSE, {{"kernel", "#*."}, {"bias", "*.", MAYBE}, {"kernel_scale", "*"},
             {"kernel_zero", "*.", MAYBE_2}, {"g_idx", ".", MAYBE_2}}, .quantized = MFS_DTYPE_INT8},
    /* GPTQ and AWQ, which Keras 3.15 saves without their kernel_zero */
    {DENSE, {{"bias", "*.", MAYBE}, {"kernel", "#.i"}, {"kernel_scale", "og"},
             {"kernel_zero", "og", MAYBE_2}, {"awq_scales", "i", MAYBE_3}, {"g_idx", "i"}},
     .quantized = MFS_DTYPE_UINT8},
    /* float8 */
    {DENSE, {{"kernel", "*."}, {"bias", "*.", MAYBE}, {"inputs_scale", ""},
             {"inputs_amax_history", "h"}, {"kernel_scale", ""}, {"kernel_amax_history", "h"},
             {"outputs_grad_scale", ""}, {"outputs_grad_amax_history", "h"}}},
    {"separable_conv1d separable_conv2d",
     {{"depthwise_kernel", "@.."}, {"pointwise_kernel", "@.o"}, {"bias", "o", MAYBE}}},
    {DEPTHWISE, {{"depthwise_kernel", "@.."}, {"bias", ".", MAYBE}}, IN_KERAS2},
    {DEPTHWISE, {{"kernel", "@.."}, {"bias", ".", MAYBE}}, IN_KERAS3},
    {"embedding", {{"embeddings", ".."}}},
    {"reversible_embedding", {{"embeddings", "io"}, {"reverse_embeddings", "oi", MAYBE}}},
    {EMBEDDING, {{"embeddings", "#.."}, {"embeddings_scale", "*."}, {"embeddings_zero", "*.", MAYBE},
                 {"g_idx", ".", MAYBE}, {"reverse_embeddings", "#..", MAYBE_2},
                 {"reverse_embeddings_scale", "*.", MAYBE_2}}, .quantized = MFS_DTYPE_INT8},
    {"reversible_embedding",
     {{"embeddings", "#.."}, {"embeddings_scale", "*."}, {"embeddings_zero", "*."}, {"g_idx", "."},
      {"reverse_embeddings", "#.."}, {"reverse_embeddings_scale", "*."},
      {"reverse_embeddings_zero", "*."}}, .quantized = MFS_DTYPE_INT8},
    {"batch_normalization sync_batch_normalization",
     {{"gamma", "=*.", MAYBE}, {"beta", "=*.", MAYBE_2}, {"moving_mean", "=*."},
      {"moving_variance", "=*."}, {"moving_stddev", "=*.", MAYBE_3},
      {"renorm_mean", "=*.", MAYBE_3}, {"renorm_stddev", "=*.", MAYBE_3}}},
    {"layer_normalization group_normalization",
     {{"gamma", "=*.", MAYBE}, {"beta", "=*.", MAYBE_2}}},
    {"rms_normalization additive_attention", {{"scale", "*."}}},
    {"spectral_normalization", {{KERNEL_COPY, "*.o", MAYBE}, {"vector_u", ".o"}}},
    {"normalization", {{"mean", "=*"}, {"variance", "=*"}, {"count", ""}}},
    {"attention", {{"scale", "", MAYBE}, {"concat_score_weight", "", MAYBE_2}}},
    {"lstm_cell gru_cell simple_rnn_cell",
     {{"kernel", ".g"}, {"recurrent_kernel", ".g"}, {"bias", "*g", MAYBE}}},
    {"conv_lstm_cell", {{"kernel", "*..g"}, {"recurrent_kernel", "*..g"}, {"bias", "g", MAYBE}}},
    {"cu_dnnlstm cu_dnngru", {{"kernel", ".g"}, {"recurrent_kernel", ".g"}, {"bias", ".", MAYBE}}},
    {"p_re_lu", {{"alpha", "*"}}},
    {"stft_spectrogram", {{"real_kernel", "=...", MAYBE}, {"imag_kernel", "=...", MAYBE_2}}},
    {"discretization", {{"summary", ".."}}},
    {"random_fourier_features", {{"kernel_scale", "*"}, {"unscaled_kernel", ".o"}, {"bias", "o"}}},
};
/* clang-format on */

/* Where the config's `key` has that JSON `value`, it settles whether the layer has `weight`. */
static const struct {
    const char *weight, *key, *value;
    bool present;
} settings[] = {
    {"bias", "use_bias", "true", true},
    {"bias", "use_bias", "false", false},
    {"bias", "bias_axes", "null", false},
    {"gamma", "scale", "false", false},
    {"beta", "center", "false", false},
    {"beta", "rms_scaling", "true", false},
    {"scale", "use_scale", "false", false},
    {"concat_score_weight", "score_mode", "\"dot\"", false},
    {"real_kernel", "mode", "\"imag\"", false},
    {"imag_kernel", "mode", "\"real\"", false},
    {"reverse_embeddings", "tie_weights", "true", false},
    {"reverse_embeddings", "tie_weights", "false", true},
};

static const MfsKerasPart parts[] = {
    {"lstm", "cell", "lstm_cell", "lstm_cell"},
    {"gru", "cell", "gru_cell", "gru_cell"},
    {"simple_rnn", "cell", "simple_rnn_cell", "simple_rnn_cell"},
    {"conv_lstm1d conv_lstm2d conv_lstm3d", "cell", "conv_lstm_cell", "conv_lstm_cell", true},
    {"rnn", "cell"},
    {"bidirectional", "forward_layer"},
    {"bidirectional", "backward_layer"},
    {"time_distributed spectral_normalization", "layer", .is_unscoped = true},
    {ATTENTION, "query_dense", "einsum_dense", "query"},
    {ATTENTION, "key_dense", "einsum_dense", "key"},
    {ATTENTION, "value_dense", "einsum_dense", "value"},
    {ATTENTION, "gate_dense", "einsum_dense", "gate"},
    {ATTENTION, "output_dense", "einsum_dense", "attention_output"},
};

static bool row_applies(const Row *row, const MfsKerasWeights *weights)
{
    MfsDtype quantized = MFS_DTYPE_OPAQUE;
    for (size_t i = weights->count; i-- > 0;) {
        const MfsTensor *tensor = weights->tensors[i];
        if (tensor->dtype == MFS_DTYPE_INT8 || tensor->dtype == MFS_DTYPE_UINT8)
            quantized = tensor->dtype;
    }
    return row->quantized == quantized &&
           row->versions != (weights->is_keras3 ? IN_KERAS2 : IN_KERAS3) &&
           mfs_text_is_one_of(weights->class_name, row->classes);
}

static bool config_allows(const MfsJsonValue *config, const char *weight, bool present)
{
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        if (settings[i].present == present || strcmp(settings[i].weight, weight) != 0)
            continue;
        if (mfs_json_text_is(mfs_json_get(config, settings[i].key), settings[i].value))
            return false;
    }
    return true;
}

/* What the shapes that have been matched so far demand of the next. */
typedef struct {
    const uint64_t *sizes['z' - 'a' + 1];
    const MfsShape *common;
} Demands;

/* The 2 of "conv2d". */
static int dimensions_of(const char *class_name)
{
    const char *digit = strpbrk(class_name, "123");
    return digit ? *digit - '0' : 0;
}

static bool has_axes(MfsShape shape, const char *pattern, const char *class_name, Demands *demands)
{
    char mark = *pattern;
    pattern += mark == '*' || mark == '@';
    int first = shape.rank - (int)strlen(pattern);
    if (first < 0 || (mark != '*' && first != (mark == '@' ? dimensions_of(class_name) : 0)))
        return false;
    for (const uint64_t *size = *pattern ? shape.dims + first : NULL; *pattern; pattern++, size++) {
        if (*pattern == '.')
            continue;
        const uint64_t **known = &demands->sizes[*pattern - 'a'];
        if (*known && **known != *size)
            return false;
        *known = size;
    }
    return true;
}

static bool has_shape(const MfsTensor *tensor, const char *pattern, const Row *row,
                      const char *class_name, Demands *demands)
{
    if (*pattern == '#' && tensor->dtype != row->quantized)
        return false;
    pattern += *pattern == '#';
    if (*pattern == '=') {
        if (demands->common && !mfs_shape_equal(*demands->common, tensor->shape))
            return false;
        demands->common = &tensor->shape;
        pattern++;
    }
    return has_axes(tensor->shape, pattern, class_name, demands);
}

/* Reads the tensors as the row's weights with these `options`, if they can be that. */
static bool read_as(const Row *row, unsigned options, const MfsKerasWeights *weights,
                    const char **names)
{
    size_t count = 0;
    unsigned used = 0;
    Demands demands = {0};
    for (size_t i = 0; i < MFS_KERAS_MAX_WEIGHTS && row->weights[i].name; i++) {
        const Weight *weight = &row->weights[i];
        bool present = (weight->option & options) == weight->option;
        used |= weight->option;
        if (weight->option && !config_allows(weights->config, weight->name, present))
            return false;
        if (!present)
            continue;
        if (count == weights->count ||
            !has_shape(weights->tensors[count], weight->shape, row, weights->class_name, &demands))
            return false;
        names[count++] = weight->name;
    }
    return count == weights->count && (options & ~used) == 0;
}

bool mfs_keras_builtin_names(const MfsKerasWeights *weights, const char **names)
{
    if (weights->count > MFS_KERAS_MAX_WEIGHTS)
        return false;
    for (size_t i = 0; i < weights->count; i++)
        if (!weights->tensors[i])
            return false;
    size_t readings = 0;
    for (const Row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        if (!row_applies(row, weights))
            continue;
        for (unsigned options = 0; options <= ALL_OPTIONS; options++) {
            const char *reading[MFS_KERAS_MAX_WEIGHTS];
            if (read_as(row, options, weights, reading) && readings++ == 0)
                memcpy(names, reading, weights->count * sizeof *names);
        }
    }
    return readings == 1;
}

bool mfs_keras_builtin_is_copy(const char *weight_name)
{
    return strcmp(weight_name, KERNEL_COPY) == 0;
}

const MfsKerasPart *mfs_keras_builtin_part(const char *owner, const char *attribute)
{
    /* Versions differ in which attributes are private. */
    attribute += attribute[0] == '_';
    for (const MfsKerasPart *part = parts; owner && part < parts + G_N_ELEMENTS(parts); part++)
        if (strcmp(part->attribute, attribute) == 0 && mfs_text_is_one_of(owner, part->owners))
            return part;
    return NULL;
}

char *mfs_keras_path_class(const char *python_class, bool is_keras3)
{
    const char *package_end = strrchr(python_class, '>');
    const char *start = package_end ? package_end + 1 : python_class;
    GString *out = g_string_new(start[0] == '_' && !is_keras3 ? "private" : "");
    for (const char *at = start; *at; at++) {
        if (at > start && g_ascii_isupper(*at) &&
            (g_ascii_islower(at[1]) || g_ascii_islower(at[-1])))
            g_string_append_c(out, '_');
        g_string_append_c(out, g_ascii_tolower(*at));
    }
    return g_string_free(out, false);
}
