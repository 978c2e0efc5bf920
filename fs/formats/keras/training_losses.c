/* The ways in which Keras pairs losses and metrics with outputs otherwise than by their keys. */
#include "training.h"

#include "record.h"

/* Every Keras takes a dictionary with this key for one serialized object. */
static bool check_not_a_record(MfsKerasCompiled before, MfsKerasCompiled after, GError **error)
{
    for (const char *const *name = mfs_keras_per_output_settings; *name; name++) {
        const MfsJsonValue *was = mfs_keras_compile_dictionary(before.settings, *name);
        const MfsJsonValue *is = mfs_json_get(after.settings, *name);
        if (was && mfs_json_get(is, "class_name") &&
            (!mfs_json_get(was, "class_name") || mfs_keras_is_record(is)))
            return mfs_refuse(error,
                              "with an output called 'class_name', Keras would misread \"%s\" in "
                              "the compile settings; choose another name",
                              *name);
    }
    return true;
}

static bool has_metrics_of_type(const MfsJsonValue *settings, MfsJsonType type)
{
    const MfsJsonValue *plain = mfs_json_get(settings, "metrics");
    const MfsJsonValue *weighted = mfs_json_get(settings, "weighted_metrics");
    return (mfs_json_is(plain, type) && mfs_json_count(plain) > 0) ||
           (mfs_json_is(weighted, type) && mfs_json_count(weighted) > 0);
}

static bool are_all_in(const GPtrArray *names, GHashTable *keys)
{
    for (guint i = 0; i < names->len; i++)
        if (!g_hash_table_contains(keys, names->pdata[i]))
            return false;
    return true;
}

/*
 * Keras 3 picks an output out of a dictionary by its layer's name: for losses until 3.4, and for
 * metrics until 3.11. Later ones still order a list of metrics so, if every name is a key.
 */
static bool finds_outputs_by_layer(MfsKerasCompiled after, GHashTable *keys)
{
    bool has_list = has_metrics_of_type(after.settings, MFS_JSON_ARRAY);
    if (mfs_keras_version_is_before(after.version, 3, 12))
        return after.version.minor < 5 || has_list ||
               has_metrics_of_type(after.settings, MFS_JSON_OBJECT);
    g_autoptr(GPtrArray) layers = mfs_keras_output_layers(after.record);
    return has_list && are_all_in(layers, keys);
}

/* The dictionary's keys cannot follow: they are the model's interface, and order its layers. */
static bool check_dictionary_of_outputs(MfsKerasCompiled before, MfsKerasCompiled after,
                                        GHashTable *keys, GError **error)
{
    g_autoptr(GPtrArray) was = mfs_keras_output_layers(before.record);
    g_autoptr(GPtrArray) is = mfs_keras_output_layers(after.record);
    if (!finds_outputs_by_layer(after, keys))
        return true;
    for (guint i = 0; i < MIN(was->len, is->len); i++)
        if (!g_str_equal(was->pdata[i], is->pdata[i]) && g_hash_table_contains(keys, was->pdata[i]))
            return mfs_refuse(error,
                              "Keras %d.%d finds the output '%s' of a dictionary by its layer's "
                              "name, so losses or metrics would go astray; first save the model "
                              "without compiling it",
                              after.version.major, after.version.minor, (char *)was->pdata[i]);
    return true;
}

static bool goes_by_layer(MfsKerasCompiled model)
{
    g_autoptr(GPtrArray) layers = mfs_keras_output_layers(model.record);
    g_autoptr(GPtrArray) names = mfs_keras_compile_output_names(layers, model.version);
    return mfs_keras_compile_goes_by_layer(model, names);
}

/* Keras 2 takes the keys for layers once they all can be. Each must then give its own output. */
static bool check_keys_not_crossed(MfsKerasCompiled before, MfsKerasCompiled after,
                                   GHashTable *keys, GError **error)
{
    if (goes_by_layer(before) || !goes_by_layer(after))
        return true;
    g_autoptr(GPtrArray) layers = mfs_keras_output_layers(after.record);
    g_autoptr(GPtrArray) sorted =
        mfs_keras_sorted_keys(mfs_json_get(mfs_json_get(after.record, "config"), "output_layers"));
    for (guint i = 0; i < MIN(layers->len, sorted->len); i++)
        if (g_hash_table_contains(keys, layers->pdata[i]) &&
            !mfs_json_equals(sorted->pdata[i], layers->pdata[i]))
            return mfs_refuse(error,
                              "'%s' is the key of another output, whose loss Keras would give to "
                              "this layer; choose another name",
                              (char *)layers->pdata[i]);
    return true;
}

/* Whether sorting by key puts the values of both dictionaries in one order. */
static bool sort_alike(const MfsJsonValue *a, const MfsJsonValue *b)
{
    g_autoptr(GHashTable) counterparts = g_hash_table_new(NULL, NULL);
    const MfsJsonValue *other = mfs_json_first(b);
    MFS_JSON_FOREACH (key, a) {
        g_hash_table_insert(counterparts, (gpointer)key, (gpointer)other);
        other = mfs_json_next(other);
    }
    g_autoptr(GPtrArray) a_keys = mfs_keras_sorted_keys(a);
    g_autoptr(GPtrArray) b_keys = mfs_keras_sorted_keys(b);
    for (guint i = 0; i < MIN(a_keys->len, b_keys->len); i++)
        if (g_hash_table_lookup(counterparts, a_keys->pdata[i]) != b_keys->pdata[i])
            return false;
    return true;
}

/* If the dictionary `name` would sort otherwise, it becomes the list that Keras has made of it. */
static void keep_sorted_order(MfsJsonSplice *splice, MfsKerasCompiled before,
                              MfsKerasCompiled after, const char *name)
{
    const MfsJsonValue *was = mfs_keras_compile_dictionary(before.settings, name);
    const MfsJsonValue *is = mfs_keras_compile_dictionary(after.settings, name);
    g_autoptr(GPtrArray) outputs = mfs_keras_output_layers(after.record);
    if (!was || !is || mfs_json_count(was) != outputs->len || sort_alike(was, is))
        return;
    g_autoptr(GPtrArray) keys = mfs_keras_sorted_keys(was);
    g_autoptr(GString) list = g_string_new("[");
    for (guint i = 0; i < keys->len; i++) {
        g_autofree char *value = mfs_json_text(mfs_json_value_of(keys->pdata[i]));
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "", value);
    }
    mfs_json_splice_raw(splice, is, g_string_append_c(list, ']')->str);
}

/*
 * Keras 3.5 and 3.6 pair any dictionary of losses or weights with a list of outputs by its sorted
 * keys. Later ones still do so for weights, unless the losses are a dictionary too.
 */
static void keep_list_of_outputs(MfsJsonSplice *splice, MfsKerasCompiled before,
                                 MfsKerasCompiled after)
{
    if (mfs_keras_version_is_before(after.version, 3, 5))
        return;
    bool sorts_losses = mfs_keras_version_is_before(after.version, 3, 7);
    if (sorts_losses)
        keep_sorted_order(splice, before, after, "loss");
    if (sorts_losses || !mfs_keras_compile_dictionary(before.settings, "loss"))
        keep_sorted_order(splice, before, after, "loss_weights");
}

bool mfs_keras_keep_losses(MfsJsonSplice *splice, MfsKerasCompiled before, MfsKerasCompiled after,
                           GError **error)
{
    if (!check_not_a_record(before, after, error))
        return false;
    g_autoptr(GHashTable) keys = mfs_keras_output_keys(before.record);
    if (after.version.major < 3)
        return g_hash_table_size(keys) == 0 || check_keys_not_crossed(before, after, keys, error);
    if (g_hash_table_size(keys) > 0)
        return check_dictionary_of_outputs(before, after, keys, error);
    keep_list_of_outputs(splice, before, after);
    return true;
}
