/* Applies renames to JSON, and takes them back. */
#include "splice.h"

#include "record.h"

static const MfsKerasRenames *part_for(const MfsKerasRenames *model, const MfsJsonValue *name)
{
    g_autofree char *text = mfs_json_string(name, NULL);
    return mfs_keras_renames_within(model, text ? text : "");
}

static void splice_own_name(MfsJsonSplice *splice, const MfsJsonValue *record, const char *name)
{
    const MfsJsonValue *outer = mfs_json_get(record, "name");
    const MfsJsonValue *inner = mfs_json_get(mfs_json_get(record, "config"), "name");
    if (mfs_json_is(outer, MFS_JSON_STRING))
        mfs_json_splice_string(splice, outer, name);
    g_autofree char *old = mfs_json_string(inner, NULL);
    if (!old)
        return;
    g_autofree char *prefixed = g_strconcat(MFS_KERAS_OP_PREFIX, old, NULL);
    if (mfs_json_equals(outer, prefixed) && g_str_has_prefix(name, MFS_KERAS_OP_PREFIX))
        name += strlen(MFS_KERAS_OP_PREFIX);
    mfs_json_splice_string(splice, inner, name);
}

static void splice_references(MfsJsonSplice *splice, const MfsJsonValue *value,
                              const MfsKerasRenames *model)
{
    g_autoptr(GArray) references = mfs_keras_references(value);
    for (guint i = 0; i < references->len; i++) {
        const MfsJsonValue *token = g_array_index(references, MfsKerasReference, i).name;
        const char *name = mfs_keras_renames_name(part_for(model, token));
        if (name)
            mfs_json_splice_string(splice, token, name);
    }
}

/* From the old name of each output to the new, or with `back` the other way. */
static GHashTable *map_outputs(const MfsJsonValue *record, const MfsKerasRenames *model, bool back)
{
    g_autoptr(GPtrArray) layers = mfs_keras_output_layers(record);
    g_autoptr(GPtrArray) renamed = g_ptr_array_new();
    for (guint i = 0; i < layers->len; i++) {
        const char *name =
            mfs_keras_renames_name(mfs_keras_renames_within(model, layers->pdata[i]));
        g_ptr_array_add(renamed, name ? (gpointer)name : layers->pdata[i]);
    }
    g_autoptr(GPtrArray) from = mfs_keras_output_names(back ? renamed : layers);
    g_autoptr(GPtrArray) to = mfs_keras_output_names(back ? layers : renamed);
    GHashTable *map = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < from->len; i++)
        if (!g_str_equal(from->pdata[i], to->pdata[i]))
            g_hash_table_insert(map, g_strdup(from->pdata[i]), g_strdup(to->pdata[i]));
    return map;
}

static void splice_compile(MfsJsonSplice *splice, const MfsJsonValue *settings,
                           const MfsJsonValue *record, const MfsKerasRenames *model, bool back)
{
    if (!settings)
        return;
    g_autoptr(GHashTable) outputs = map_outputs(record, model, back);
    g_autoptr(GPtrArray) keys = mfs_keras_compile_keys(settings, record);
    for (guint i = 0; i < keys->len; i++) {
        g_autofree char *key = mfs_json_string(keys->pdata[i], NULL);
        const char *name = g_hash_table_lookup(outputs, key);
        if (name)
            mfs_json_splice_string(splice, keys->pdata[i], name);
    }
}

static void splice_held(MfsJsonSplice *splice, const MfsJsonValue *record,
                        const MfsKerasRenames *holder)
{
    if (mfs_keras_is_record(record))
        mfs_keras_splice_record(splice, record, part_for(holder, mfs_keras_record_name(record)));
}

void mfs_keras_splice_record(MfsJsonSplice *splice, const MfsJsonValue *record,
                             const MfsKerasRenames *renames)
{
    if (!record || mfs_keras_renames_is_empty(renames))
        return;
    if (mfs_keras_renames_name(renames))
        splice_own_name(splice, record, mfs_keras_renames_name(renames));
    MFS_JSON_FOREACH (member, mfs_keras_record_members(record)) {
        splice_held(splice, member, renames);
        splice_references(splice, mfs_json_get(member, "inbound_nodes"), renames);
    }
    const MfsJsonValue *config = mfs_json_get(record, "config");
    splice_references(splice, mfs_json_get(config, "input_layers"), renames);
    splice_references(splice, mfs_json_get(config, "output_layers"), renames);
    splice_held(splice, mfs_json_get(config, "layer"), renames);
    splice_held(splice, mfs_json_get(config, "backward_layer"), renames);

    const MfsJsonValue *copy = mfs_json_get(record, "model_config");
    const MfsJsonValue *model = config ? record : copy;
    mfs_keras_splice_record(splice, copy, renames);
    splice_compile(splice, mfs_json_get(record, "compile_config"), model, renames, false);
    splice_compile(splice, mfs_json_get(record, "training_config"), model, renames, false);
}

GBytes *mfs_keras_rename_record(GBytes *text, const MfsKerasRenames *renames, GError **error)
{
    g_autoptr(MfsJson) json = mfs_json_parse(text, error);
    if (!json)
        return NULL;
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
    mfs_keras_splice_record(splice, mfs_json_root(json), renames);
    return mfs_json_splice_apply(splice);
}

static GBytes *rename_compile(GBytes *text, const MfsKerasLayer *model,
                              const MfsKerasRenames *renames, bool back, GError **error)
{
    g_autoptr(MfsJson) json = mfs_json_parse(text, error);
    if (!json)
        return NULL;
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
    splice_compile(splice, mfs_json_root(json), model->record, renames, back);
    return mfs_json_splice_apply(splice);
}

GBytes *mfs_keras_rename_compile(GBytes *text, const MfsKerasLayer *model,
                                 const MfsKerasRenames *renames, GError **error)
{
    return rename_compile(text, model, renames, false, error);
}

/* A text that still uses an old name would read otherwise once the renames are applied again. */
static bool check_round_trip(GBytes *written, GBytes *again, GError **error)
{
    if (g_bytes_equal(written, again))
        return true;
    return mfs_refuse(error, "the text uses a name that a pending rename has changed; start from "
                             "the text that the mount shows now, or run sync first");
}

GBytes *mfs_keras_accept_record(GBytes *text, const MfsKerasConfig *stored,
                                const MfsKerasRenames *renames, MfsKerasBinding binding,
                                GError **error)
{
    g_autoptr(MfsKerasRenames) inverse = mfs_keras_renames_invert(renames, stored->model->name);
    g_autoptr(GBytes) held = mfs_keras_rename_record(text, inverse, error);
    g_autoptr(GBytes) again = held ? mfs_keras_rename_record(held, renames, error) : NULL;
    if (!again || !check_round_trip(text, again, error))
        return NULL;
    g_autoptr(MfsKerasConfig) written = mfs_keras_config_parse(held, error);
    if (!written || !mfs_keras_check_fit(written, stored, binding, error))
        return NULL;
    return g_steal_pointer(&held);
}

GBytes *mfs_keras_accept_compile(GBytes *text, const MfsKerasConfig *config,
                                 const MfsKerasRenames *renames, GError **error)
{
    g_autoptr(GBytes) held = rename_compile(text, config->model, renames, true, error);
    g_autoptr(GBytes) again =
        held ? mfs_keras_rename_compile(held, config->model, renames, error) : NULL;
    if (!again || !check_round_trip(text, again, error))
        return NULL;
    g_autoptr(MfsJson) json = mfs_json_parse(held, error);
    if (!json || !mfs_keras_check_compile(mfs_json_root(json), config, error))
        return NULL;
    return g_steal_pointer(&held);
}
