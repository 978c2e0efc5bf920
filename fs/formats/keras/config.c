#include "config.h"

#include "record.h"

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

static void add_member(MfsKerasLayer *model, MfsKerasLayer *layer)
{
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
    MFS_JSON_FOREACH (member, members)
        if (mfs_keras_is_record(member))
            add_member(layer, read_layer(config, member, layer));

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

void mfs_keras_layer_mark_weights(MfsKerasLayer *layer)
{
    for (; layer && !layer->has_weights; layer = layer->parent)
        layer->has_weights = true;
}

/* One layer that several models share has one set of weights, which collides with nothing. */
static bool is_repeat_of_shared(const MfsKerasLayer *layer, GHashTable *seen)
{
    char *id = mfs_keras_record_shared_id(layer->record);
    return id && !g_hash_table_add(seen, id);
}

static void add_collision(MfsCatalogue *catalogue, const GPtrArray *namesakes)
{
    const MfsKerasLayer *first = namesakes->pdata[0];
    MfsFinding *finding = mfs_catalogue_add_finding(
        catalogue, MFS_FINDING_LAYER, first->folder->name,
        "these layers give their weights the same names, so saving as .h5 can fail with \"name "
        "already exists\"");
    for (guint i = 0; i < namesakes->len; i++) {
        const MfsKerasLayer *layer = namesakes->pdata[i];
        g_ptr_array_add(finding->entries, (gpointer)layer->folder);
    }
}

void mfs_keras_find_collisions(const MfsKerasConfig *config, MfsCatalogue *catalogue)
{
    g_autoptr(GHashTable) shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < config->all->len; i++) {
        MfsKerasLayer *layer = config->all->pdata[i];
        /* Namesakes within one model are reported as duplicates. */
        if (layer->layers || !layer->has_weights || !layer->folder || layer->is_ambiguous ||
            is_repeat_of_shared(layer, shared))
            continue;
        GPtrArray *namesakes = g_hash_table_lookup(by_name, layer->name);
        if (!namesakes) {
            namesakes = g_ptr_array_new();
            g_ptr_array_add(groups, namesakes);
            g_hash_table_insert(by_name, layer->name, namesakes);
        }
        g_ptr_array_add(namesakes, layer);
    }
    for (guint i = 0; i < groups->len; i++) {
        const GPtrArray *namesakes = groups->pdata[i];
        if (namesakes->len > 1)
            add_collision(catalogue, namesakes);
    }
}

bool mfs_keras_check_name(const char *name, bool allow_slash, GError **error)
{
    bool legal = g_ascii_isalnum(*name);
    for (const char *at = name; legal && *at; at++)
        legal = g_ascii_isalnum(*at) || strchr("_.-", *at) || (allow_slash && *at == '/');
    if (legal)
        return true;
    if (!allow_slash && strchr(name, '/'))
        return mfs_refuse(error,
                          "Keras 3 takes no '/' in the name '%s'; leave the layer in its model's "
                          "folder",
                          name);
    return mfs_refuse(error,
                      "Keras would reject the name '%s'; begin with a letter or a digit, and go on "
                      "with those, '_', '.' and '-'",
                      name);
}
