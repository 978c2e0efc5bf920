/* Compares a shard index with what the shards hold. */
#include "index.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    const MfsShardIndex *index;
    MfsCatalogue *catalogue;
    GHashTable *shards;   /* by file name */
    GHashTable *homes;    /* each entry -> the name of its shard */
    GHashTable *entries;  /* by name; of duplicates, the last */
    GHashTable *shadowed; /* the other duplicates, by name_in_shard() */
    GHashTable *listed;   /* the values of `entries` whose name the index has */
} Matcher;

static const char *home_of(const Matcher *matcher, const MfsEntry *entry)
{
    return g_hash_table_lookup(matcher->homes, entry);
}

static char *name_in_shard(const char *shard_name, const char *name)
{
    return g_strconcat(shard_name, "//", name, NULL);
}

static void gather(const Matcher *matcher, MfsShard *shard)
{
    g_hash_table_insert(matcher->shards, shard->name, shard);
    for (guint i = 0; i < shard->entries->len; i++) {
        MfsEntry *entry = shard->entries->pdata[i];
        MfsEntry *earlier = g_hash_table_lookup(matcher->entries, entry->name);
        if (earlier)
            g_hash_table_insert(matcher->shadowed,
                                name_in_shard(home_of(matcher, earlier), entry->name), earlier);
        g_hash_table_insert(matcher->entries, (void *)entry->name, entry);
        g_hash_table_insert(matcher->homes, entry, shard->name);
    }
}

static void report_missing(const Matcher *matcher, const char *name, const char *shard_name)
{
    const MfsShard *shard = g_hash_table_lookup(matcher->shards, shard_name);
    mfs_catalogue_add_finding(matcher->catalogue, MFS_FINDING_MISSING, name,
                              "%s %s, so the model does not load; fetch that file again",
                              shard_name, shard->file ? "does not hold it" : "is missing");
}

/* The entry that a key of the weight map stands for. */
static MfsEntry *match_key(const Matcher *matcher, const MfsJsonValue *key, GString *name)
{
    mfs_shard_index_name_of(matcher->index, key, name);
    const char *shard_name = mfs_shard_index_file_of(matcher->index, key);
    MfsEntry *entry = g_hash_table_lookup(matcher->entries, name->str);
    if (!entry) {
        report_missing(matcher, name->str, shard_name);
        return NULL;
    }
    g_hash_table_add(matcher->listed, entry);
    if (strcmp(home_of(matcher, entry), shard_name) == 0)
        return entry;
    g_autofree char *wanted = name_in_shard(shard_name, name->str);
    MfsEntry *duplicate = g_hash_table_lookup(matcher->shadowed, wanted);
    if (duplicate)
        return duplicate;
    mfs_catalogue_add_finding(matcher->catalogue, MFS_FINDING_DEFECT, entry->name,
                              "%s lists it in %s, but it is in %s", matcher->index->name,
                              shard_name, home_of(matcher, entry))
        ->repairable = true;
    return entry;
}

static void report_unlisted(const Matcher *matcher, const MfsShard *shard)
{
    for (guint i = 0; i < shard->entries->len; i++) {
        const MfsEntry *entry = shard->entries->pdata[i];
        if (g_hash_table_lookup(matcher->entries, entry->name) == entry &&
            !g_hash_table_contains(matcher->listed, entry))
            mfs_catalogue_add_finding(matcher->catalogue, MFS_FINDING_DEFECT, entry->name,
                                      "it is in %s, but %s does not list it", shard->name,
                                      matcher->index->name)
                ->repairable = true;
    }
}

/* Hugging Face counts the tensors' bytes, tied ones once or not, and some converters the files'. */
static void check_total_size(const MfsShards *shards, MfsCatalogue *catalogue)
{
    const MfsJsonValue *metadata = mfs_json_get(mfs_json_root(shards->index->json), "metadata");
    int64_t stated;
    if (!mfs_json_integer(mfs_json_get(metadata, "total_size"), &stated))
        return;
    uint64_t in_tensors = 0;
    uint64_t in_tied = 0;
    uint64_t in_files = 0;
    for (guint i = 0; i < shards->shards->len; i++) {
        const MfsShard *shard = shards->shards->pdata[i];
        in_files += shard->file ? mfs_file_size(shard->file) : 0;
        for (guint k = 0; k < shard->entries->len; k++) {
            const MfsEntry *entry = shard->entries->pdata[k];
            in_tensors += entry->tensor.data.size;
            in_tied += entry->same_as ? entry->tensor.data.size : 0;
        }
    }
    uint64_t total = (uint64_t)stated;
    if (total != in_tensors && total != in_tensors - in_tied && total != in_files)
        mfs_catalogue_add_finding(catalogue, MFS_FINDING_DEFECT, NULL,
                                  "%s gives total_size %" PRId64 ", but the tensors have %" PRIu64
                                  " bytes",
                                  shards->index->name, stated, in_tensors)
            ->repairable = true;
}

void mfs_shard_index_match(const MfsShards *shards, MfsCatalogue *catalogue)
{
    const MfsShardIndex *index = shards->index;
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) homes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) entries = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shadowed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    Matcher matcher = {index, catalogue, by_name, homes, entries, shadowed, listed};
    for (guint i = 0; i < shards->shards->len; i++)
        gather(&matcher, shards->shards->pdata[i]);

    g_autoptr(GString) name = g_string_new(NULL);
    MFS_JSON_FOREACH (key, index->weight_map)
        g_ptr_array_add(index->listed, match_key(&matcher, key, name));
    for (guint i = 0; i < shards->shards->len; i++)
        report_unlisted(&matcher, shards->shards->pdata[i]);
    if (!g_ptr_array_find(index->listed, NULL, NULL))
        check_total_size(shards, catalogue);
}
