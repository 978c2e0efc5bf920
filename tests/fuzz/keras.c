/* A stored Keras config is read and renamed. What follows a NUL is written over it by the user. */
#include "fuzz.h"

#include "formats/keras/renames.h"

static MfsKerasRenames *rename_every_layer(const MfsKerasConfig *config)
{
    MfsKerasRenames *renames = mfs_keras_renames_new();
    for (guint i = 0; i < config->all->len; i++) {
        g_autofree char *name = g_strdup_printf("renamed \"%u\"", i);
        mfs_keras_renames_set(renames, config->all->pdata[i], name);
    }
    return renames;
}

static void check_renaming(GBytes *text, const MfsKerasConfig *config,
                           const MfsKerasRenames *renames)
{
    GError *error = NULL;
    g_autoptr(GBytes) new_text = mfs_keras_rename_record(text, renames, &error);
    g_assert_no_error(error);
    g_autoptr(MfsKerasConfig) renamed = mfs_keras_config_parse(new_text, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(renamed->all->len, ==, config->all->len);
    /* A rename never leaves a reference behind. */
    if (fuzz_outcome(mfs_keras_check_references(config, &error), &error))
        mfs_keras_check_references(renamed, &error);
    g_assert_no_error(error);
}

static void write_over(GBytes *text, const MfsKerasConfig *config, const MfsKerasRenames *renames)
{
    GError *error = NULL;
    MfsKerasBinding binding = g_bytes_get_size(text) % (MFS_KERAS_BOUND_BY_NAME + 1);
    g_autoptr(GBytes) shown = mfs_keras_rename_record(text, renames, NULL);
    g_autoptr(GBytes) record =
        mfs_keras_accept_record(shown ? shown : text, config, renames, binding, &error);
    fuzz_outcome(record, &error);
    g_autoptr(GBytes) renamed = mfs_keras_rename_compile(text, config->model, renames, &error);
    fuzz_outcome(renamed, &error);
    g_autoptr(GBytes) settings =
        mfs_keras_accept_compile(renamed ? renamed : text, config, renames, &error);
    fuzz_outcome(settings, &error);
}

void fuzz_keras(GBytes *input)
{
    GError *error = NULL;
    g_autoptr(GBytes) stored = NULL;
    g_autoptr(GBytes) written = NULL;
    fuzz_split(input, &stored, &written);
    g_autoptr(MfsKerasConfig) config = mfs_keras_config_parse(stored, &error);
    if (!fuzz_outcome(config, &error))
        return;
    for (guint i = 0; i < config->all->len; i += 2)
        mfs_keras_layer_mark_weights(config->all->pdata[i]);
    g_autoptr(GString) signatures = g_string_new(NULL);
    mfs_keras_append_signatures(config, signatures);
    g_autoptr(MfsKerasRenames) renames = rename_every_layer(config);
    check_renaming(stored, config, renames);
    write_over(written, config, renames);
}
