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

GPtrArray *mfs_keras_compile_keys(MfsKerasCompiled model)
{
    /* Since TensorFlow 2.2, a dictionary of outputs lends the settings its own keys. */
    g_autoptr(GHashTable) own_keys = mfs_keras_output_keys(model.record);
    if (is_before_tensorflow_2_2(model.version))
        g_hash_table_remove_all(own_keys);

    GPtrArray *keys = g_ptr_array_new();
    for (const char *const *name = mfs_keras_per_output_settings; *name; name++) {
        MFS_JSON_FOREACH (key, mfs_keras_compile_dictionary(model.settings, *name)) {
            g_autofree char *text = mfs_json_string(key, NULL);
            if (!g_hash_table_contains(own_keys, text))
                g_ptr_array_add(keys, (gpointer)key);
        }
    }
    return keys;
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
    g_autoptr(GHashTable) outputs = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < names->len; i++)
        g_hash_table_add(outputs, names->pdata[i]);
    g_autoptr(GPtrArray) keys = mfs_keras_compile_keys(model);
    /* A subclassed model's config does not say what its outputs are. */
    for (guint i = 0; names->len > 0 && i < keys->len; i++) {
        g_autofree char *key = mfs_json_string(keys->pdata[i], NULL);
        if (!g_hash_table_contains(outputs, key))
            return mfs_refuse(error,
                              "the compile settings name '%s', which is no output of the model; "
                              "use the names in .modelfs/signatures",
                              key);
    }
    return true;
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
