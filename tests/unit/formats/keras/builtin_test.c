#include "formats/keras/native/builtin.h"

#include <criterion/criterion.h>

static const MfsTensor matrix = {.dtype = MFS_DTYPE_FLOAT32, .shape.rank = 2};

/* The names of `count` tensors, parted by spaces. They are matrices, but for the `first`. */
static void expect_reading(const char *class_name, const char *config, size_t count,
                           const MfsTensor *first, const char *expected)
{
    g_autoptr(GBytes) text = g_bytes_new_static(config, strlen(config));
    g_autoptr(MfsJson) json = mfs_json_parse(text, NULL);
    MfsKerasWeights weights = {class_name, mfs_json_root(json), true, count, {first}};
    for (size_t i = 1; i < MIN(count, MFS_KERAS_MAX_WEIGHTS); i++)
        weights.tensors[i] = &matrix;
    const char *names[MFS_KERAS_MAX_WEIGHTS + 1] = {NULL};
    g_autofree char *found =
        mfs_keras_builtin_names(&weights, names) ? g_strjoinv(" ", (char **)names) : g_strdup("");
    cr_expect_str_eq(found, expected, "%s %s: %s", class_name, config, found);
}

Test(builtin, the_count_alone_may_allow_one_reading)
{
    expect_reading("dense", "{}", 1, &matrix, "kernel");
    expect_reading("batch_normalization", "{}", 2, &matrix, "moving_mean moving_variance");
    expect_reading("batch_normalization", "{}", 4, &matrix,
                   "gamma beta moving_mean moving_variance");
}

Test(builtin, the_config_settles_what_the_count_cannot)
{
    expect_reading("batch_normalization", "{}", 3, &matrix, "");
    expect_reading("batch_normalization", "{\"scale\": false}", 3, &matrix,
                   "beta moving_mean moving_variance");
}

Test(builtin, what_fits_no_reading_has_no_names)
{
    expect_reading("dense", "{}", 3, &matrix, "");
    expect_reading("dense", "{}", 100, &matrix, "");
    expect_reading("dense", "{}", 2, NULL, "");
    expect_reading("dense", "{\"use_bias\": false}", 2, &matrix, "");
    expect_reading("dens", "{}", 2, &matrix, "");
    expect_reading("attention", "{}", 2, &matrix, "");
}

Test(builtin, a_quantized_kernel_is_followed_by_its_scale)
{
    const MfsTensor bytes = {.dtype = MFS_DTYPE_INT8, .shape.rank = 2};
    expect_reading("dense", "{}", 2, &bytes, "kernel kernel_scale");
    expect_reading("dense", "{}", 3, &bytes, "kernel bias kernel_scale");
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
