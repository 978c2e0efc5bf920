/*
 * The checkpoint format from before TensorFlow 0.12: a table for each shard, with the list of its
 * variables under the empty key and a row for each slice. Read-only.
 */
#include "tf1.h"

#include "graph_file.h"
#include "modelfs/base/limits.h"
#include "modelfs/base/scope.h"
#include "modelfs/model/name.h"
#include "v1_values.h"

#include <string.h>

#define SHARD_SUFFIX "-00000-of-00000"
#define CACHED_TENSORS 4

typedef struct V1Model V1Model;

typedef struct {
    MfsTfV1Tensor tensor;
    V1Model *model;
    MfsData range;              /* set once the bytes are found to need no decoding */
    GBytes *decoded;            /* while it is in the cache */
    _Atomic uint64_t text_size; /* of strings, once known */
} Variable;

struct V1Model {
    MfsPool *pool;
    MfsTf1GraphFile graph;
    pthread_mutex_t lock;
    Variable *cached[CACHED_TENSORS];
    size_t oldest;
};

static GBytes *decode(Variable *variable, GError **error)
{
    V1Model *v1 = variable->model;
    MFS_LOCK_SCOPE(&v1->lock);
    if (!variable->decoded) {
        if (v1->cached[v1->oldest])
            g_clear_pointer(&v1->cached[v1->oldest]->decoded, g_bytes_unref);
        v1->cached[v1->oldest] = NULL;
        variable->decoded = mfs_tf_v1_decode(&variable->tensor, error);
        if (!variable->decoded)
            return NULL;
        variable->text_size = g_bytes_get_size(variable->decoded);
        v1->cached[v1->oldest] = variable;
        v1->oldest = (v1->oldest + 1) % CACHED_TENSORS;
    }
    return g_bytes_ref(variable->decoded);
}

static bool find_range(Variable *variable, MfsData *range, GError **error)
{
    MFS_LOCK_SCOPE(&variable->model->lock);
    bool ok = variable->range.file || variable->decoded ||
              mfs_tf_v1_find_range(&variable->tensor, &variable->range, error);
    *range = variable->range;
    return ok;
}

static bool read_variable(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    MfsData range;
    if (!find_range(source, &range, error))
        return false;
    if (range.file)
        return mfs_data_read(&range, offset, buffer, size, error);
    g_autoptr(GBytes) bytes = decode(source, error);
    if (bytes)
        memcpy(buffer, (const uint8_t *)g_bytes_get_data(bytes, NULL) + offset, size);
    return bytes != NULL;
}

static bool measure_variable(void *source, uint64_t *size, GError **error)
{
    Variable *variable = source;
    *size = variable->text_size;
    if (*size > 0)
        return true;
    g_autoptr(GBytes) bytes = decode(variable, error);
    *size = bytes ? g_bytes_get_size(bytes) : 0;
    return bytes != NULL;
}

static const MfsDecoder decoder = {read_variable, measure_variable};

static void close_model(void *state)
{
    V1Model *v1 = state;
    for (size_t i = 0; i < CACHED_TENSORS; i++)
        if (v1->cached[i])
            g_bytes_unref(v1->cached[i]->decoded);
    pthread_mutex_destroy(&v1->lock);
    mfs_pool_free(v1->pool);
    g_free(v1);
}

static bool signatures(const MfsModel *model, GString *out, GError **error)
{
    const V1Model *v1 = model->state;
    return mfs_tf1_graph_file_signatures(&v1->graph, out, error);
}

/* There is no verify(): reading a tensor checks the blocks that hold it. */
static const MfsBackend backend = {
    .kind = "TF1 checkpoint (V1 format)",
    .close = close_model,
    .signatures = signatures,
};

static bool read_shape(const Tf__Shape *stored, uint64_t *dims, MfsShape *shape, GError **error)
{
    size_t rank = stored ? stored->n_dim : 0;
    if (rank > MFS_MAX_RANK)
        return mfs_fail(error, MFS_ERROR_LIMIT, "its rank is over the limit of %d", MFS_MAX_RANK);
    for (size_t i = 0; i < rank; i++)
        dims[i] = (uint64_t)stored->dim[i]->size;
    *shape = (MfsShape){(int)rank, dims};
    return true;
}

static MfsEntry *add_entry(MfsModel *model, const Tf__SavedSlices__Variable *stored, MfsEntry entry,
                           GError **error)
{
    V1Model *v1 = model->state;
    Variable *variable = mfs_arena_alloc(v1->pool->arena, sizeof *variable);
    MfsTensor *tensor = &entry.tensor;
    *variable = (Variable){{stored->name, tensor->dtype}, v1};
    if (!mfs_shape_size(tensor->shape, 1, &variable->tensor.elements, error) ||
        !mfs_shape_size(tensor->shape, mfs_dtype_width(tensor->dtype), &tensor->data.size, error))
        return NULL;
    if (tensor->dtype == MFS_DTYPE_STRING)
        tensor->data.size = MFS_SIZE_UNKNOWN;
    tensor->data.decoder = &decoder;
    tensor->data.source = entry.origin = variable;
    if (!mfs_tf_v1_has_dtype(tensor->dtype))
        tensor->data.unreadable = "the V1 checkpoint format cannot store this type";
    entry.key = mfs_catalogue_key(model->catalogue, mfs_proto_text(stored->name), stored->name.len);
    MfsEntry *added = mfs_catalogue_add(model->catalogue, &entry, error);
    if (added)
        variable->tensor.shape = added->tensor.shape;
    return added;
}

/* The slices of a partitioned variable may lie in several shards, which each list it. */
static bool add_variable(MfsModel *model, GHashTable *by_name, const MfsTfTable *table,
                         const Tf__SavedSlices__Variable *stored, GError **error)
{
    V1Model *v1 = model->state;
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_name_append_key(name, mfs_proto_text(stored->name), stored->name.len, '/');
    uint64_t dims[MFS_MAX_RANK];
    MfsEntry listed = {.name = name->str, .tensor.dtype = mfs_dtype_from_tensorflow(stored->dtype)};
    if (!read_shape(stored->shape, dims, &listed.tensor.shape, error))
        return false;
    MfsEntry *entry = g_hash_table_lookup(by_name, name->str);
    if (!entry)
        entry = add_entry(model, stored, listed, error);
    if (!entry)
        return false;
    if (entry->tensor.dtype != listed.tensor.dtype ||
        !mfs_shape_equal(entry->tensor.shape, listed.tensor.shape))
        return mfs_damaged(error, "it is listed twice, with different types or shapes");
    g_hash_table_insert(by_name, (char *)entry->name, entry);
    MfsTfV1Tensor *tensor = &((Variable *)entry->origin)->tensor;
    for (size_t i = 0; i < stored->n_slices; i++) {
        MfsTfV1Piece *piece = mfs_arena_alloc(v1->pool->arena, sizeof *piece);
        *piece = (MfsTfV1Piece){table, stored->slices[i], tensor->pieces};
        tensor->pieces = piece;
    }
    return true;
}

static bool add_shard(MfsModel *model, GHashTable *by_name, const char *name, GError **error)
{
    V1Model *v1 = model->state;
    MfsFile *file = mfs_folder_open(model->folder, name, error);
    MfsTfTable *table = file ? mfs_tf_table_open(file, error) : NULL;
    if (!table)
        return false;
    mfs_arena_own(v1->pool->arena, table, (GDestroyNotify)mfs_tf_table_free);
    g_autoptr(GBytes) row = mfs_tf_table_get(table, "", 0, error);
    if (!row)
        return false;
    const Tf__SavedSlices *list =
        mfs_proto_unpack(v1->pool, &tf__saved_slices__descriptor, g_bytes_get_data(row, NULL),
                         g_bytes_get_size(row), error);
    if (!list)
        return mfs_fail_within(error, "%s: ", name);
    for (size_t i = 0; list->meta && i < list->meta->n_variables; i++) {
        const Tf__SavedSlices__Variable *stored = list->meta->variables[i];
        if (!add_variable(model, by_name, table, stored, error))
            return mfs_fail_within(error, "%s: '%s': ", name, mfs_proto_text(stored->name));
    }
    return true;
}

/* 0 unless `name` is that of a shard. */
static unsigned count_shards(const char *name)
{
    if (!g_regex_match_simple("-[0-9]{5}-of-[0-9]{5}\\z", name, G_REGEX_RAW, 0))
        return 0;
    return (unsigned)g_ascii_strtoull(strrchr(name, '-') + 1, NULL, 10);
}

static bool add_shards(MfsModel *model, const char *prefix, unsigned count, GError **error)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    if (count == 0)
        return add_shard(model, by_name, prefix, error);
    for (unsigned i = 0; i < count; i++) {
        g_autofree char *name = g_strdup_printf("%s-%05u-of-%05u", prefix, i, count);
        if (!mfs_folder_has(model->folder, name))
            return mfs_damaged(error, "the shard %s is missing; put it beside the others", name);
        if (!add_shard(model, by_name, name, error))
            return false;
    }
    return true;
}

bool mfs_tf1_open_v1(MfsModel *model, GError **error)
{
    V1Model *v1 = g_new0(V1Model, 1);
    v1->pool = mfs_pool_new(MFS_POOL_FOR_READING);
    pthread_mutex_init(&v1->lock, NULL);
    model->state = v1;
    model->backend = &backend;
    model->why_read_only = "modelfs does not write the V1 checkpoint format; restore it in "
                           "TensorFlow and save it with a new Saver";
    unsigned count = count_shards(model->anchor);
    g_autofree char *prefix =
        g_strndup(model->anchor, strlen(model->anchor) - (count > 0 ? strlen(SHARD_SUFFIX) : 0));
    g_autofree char *graph_name = g_strconcat(prefix, ".meta", NULL);
    return add_shards(model, prefix, count, error) &&
           mfs_tf1_graph_file_open(&v1->graph, model, graph_name, false, error);
}
