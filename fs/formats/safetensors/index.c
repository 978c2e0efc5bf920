/* Reads a shard index, and compares it with what the shards hold. */
#include "safetensors.h"

#include "modelfs/base/limits.h"
#include "modelfs/base/text.h"

#include <inttypes.h>
#include <string.h>

static const MfsJsonValue *weight_map(const MfsJson *index)
{
    return mfs_json_get(mfs_json_root(index), "weight_map");
}

static bool check_weight_map(const MfsJsonValue *map, GError **error)
{
    if (!mfs_json_is(map, MFS_JSON_OBJECT))
        return mfs_damaged(error, "it has no weight_map");
    if (mfs_json_count(map) > MFS_MAX_TENSORS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "more than %d tensors", MFS_MAX_TENSORS);
    MFS_JSON_FOREACH (key, map) {
        if (!mfs_json_is(mfs_json_value_of(key), MFS_JSON_STRING)) {
            g_autofree char *text = mfs_json_string(key, NULL);
            return mfs_damaged(error, "weight_map: %s has no file name", text);
        }
    }
    return true;
}

MfsJson *mfs_safetensors_load_index(MfsFile *file, GError **error)
{
    MfsData data = mfs_data_of_file(file);
    g_autoptr(GBytes) text = mfs_data_load(&data, MFS_MAX_JSON_BYTES, error);
    g_autoptr(MfsJson) index = text ? mfs_json_parse(text, error) : NULL;
    if (!index || !check_weight_map(weight_map(index), error)) {
        g_prefix_error(error, "%s: ", mfs_file_name(file));
        return NULL;
    }
    return g_steal_pointer(&index);
}

char *mfs_safetensors_shard_of(const MfsJsonValue *key)
{
    g_autofree char *path = mfs_json_string(mfs_json_value_of(key), NULL);
    return mfs_text_base_name(path);
}

GPtrArray *mfs_safetensors_shard_names(const MfsJson *index)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    MFS_JSON_FOREACH (key, weight_map(index)) {
        g_autofree char *name = mfs_safetensors_shard_of(key);
        if (!g_hash_table_contains(seen, name)) {
            g_hash_table_add(seen, name);
            g_ptr_array_add(names, g_steal_pointer(&name));
        }
    }
    g_ptr_array_sort(names, mfs_text_compare);
    return names;
}

typedef struct {
    MfsModel *model;
    GHashTable *shards;   /* by file name */
    GHashTable *entries;  /* by name; of duplicates, the last */
    GHashTable *shadowed; /* the other duplicates, by place() */
    GHashTable *listed;   /* the values of `entries` whose name the index has */
} Matcher;

static const MfsShard *shard_of_entry(const MfsEntry *entry)
{
    return ((const MfsShardRecord *)entry->origin)->shard;
}

static char *place(const char *shard_name, const char *name)
{
    return g_strconcat(shard_name, "/", name, NULL);
}

static void gather(const Matcher *matcher, const MfsShard *shard)
{
    g_hash_table_insert(matcher->shards, shard->name, (void *)shard);
    for (guint i = 0; i < shard->entries->len; i++) {
        MfsEntry *entry = shard->entries->pdata[i];
        MfsEntry *earlier = g_hash_table_lookup(matcher->entries, entry->name);
        if (earlier)
            g_hash_table_insert(matcher->shadowed,
                                place(shard_of_entry(earlier)->name, entry->name), earlier);
        g_hash_table_insert(matcher->entries, (void *)entry->name, entry);
    }
}

static void report_missing(const Matcher *matcher, const char *name, const char *shard_name)
{
    const MfsShard *shard = g_hash_table_lookup(matcher->shards, shard_name);
    mfs_catalogue_add_finding(matcher->model->catalogue, MFS_FINDING_MISSING, name,
                              "%s %s, so the model does not load; fetch that file again",
                              shard_name, shard->file ? "does not hold it" : "is missing");
}

/* The entry that a key of the weight map stands for. */
static MfsEntry *match_key(const Matcher *matcher, const MfsJsonValue *key, GString *name)
{
    mfs_safetensors_name(matcher->model, key, name);
    g_autofree char *shard_name = mfs_safetensors_shard_of(key);
    MfsEntry *entry = g_hash_table_lookup(matcher->entries, name->str);
    if (!entry) {
        report_missing(matcher, name->str, shard_name);
        return NULL;
    }
    g_hash_table_add(matcher->listed, entry);
    if (strcmp(shard_of_entry(entry)->name, shard_name) == 0)
        return entry;
    g_autofree char *listed_place = place(shard_name, name->str);
    MfsEntry *duplicate = g_hash_table_lookup(matcher->shadowed, listed_place);
    if (duplicate)
        return duplicate;
    mfs_catalogue_add_finding(matcher->model->catalogue, MFS_FINDING_DEFECT, entry->name,
                              "%s lists it in %s, but it is in %s", matcher->model->anchor,
                              shard_name, shard_of_entry(entry)->name)
        ->repairable = true;
    return entry;
}

static void report_unlisted(const Matcher *matcher)
{
    MfsCatalogue *catalogue = matcher->model->catalogue;
    for (guint i = 0; i < catalogue->entries->len; i++) {
        const MfsEntry *entry = catalogue->entries->pdata[i];
        if (g_hash_table_lookup(matcher->entries, entry->name) == entry &&
            !g_hash_table_contains(matcher->listed, entry))
            mfs_catalogue_add_finding(catalogue, MFS_FINDING_DEFECT, entry->name,
                                      "it is in %s, but %s does not list it",
                                      shard_of_entry(entry)->name, matcher->model->anchor)
                ->repairable = true;
    }
}

/* Hugging Face counts the tensors' bytes, and some converters the files'. */
static void check_total_size(MfsModel *model)
{
    const MfsSafetensors *state = model->state;
    const MfsJsonValue *metadata = mfs_json_get(mfs_json_root(state->index), "metadata");
    int64_t stated;
    if (!mfs_json_integer(mfs_json_get(metadata, "total_size"), &stated))
        return;
    uint64_t in_tensors = 0;
    uint64_t in_files = 0;
    for (guint i = 0; i < model->catalogue->entries->len; i++)
        in_tensors += ((MfsEntry *)model->catalogue->entries->pdata[i])->tensor.data.size;
    for (guint i = 0; i < state->shards->len; i++) {
        const MfsShard *shard = state->shards->pdata[i];
        in_files += shard->file ? mfs_file_size(shard->file) : 0;
    }
    if ((uint64_t)stated != in_tensors && (uint64_t)stated != in_files)
        mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_DEFECT, NULL,
                                  "%s gives total_size %" PRId64 ", but the tensors have %" PRIu64
                                  " bytes",
                                  model->anchor, stated, in_tensors)
            ->repairable = true;
}

void mfs_safetensors_match_index(MfsModel *model)
{
    MfsSafetensors *state = model->state;
    g_autoptr(GHashTable) shards = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) entries = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shadowed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    Matcher matcher = {model, shards, entries, shadowed, listed};
    for (guint i = 0; i < state->shards->len; i++)
        gather(&matcher, state->shards->pdata[i]);

    g_autoptr(GString) name = g_string_new(NULL);
    MFS_JSON_FOREACH (key, weight_map(state->index))
        g_ptr_array_add(state->listed, match_key(&matcher, key, name));
    report_unlisted(&matcher);
    if (!g_ptr_array_find(state->listed, NULL, NULL))
        check_total_size(model);
}
