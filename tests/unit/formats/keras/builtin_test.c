#include "formats/keras/native/builtin.h"

#include <criterion/criterion.h>

/* `text` is a shape such as "3x4", after "i" for int8 or "u" for uint8. "-" is a scalar. */
static MfsTensor parse_tensor(const char *text, uint64_t *dims)
{
    MfsTensor tensor = {.dtype = MFS_DTYPE_FLOAT32, .shape.dims = dims};
    if (g_ascii_isalpha(*text))
        tensor.dtype = *text++ == 'i' ? MFS_DTYPE_INT8 : MFS_DTYPE_UINT8;
    for (; *text; text++)
        if (g_ascii_isdigit(*text))
            dims[tensor.shape.rank++] = (uint64_t)(*text - '0');
    return tensor;
}

/* `shapes` and `expected`, the names, are parted by spaces. */
static void expect_reading(const char *class_name, const char *config, const char *shapes,
                           const char *expected)
{
    g_autoptr(GBytes) text = g_bytes_new_static(config, strlen(config));
    g_autoptr(MfsJson) json = mfs_json_parse(text, NULL);
    g_auto(GStrv) words = g_strsplit(shapes, " ", -1);
    MfsKerasWeights weights = {class_name, mfs_json_root(json), true, g_strv_length(words)};
    MfsTensor tensors[MFS_KERAS_MAX_WEIGHTS];
    uint64_t dims[MFS_KERAS_MAX_WEIGHTS][5];
    for (size_t i = 0; i < MIN(weights.count, MFS_KERAS_MAX_WEIGHTS); i++) {
        tensors[i] = parse_tensor(words[i], dims[i]);
        weights.tensors[i] = g_str_equal(words[i], "?") ? NULL : &tensors[i];
    }
    const char *names[MFS_KERAS_MAX_WEIGHTS + 1] = {NULL};
    g_autofree char *found =
        mfs_keras_builtin_names(&weights, names) ? g_strjoinv(" ", (char **)names) : g_strdup("");
    cr_expect_str_eq(found, expected, "%s %s: %s", class_name, shapes, found);
}

Test(builtin, the_count_alone_may_allow_one_reading)
{
    expect_reading("dense", "{}", "3x4", "kernel");
    expect_reading("batch_normalization", "{}", "4 4", "moving_mean moving_variance");
    expect_reading("batch_normalization", "{}", "4 4 4 4",
                   "gamma beta moving_mean moving_variance");
}

Test(builtin, the_config_settles_what_the_count_cannot)
{
    expect_reading("batch_normalization", "{}", "4 4 4", "");
    expect_reading("batch_normalization", "{\"scale\": false}", "4 4 4",
                   "beta moving_mean moving_variance");
}

Test(builtin, what_fits_no_reading_has_no_names)
{
    expect_reading("dense", "{}", "3x4 4 4", "");
    expect_reading("dense", "{}", "3x4 4 4 4 4 4 4 4 4 4 4", "");
    expect_reading("dense", "{}", "? 4", "");
    expect_reading("dense", "{\"use_bias\": false}", "3x4 4", "");
    expect_reading("dens", "{}", "3x4 4", "");
}

Test(builtin, a_custom_namesake_shows_by_its_shapes)
{
    expect_reading("dense", "{}", "4 3x4", "");
    expect_reading("dense", "{}", "3x4 3", "");
    expect_reading("conv2d", "{}", "3x2x4 4", "");
    expect_reading("conv2d_transpose", "{}", "3x3x4x2 4", "kernel bias");
    expect_reading("layer_normalization", "{}", "4 5", "");
    expect_reading("embedding", "{}", "3x4 4x3", "");
    expect_reading("attention", "{}", "3x4 4", "");
    expect_reading("attention", "{}", "- -", "scale concat_score_weight");
}

Test(builtin, quantized_layers)
{
    expect_reading("dense", "{}", "i3x4 4", "kernel kernel_scale");
    expect_reading("dense", "{}", "i3x4 4 4", "kernel bias kernel_scale");
    expect_reading("dense", "{}", "u2x3 4x1 u4x1 3", "kernel kernel_scale kernel_zero g_idx");
    expect_reading("dense", "{}", "4 u2x3 4x1 3", "bias kernel kernel_scale g_idx");
    expect_reading("dense", "{}", "u2x3 4x1 3 3", "kernel kernel_scale awq_scales g_idx");
    expect_reading("dense", "{}", "4 u2x3 4x1 3 3", "bias kernel kernel_scale awq_scales g_idx");
}

Test(builtin, classes_are_spelled_as_in_stored_paths)
{
    static const char *const cases[][3] = {
        {"Conv2DTranspose", "conv2d_transpose", "conv2d_transpose"},
        {"LeakyReLU", "leaky_re_lu", "leaky_re_lu"},
        {"LSTMCell", "lstm_cell", "lstm_cell"},
        {"CuDNNLSTM", "cu_dnnlstm", "cu_dnnlstm"},
        {"Package>MyBlock", "my_block", "my_block"},
        {"_Hidden", "private__hidden", "__hidden"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *keras2 = mfs_keras_path_class(cases[i][0], false);
        g_autofree char *keras3 = mfs_keras_path_class(cases[i][0], true);
        cr_expect_str_eq(keras2, cases[i][1]);
        cr_expect_str_eq(keras3, cases[i][2]);
    }
}
