#include "rename_json.h"

#include "compile.h"
#include "record.h"

static const MfsKerasRenames *part_for(const MfsKerasRenames *model, const MfsJsonValue *name,
                                       guint occurrence)
{
    g_autofree char *text = mfs_json_string(name, NULL);
    return mfs_keras_renames_within(model, text ? text : "", occurrence);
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
        const char *name = mfs_keras_renames_name(part_for(model, token, 0));
        if (name)
            mfs_json_splice_string(splice, token, name);
    }
}

/* The new name of the layer `name` that gives an output. Of namesakes, that is the last. */
static const char *new_output_layer(const MfsKerasRenames *model, const char *name,
                                    GHashTable *member_counts)
{
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(member_counts, name));
    const char *new_name =
        mfs_keras_renames_name(mfs_keras_renames_within(model, name, MAX(count, 1) - 1));
    return new_name ? new_name : name;
}

/* What the compile settings call the outputs, with `renames` (which may be NULL) applied. */
static GPtrArray *output_names(MfsKerasCompiled model, const MfsKerasRenames *renames)
{
    g_autoptr(GHashTable) counts = mfs_keras_name_counts_new();
    MFS_JSON_FOREACH (member, renames ? mfs_keras_record_members(model.record) : NULL)
        mfs_keras_count_name(counts, member);
    g_autoptr(GPtrArray) layers = mfs_keras_output_layers(model.record);
    g_autoptr(GPtrArray) renamed = g_ptr_array_new();
    for (guint i = 0; i < layers->len; i++)
        g_ptr_array_add(renamed, (gpointer)new_output_layer(renames, layers->pdata[i], counts));
    return mfs_keras_compile_output_names(renamed, model.version);
}

/* With `back`, the settings have the new names and get the old. The record always has the old. */
static void splice_compile(MfsJsonSplice *splice, MfsKerasCompiled model,
                           const MfsKerasRenames *renames, bool back)
{
    if (!model.settings)
        return;
    g_autoptr(GPtrArray) from = output_names(model, back ? renames : NULL);
    g_autoptr(GPtrArray) to = output_names(model, back ? NULL : renames);
    g_autoptr(GHashTable) changes = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < from->len; i++)
        if (!g_str_equal(from->pdata[i], to->pdata[i]))
            g_hash_table_insert(changes, from->pdata[i], to->pdata[i]);
    g_autoptr(GPtrArray) keys = mfs_keras_compile_keys(model, from);
    for (guint i = 0; i < keys->len; i++) {
        g_autofree char *key = mfs_json_string(keys->pdata[i], NULL);
        const char *name = g_hash_table_lookup(changes, key);
        if (name)
            mfs_json_splice_string(splice, keys->pdata[i], name);
    }
}

/* `record` may be anything. If it is a record, the model or wrapper `holder` holds that layer. */
static void splice_held(MfsJsonSplice *splice, const MfsJsonValue *record, guint occurrence,
                        const MfsKerasRenames *holder, MfsKerasVersion version)
{
    if (mfs_keras_is_record(record))
        mfs_keras_splice_record(
            splice, record, part_for(holder, mfs_keras_record_name(record), occurrence), version);
}

void mfs_keras_splice_record(MfsJsonSplice *splice, const MfsJsonValue *record,
                             const MfsKerasRenames *renames, MfsKerasVersion version)
{
    if (!record || mfs_keras_renames_is_empty(renames))
        return;
    if (mfs_keras_renames_name(renames))
        splice_own_name(splice, record, mfs_keras_renames_name(renames));
    g_autoptr(GHashTable) counts = mfs_keras_name_counts_new();
    MFS_JSON_FOREACH (member, mfs_keras_record_members(record)) {
        splice_held(splice, member, mfs_keras_count_name(counts, member), renames, version);
        splice_references(splice, mfs_json_get(member, "inbound_nodes"), renames);
    }
    const MfsJsonValue *config = mfs_json_get(record, "config");
    splice_references(splice, mfs_json_get(config, "input_layers"), renames);
    splice_references(splice, mfs_json_get(config, "output_layers"), renames);
    splice_held(splice, mfs_json_get(config, "layer"), 0, renames, version);
    splice_held(splice, mfs_json_get(config, "backward_layer"), 0, renames, version);

    const MfsJsonValue *copy = mfs_json_get(record, "model_config");
    mfs_keras_splice_record(splice, copy, renames, version);
    static const char *const settings[] = {"compile_config", "training_config"};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        MfsKerasCompiled model = {mfs_json_get(record, settings[i]), config ? record : copy,
                                  version};
        splice_compile(splice, model, renames, false);
    }
}

GBytes *mfs_keras_rename_record(GBytes *text, const MfsKerasRenames *renames,
                                MfsKerasVersion version, GError **error)
{
    g_autoptr(MfsJson) json = mfs_json_parse(text, error);
    if (!json)
        return NULL;
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
    mfs_keras_splice_record(splice, mfs_json_root(json), renames, version);
    return mfs_json_splice_apply(splice);
}

static GBytes *rename_compile(GBytes *text, MfsKerasCompiled model, const MfsKerasRenames *renames,
                              bool back, GError **error)
{
    g_autoptr(MfsJson) json = mfs_json_parse(text, error);
    if (!json)
        return NULL;
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
    model.settings = mfs_json_root(json);
    splice_compile(splice, model, renames, back);
    return mfs_json_splice_apply(splice);
}

GBytes *mfs_keras_rename_compile(GBytes *text, const MfsKerasLayer *model,
                                 const MfsKerasRenames *renames, MfsKerasVersion version,
                                 GError **error)
{
    return rename_compile(text, (MfsKerasCompiled){NULL, model->record, version}, renames, false,
                          error);
}

/* A text that still uses an old name would read otherwise once the renames are applied again. */
static bool check_round_trip(GBytes *written, GBytes *again, GError **error)
{
    if (g_bytes_equal(written, again))
        return true;
    return mfs_refuse(error, "the text uses a name that a pending rename has changed; start from "
                             "the text that the mount shows now, or run sync first");
}

GBytes *mfs_keras_unrename_record(GBytes *text, const MfsKerasRenames *renames,
                                  MfsKerasVersion version, GError **error)
{
    g_autoptr(MfsKerasRenames) inverse = mfs_keras_renames_invert(renames);
    g_autoptr(GBytes) held = mfs_keras_rename_record(text, inverse, version, error);
    g_autoptr(GBytes) again = held ? mfs_keras_rename_record(held, renames, version, error) : NULL;
    return again && check_round_trip(text, again, error) ? g_steal_pointer(&held) : NULL;
}

GBytes *mfs_keras_unrename_compile(GBytes *text, const MfsKerasLayer *model,
                                   const MfsKerasRenames *renames, MfsKerasVersion version,
                                   GError **error)
{
    MfsKerasCompiled compiled = {NULL, model->record, version};
    g_autoptr(GBytes) held = rename_compile(text, compiled, renames, true, error);
    g_autoptr(GBytes) again = held ? rename_compile(held, compiled, renames, false, error) : NULL;
    return again && check_round_trip(text, again, error) ? g_steal_pointer(&held) : NULL;
}
