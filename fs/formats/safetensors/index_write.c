/* Brings a shard index up to date. Its order, its spacing and its other fields stay. */
#include "safetensors.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    const MfsModel *model;
    GString *out;
    const char *indent;   /* what comes before each key */
    GHashTable *names;    /* of the tensors to be: whether each is written yet */
    GHashTable *tensors;  /* MfsTensorSlot by entry */
    GHashTable *homes;    /* a shard's name by entry */
    GHashTable *shards;   /* the names of those that stay */
    uint64_t bytes;       /* in all the tensors to be */
    int64_t new_elements; /* how many more they have than now */
} Writer;

static uint64_t elements_of(const MfsEntry *entry)
{
    uint64_t count = 0;
    mfs_shape_size(entry->tensor.shape, 1, &count, NULL);
    return count;
}

static void gather(Writer *writer, const MfsShardPlan *plan)
{
    for (guint i = 0; i < plan->shard->entries->len; i++)
        writer->new_elements -= (int64_t)elements_of(plan->shard->entries->pdata[i]);
    for (guint i = 0; i < plan->tensors->len; i++) {
        MfsTensorSlot *tensor = &g_array_index(plan->tensors, MfsTensorSlot, i);
        g_hash_table_insert(writer->names, (void *)tensor->name, GINT_TO_POINTER(false));
        g_hash_table_insert(writer->tensors, (void *)tensor->entry, tensor);
        g_hash_table_insert(writer->homes, (void *)tensor->entry, plan->shard->name);
        g_hash_table_add(writer->shards, plan->shard->name);
        writer->bytes += tensor->values->size;
        writer->new_elements += (int64_t)elements_of(tensor->entry);
    }
}

static void write_member(const Writer *writer, const char *name, const char *shard_name)
{
    g_string_append_c(writer->out, writer->out->len ? ',' : '{');
    g_string_append(writer->out, writer->indent);
    mfs_safetensors_append_key(writer->out, writer->model, name);
    g_string_append(writer->out, ": ");
    mfs_json_append_string(writer->out, shard_name, strlen(shard_name));
}

/* Does nothing for an entry that is removed, or whose name is written already. */
static void write_entry(const Writer *writer, const MfsEntry *entry)
{
    const MfsTensorSlot *tensor = g_hash_table_lookup(writer->tensors, entry);
    if (!tensor || g_hash_table_lookup(writer->names, tensor->name))
        return;
    g_hash_table_insert(writer->names, (void *)tensor->name, GINT_TO_POINTER(true));
    write_member(writer, tensor->name, g_hash_table_lookup(writer->homes, entry));
}

/* A key that no shard holds stays listed, as the only record that a tensor is missing. */
static void write_missing(const Writer *writer, const MfsJsonValue *key)
{
    g_autoptr(GString) name = g_string_new(NULL);
    g_autofree char *shard_name = mfs_safetensors_shard_of(key);
    mfs_safetensors_name(writer->model, key, name);
    if (g_hash_table_contains(writer->shards, shard_name) &&
        !g_hash_table_contains(writer->names, name->str))
        write_member(writer, name->str, shard_name);
}

static void write_map(Writer *writer, const MfsJsonValue *map, const GArray *plans)
{
    const MfsSafetensors *state = writer->model->state;
    size_t size;
    const char *text = mfs_json_span(map, &size);
    g_autofree char *indent = g_strndup(text + 1, strspn(text + 1, " \t\r\n"));
    writer->indent = indent;

    guint position = 0;
    MFS_JSON_FOREACH (key, map) {
        const MfsEntry *entry = state->listed->pdata[position++];
        if (entry)
            write_entry(writer, entry);
        else
            write_missing(writer, key);
    }
    for (guint i = 0; i < plans->len; i++) {
        const GArray *tensors = g_array_index(plans, MfsShardPlan, i).tensors;
        for (guint k = 0; k < tensors->len; k++)
            write_entry(writer, g_array_index(tensors, MfsTensorSlot, k).entry);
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

/* total_parameters need not count buffers, so it is moved, not worked out afresh. */
static void splice_totals(const Writer *writer, MfsJsonSplice *splice, const MfsJsonValue *metadata)
{
    splice_number(splice, mfs_json_get(metadata, "total_size"), writer->bytes);
    const MfsJsonValue *parameters = mfs_json_get(metadata, "total_parameters");
    int64_t count;
    if (mfs_json_integer(parameters, &count) &&
        !__builtin_add_overflow(count, writer->new_elements, &count))
        splice_number(splice, parameters, (uint64_t)MAX(count, 0));
}

GBytes *mfs_safetensors_render_index(const MfsModel *model, const GArray *plans)
{
    const MfsSafetensors *state = model->state;
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) tensors = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) homes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shards = g_hash_table_new(g_str_hash, g_str_equal);
    Writer writer = {model, out, NULL, names, tensors, homes, shards};
    for (guint i = 0; i < plans->len; i++)
        gather(&writer, &g_array_index(plans, MfsShardPlan, i));

    const MfsJsonValue *root = mfs_json_root(state->index);
    const MfsJsonValue *map = mfs_json_get(root, "weight_map");
    write_map(&writer, map, plans);
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(state->index);
    mfs_json_splice_raw(splice, map, out->str);
    splice_totals(&writer, splice, mfs_json_get(root, "metadata"));
    return mfs_json_splice_apply(splice);
}
