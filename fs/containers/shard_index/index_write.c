/* Writes a shard index. An edited one keeps its order, its spacing and its other fields. */
#include "index.h"

#include "modelfs/model/name.h"

#include <inttypes.h>
#include <string.h>

/* All of it describes the model as it will be. */
typedef struct {
    const MfsShardIndex *index;
    const MfsEdits *edits;
    GString *out;
    const char *indent;   /* what comes before each key */
    GHashTable *names;    /* each tensor's name -> whether it is written yet */
    GHashTable *homes;    /* each entry -> the name of its shard */
    GHashTable *shards;   /* their names */
    uint64_t bytes;       /* in all the tensors */
    int64_t new_elements; /* how many more the tensors have than now */
} Writer;

static int64_t count_elements(const GPtrArray *entries)
{
    uint64_t count = 0;
    for (guint i = 0; i < entries->len; i++)
        count += mfs_shape_count(((const MfsEntry *)entries->pdata[i])->tensor.shape);
    return (int64_t)count;
}

static void gather(Writer *writer, const MfsShardPlan *plan)
{
    writer->new_elements += count_elements(plan->entries) - count_elements(plan->shard->entries);
    for (guint i = 0; i < plan->entries->len; i++) {
        MfsEntry *entry = plan->entries->pdata[i];
        g_hash_table_insert(writer->names, (void *)mfs_edits_name(writer->edits, entry),
                            GINT_TO_POINTER(false));
        g_hash_table_insert(writer->homes, entry, plan->shard->name);
        g_hash_table_add(writer->shards, plan->shard->name);
        writer->bytes += entry->tensor.data.size;
    }
}

static void write_member(const Writer *writer, const char *name, const char *path)
{
    g_autoptr(GString) key = mfs_name_to_key(name, writer->index->separator);
    g_string_append_c(writer->out, writer->out->len ? ',' : '{');
    g_string_append(writer->out, writer->indent);
    mfs_json_append_string(writer->out, key->str, key->len);
    g_string_append(writer->out, ": ");
    mfs_json_append_string(writer->out, path, strlen(path));
}

/* Does nothing for an entry that is removed, or whose name is written already. */
static void write_entry(const Writer *writer, const MfsEntry *entry)
{
    const char *home = g_hash_table_lookup(writer->homes, entry);
    const char *name = mfs_edits_name(writer->edits, entry);
    if (!home || g_hash_table_lookup(writer->names, name))
        return;
    g_hash_table_insert(writer->names, (void *)name, GINT_TO_POINTER(true));
    write_member(writer, name, home);
}

/* A key that no shard holds stays as it is, as the only record that a tensor is missing. */
static void write_missing(const Writer *writer, const MfsJsonValue *key)
{
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_shard_index_name_of(writer->index, key, name);
    g_autofree char *path = mfs_json_string(mfs_json_value_of(key), NULL);
    if (g_hash_table_contains(writer->shards, mfs_shard_index_file_of(writer->index, key)) &&
        !g_hash_table_contains(writer->names, name->str))
        write_member(writer, name->str, path);
}

static void write_map(Writer *writer, const GArray *plans)
{
    size_t size;
    const char *text = mfs_json_span(writer->index->weight_map, &size);
    g_autofree char *indent = g_strndup(text + 1, strspn(text + 1, " \t\r\n"));
    writer->indent = indent;

    guint position = 0;
    MFS_JSON_FOREACH (key, writer->index->weight_map) {
        const MfsEntry *entry = writer->index->listed->pdata[position++];
        if (entry)
            write_entry(writer, entry);
        else
            write_missing(writer, key);
    }
    for (guint i = 0; i < plans->len; i++) {
        const GPtrArray *entries = g_array_index(plans, MfsShardPlan, i).entries;
        for (guint k = 0; k < entries->len; k++)
            write_entry(writer, entries->pdata[k]);
    }

    size_t closing = size - 1;
    while (g_ascii_isspace(text[closing - 1]))
        closing--;
    g_string_append_len(writer->out, text + closing, (gssize)(size - closing));
}

static void splice_number(MfsJsonSplice *splice, const MfsJsonValue *value, uint64_t number)
{
    g_autofree char *text = g_strdup_printf("%" PRIu64, number);
    mfs_json_splice_raw(splice, value, text);
}

/* total_parameters need not count buffers, so it is adjusted, not worked out afresh. */
static void splice_totals(const Writer *writer, MfsJsonSplice *splice, const MfsJsonValue *metadata)
{
    splice_number(splice, mfs_json_get(metadata, "total_size"), writer->bytes);
    const MfsJsonValue *parameters = mfs_json_get(metadata, "total_parameters");
    int64_t count;
    if (mfs_json_integer(parameters, &count) &&
        !__builtin_add_overflow(count, writer->new_elements, &count))
        splice_number(splice, parameters, (uint64_t)MAX(count, 0));
}

GBytes *mfs_shard_index_render(const MfsShardIndex *index, const MfsEdits *edits,
                               const GArray *plans)
{
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) homes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shards = g_hash_table_new(g_str_hash, g_str_equal);
    Writer writer = {index, edits, out, NULL, names, homes, shards};
    for (guint i = 0; i < plans->len; i++)
        gather(&writer, &g_array_index(plans, MfsShardPlan, i));

    write_map(&writer, plans);
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(index->json);
    mfs_json_splice_raw(splice, index->weight_map, out->str);
    splice_totals(&writer, splice, mfs_json_get(mfs_json_root(index->json), "metadata"));
    return mfs_json_splice_apply(splice);
}

char *mfs_shards_new_name(const char *whole_name, size_t number, size_t count)
{
    const char *suffix = strrchr(whole_name, '.');
    return g_strdup_printf("%.*s-%05zu-of-%05zu%s", (int)(suffix - whole_name), whole_name, number,
                           count, suffix);
}

GBytes *mfs_shards_new_index(const char *const *keys, const char *const *files, size_t count,
                             uint64_t total_size)
{
    GString *out = g_string_new("{\n  \"metadata\": {\n");
    g_string_append_printf(out, "    \"total_size\": %" PRIu64 "\n  },\n", total_size);
    g_string_append(out, "  \"weight_map\": {");
    for (size_t i = 0; i < count; i++) {
        g_string_append(out, i > 0 ? ",\n    " : "\n    ");
        mfs_json_append_string(out, keys[i], strlen(keys[i]));
        g_string_append(out, ": ");
        mfs_json_append_string(out, files[i], strlen(files[i]));
    }
    return g_string_free_to_bytes(g_string_append(out, "\n  }\n}\n"));
}
