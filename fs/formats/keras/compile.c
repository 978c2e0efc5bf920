#include "compile.h"

#include "record.h"

const char *const mfs_keras_per_output_settings[] = {
    "loss", "loss_weights", "metrics", "weighted_metrics", "sample_weight_mode", NULL};

const MfsJsonValue *mfs_keras_compile_dictionary(const MfsJsonValue *settings, const char *name)
{
    const MfsJsonValue *setting = mfs_json_get(settings, name);
    /* A SavedModel writes a tuple as {"class_name": "__tuple__", "items": [...]}. */
    bool is_one_value = mfs_keras_is_record(setting) ||
                        mfs_json_equals(mfs_json_get(setting, "class_name"), "__tuple__");
    return mfs_json_is(setting, MFS_JSON_OBJECT) && !is_one_value ? setting : NULL;
}

/* The tf.keras of TensorFlow 2.1 and earlier calls itself 2.2.4. */
static bool is_before_tensorflow_2_2(MfsKerasVersion version)
{
    return mfs_keras_version_is_before(version, 2, 3);
}

/* The keys of all the dictionaries that are not in the set `excluded`, which may be NULL. */
static GPtrArray *keys_outside(const MfsJsonValue *settings, GHashTable *excluded)
{
    GPtrArray *keys = g_ptr_array_new();
    for (const char *const *name = mfs_keras_per_output_settings; *name; name++) {
        MFS_JSON_FOREACH (key, mfs_keras_compile_dictionary(settings, *name)) {
            g_autofree char *text = mfs_json_string(key, NULL);
            if (!excluded || !g_hash_table_contains(excluded, text))
                g_ptr_array_add(keys, (gpointer)key);
        }
    }
    return keys;
}

/* Those among them that are none of `output_names` either. */
static GPtrArray *foreign_keys(const MfsJsonValue *settings, const GPtrArray *output_names,
                               GHashTable *excluded)
{
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < output_names->len; i++)
        g_hash_table_add(known, output_names->pdata[i]);
    GPtrArray *keys = keys_outside(settings, excluded);
    guint count = 0;
    for (guint i = 0; i < keys->len; i++) {
        g_autofree char *text = mfs_json_string(keys->pdata[i], NULL);
        if (!g_hash_table_contains(known, text))
            keys->pdata[count++] = keys->pdata[i];
    }
    g_ptr_array_set_size(keys, (gint)count);
    return keys;
}

bool mfs_keras_compile_goes_by_layer(MfsKerasCompiled model, const GPtrArray *output_names)
{
    if (is_before_tensorflow_2_2(model.version))
        return true;
    /* From 2.4 on, Keras 2 tries a "training_config" on the outputs as a list while it loads. */
    if (model.version.major != 2 || model.version.minor < 4 ||
        !mfs_json_get(model.settings, "optimizer_config"))
        return false;
    g_autoptr(GPtrArray) foreign = foreign_keys(model.settings, output_names, NULL);
    return foreign->len == 0;
}

/* The keys of a dictionary of outputs, if the settings go by those. Otherwise NULL. */
static GHashTable *own_keys(MfsKerasCompiled model, const GPtrArray *output_names)
{
    return mfs_keras_compile_goes_by_layer(model, output_names)
               ? NULL
               : mfs_keras_output_keys(model.record);
}

GPtrArray *mfs_keras_compile_keys(MfsKerasCompiled model, const GPtrArray *output_names)
{
    g_autoptr(GHashTable) own = own_keys(model, output_names);
    return keys_outside(model.settings, own);
}

GPtrArray *mfs_keras_compile_output_names(const GPtrArray *output_layers, MfsKerasVersion version)
{
    if (version.major < 3)
        return mfs_keras_output_names(output_layers);
    /* Keras 3 does not number the later outputs of one layer. */
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < output_layers->len; i++)
        g_ptr_array_add(names, g_strdup(output_layers->pdata[i]));
    return names;
}

bool mfs_keras_check_compile(MfsKerasCompiled model, GError **error)
{
    if (!mfs_json_is(model.settings, MFS_JSON_OBJECT))
        return mfs_refuse(error, "the compile settings are no JSON object; write one");
    g_autoptr(GPtrArray) layers = mfs_keras_output_layers(model.record);
    g_autoptr(GPtrArray) names = mfs_keras_compile_output_names(layers, model.version);
    g_autoptr(GHashTable) own = own_keys(model, names);
    g_autoptr(GPtrArray) foreign = foreign_keys(model.settings, names, own);
    /* A subclassed model's config does not say what its outputs are. */
    if (names->len == 0 || foreign->len == 0)
        return true;
    g_autofree char *key = mfs_json_string(foreign->pdata[0], NULL);
    return mfs_refuse(error,
                      "the compile settings name '%s', which is no output of the model; use the "
                      "names in .modelfs/signatures",
                      key);
}

bool mfs_keras_check_training_config(MfsKerasCompiled written, const MfsJsonValue *stored,
                                     GError **error)
{
    static const char *const needed[] = {"optimizer_config", "loss", "loss_weights", "metrics",
                                         "sample_weight_mode"};
    size_t count = is_before_tensorflow_2_2(written.version) ? G_N_ELEMENTS(needed) : 3;
    for (size_t i = 0; i < count; i++)
        if (mfs_json_get(stored, needed[i]) && !mfs_json_get(written.settings, needed[i]))
            return mfs_refuse(error, "Keras needs \"%s\" in the compile settings; keep it",
                              needed[i]);
    if (mfs_keras_is_record(mfs_json_get(stored, "optimizer_config")) &&
        !mfs_keras_is_record(mfs_json_get(written.settings, "optimizer_config")))
        return mfs_refuse(error, "Keras needs a \"class_name\" and a \"config\" in "
                                 "\"optimizer_config\"; keep them");
    return true;
}
