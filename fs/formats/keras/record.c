#include "record.h"

bool mfs_keras_is_record(const MfsJsonValue *value)
{
    return mfs_json_is(mfs_json_get(value, "class_name"), MFS_JSON_STRING) &&
           mfs_json_get(value, "config");
}

bool mfs_keras_record_is_custom(const MfsJsonValue *record)
{
    const MfsJsonValue *module = mfs_json_get(record, "module");
    g_autofree char *package = mfs_json_string(module, NULL);
    if (!package)
        return module != NULL;
    package[strcspn(package, ".")] = '\0';
    return !g_str_equal(package, "keras") && !g_str_equal(package, "tf_keras");
}

const MfsJsonValue *mfs_keras_record_name(const MfsJsonValue *record)
{
    const MfsJsonValue *name = mfs_json_get(record, "name");
    if (!mfs_json_is(name, MFS_JSON_STRING))
        name = mfs_json_get(mfs_json_get(record, "config"), "name");
    return mfs_json_is(name, MFS_JSON_STRING) ? name : NULL;
}

char *mfs_keras_record_shared_id(const MfsJsonValue *record)
{
    return mfs_json_text(mfs_json_get(record, "shared_object_id"));
}

bool mfs_keras_record_module_begins(const MfsJsonValue *record, const char *prefix)
{
    g_autofree char *module = mfs_json_string(mfs_json_get(record, "module"), NULL);
    return module && g_str_has_prefix(module, prefix);
}

const MfsJsonValue *mfs_keras_record_members(const MfsJsonValue *record)
{
    /* Until Keras 2.2.3, a Sequential's config was the bare list. */
    const MfsJsonValue *members = mfs_json_get(record, "config");
    if (!mfs_json_is(members, MFS_JSON_ARRAY))
        members = mfs_json_get(members, "layers");
    if (!mfs_json_is(members, MFS_JSON_ARRAY))
        return NULL;
    /* A custom layer may have a setting of that name. */
    MFS_JSON_FOREACH (member, members)
        if (mfs_keras_is_record(member))
            return members;
    return NULL;
}

GHashTable *mfs_keras_name_counts_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

guint mfs_keras_count_name(GHashTable *counts, const MfsJsonValue *member)
{
    g_autofree char *name = mfs_json_string(mfs_keras_record_name(member), NULL);
    if (!mfs_keras_is_record(member) || !name || !*name)
        return 0;
    guint earlier = GPOINTER_TO_UINT(g_hash_table_lookup(counts, name));
    g_hash_table_insert(counts, g_steal_pointer(&name), GUINT_TO_POINTER(earlier + 1));
    return earlier;
}

/* A constant argument, ["_CONSTANT_VALUE", -1, ...], looks like a reference but is none. */
static bool read_reference(const MfsJsonValue *array, MfsKerasReference *reference)
{
    size_t count = mfs_json_count(array);
    int64_t node = 0;
    int64_t tensor = 0;
    if (count < 3 || count > 4 || !mfs_json_is(mfs_json_first(array), MFS_JSON_STRING) ||
        !mfs_json_integer(mfs_json_at(array, 1), &node) ||
        !mfs_json_integer(mfs_json_at(array, 2), &tensor) || node < 0)
        return false;
    *reference = (MfsKerasReference){.name = mfs_json_first(array), .node = (uint64_t)node};
    return true;
}

static int compare_keys(gconstpointer a, gconstpointer b)
{
    g_autofree char *left = mfs_json_string(*(const MfsJsonValue *const *)a, NULL);
    g_autofree char *right = mfs_json_string(*(const MfsJsonValue *const *)b, NULL);
    return strcmp(left, right);
}

GPtrArray *mfs_keras_sorted_keys(const MfsJsonValue *object)
{
    GPtrArray *keys = g_ptr_array_new();
    MFS_JSON_FOREACH (key, object)
        g_ptr_array_add(keys, (gpointer)key);
    g_ptr_array_sort(keys, compare_keys);
    return keys;
}

bool mfs_keras_is_keras3_call(const MfsJsonValue *node)
{
    return mfs_json_get(node, "args") && mfs_json_get(node, "kwargs");
}

static void collect(const MfsJsonValue *value, bool tagged_only, GArray *references);

/* Within a call of Keras 3, each reference is tagged. */
static void collect_in_object(const MfsJsonValue *object, bool tagged_only, GArray *references)
{
    tagged_only |= mfs_keras_is_keras3_call(object);
    g_autoptr(GPtrArray) keys = mfs_keras_sorted_keys(object);
    for (guint i = 0; i < keys->len; i++) {
        bool is_tag = mfs_json_equals(keys->pdata[i], "keras_history");
        collect(mfs_json_value_of(keys->pdata[i]), tagged_only && !is_tag, references);
    }
}

static void collect(const MfsJsonValue *value, bool tagged_only, GArray *references)
{
    if (mfs_json_is(value, MFS_JSON_OBJECT)) {
        collect_in_object(value, tagged_only, references);
        return;
    }
    MfsKerasReference reference;
    if (!tagged_only && read_reference(value, &reference))
        g_array_append_val(references, reference);
    MFS_JSON_FOREACH (item, value)
        collect(item, tagged_only, references);
}

GArray *mfs_keras_references(const MfsJsonValue *value)
{
    GArray *references = g_array_new(false, false, sizeof(MfsKerasReference));
    collect(value, false, references);
    return references;
}

static const MfsJsonValue *outputs_of(const MfsJsonValue *record)
{
    return mfs_json_get(mfs_json_get(record, "config"), "output_layers");
}

GPtrArray *mfs_keras_output_layers(const MfsJsonValue *record)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) outputs = mfs_keras_references(outputs_of(record));
    for (guint i = 0; i < outputs->len; i++) {
        const MfsJsonValue *name = g_array_index(outputs, MfsKerasReference, i).name;
        g_ptr_array_add(names, mfs_json_string(name, NULL));
    }
    const MfsJsonValue *members = mfs_keras_record_members(record);
    if (members && !outputs_of(record)) {
        const MfsJsonValue *last = mfs_json_at(members, mfs_json_count(members) - 1);
        if (mfs_keras_record_name(last))
            g_ptr_array_add(names, mfs_json_string(mfs_keras_record_name(last), NULL));
    }
    return names;
}

GPtrArray *mfs_keras_output_names(const GPtrArray *output_layers)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) repeats = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < output_layers->len; i++) {
        char *layer = output_layers->pdata[i];
        char *name = g_strdup(layer);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(repeats, layer));
        while (g_hash_table_contains(taken, name)) {
            g_free(name);
            name = g_strdup_printf("%s_%u", layer, ++count);
        }
        g_hash_table_insert(repeats, layer, GUINT_TO_POINTER(count));
        g_hash_table_add(taken, name);
        g_ptr_array_add(names, name);
    }
    return names;
}

GHashTable *mfs_keras_output_keys(const MfsJsonValue *record)
{
    GHashTable *keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (mfs_json_is(outputs_of(record), MFS_JSON_OBJECT))
        MFS_JSON_FOREACH (key, outputs_of(record))
            g_hash_table_add(keys, mfs_json_string(key, NULL));
    return keys;
}
