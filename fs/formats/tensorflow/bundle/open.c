/* Reads a bundle's index, and works out where each tensor's bytes are. */
#include "internal.h"
#include "slice.h"

#include "modelfs/base/limits.h"

#include <inttypes.h>

enum {
    FORMAT_VERSION = 1,
    MAX_SHARDS = 99999,                 /* their names have five digits */
    MAX_ROWS = 2 * MFS_MAX_TENSORS + 2, /* slices have rows too */
};

typedef struct {
    MfsBundle *bundle;
    MfsFolder *folder;
    const char *prefix;
    MfsPool *scratch;
} Opening;

static MfsBundleRecord *record_at(const MfsBundle *bundle, size_t position)
{
    return &g_array_index(bundle->records, MfsBundleRecord, position);
}

static int compare_with_row(const void *key, const void *row)
{
    const MfsTfTableRow *a = key;
    const MfsTfTableRow *b = row;
    return mfs_tf_table_compare_keys(a->key, a->key_size, b->key, b->key_size);
}

static bool find_row(const MfsBundle *bundle, const GString *key, size_t *position)
{
    const MfsBundleRow *rows = mfs_bundle_row(bundle, 0);
    const MfsBundleRow *row = bsearch(&(MfsTfTableRow){key->str, key->len}, rows, bundle->rows->len,
                                      sizeof *rows, compare_with_row);
    if (row)
        *position = (size_t)(row - rows);
    return row;
}

static bool read_header(Opening *opening, const MfsTfTableRow *row, GError **error)
{
    MfsBundle *bundle = opening->bundle;
    if (row->key_size > 0)
        return mfs_damaged(error, "it has no header");
    const Tf__BundleHeader *header = mfs_proto_unpack(
        opening->scratch, &tf__bundle_header__descriptor, row->value, row->value_size, error);
    if (!header)
        return false;
    if (header->version && header->version->min_consumer > FORMAT_VERSION)
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "version %d of the format is not read yet",
                        header->version->min_consumer);
    if (header->num_shards < 1 || header->num_shards > MAX_SHARDS)
        return mfs_damaged(error, "its header gives %d shards", header->num_shards);
    bundle->big_endian = header->endianness == 1;
    bundle->shard_count = (uint32_t)header->num_shards;
    bundle->shards = g_new0(MfsBundleShard, bundle->shard_count);
    return true;
}

static bool read_shape(MfsPool *pool, const Tf__Shape *stored, MfsShape *shape, GError **error)
{
    size_t rank = stored ? stored->n_dim : 0;
    uint64_t *dims = mfs_arena_alloc(pool->arena, rank * sizeof *dims);
    for (size_t i = 0; i < rank; i++) {
        if (stored->dim[i]->size < 0)
            return mfs_damaged(error, "a dimension is negative");
        dims[i] = (uint64_t)stored->dim[i]->size;
    }
    *shape = (MfsShape){(int)rank, dims};
    uint64_t elements = 0;
    return mfs_shape_size(*shape, 1, &elements, error);
}

/* Slice keys start with a NUL, so all their rows have been read by now. */
static bool read_slices(MfsBundleRecord *record, const Tf__BundleEntry *stored, GError **error)
{
    const MfsBundle *bundle = record->bundle;
    MfsShape shape = record->entry.tensor.shape;
    g_autoptr(GString) key = g_string_new(NULL);
    mfs_tf_slice_append_name(key, record->entry.key, record->entry.key_size);
    size_t name_size = key->len;
    for (size_t i = 0; i < stored->n_slices; i++) {
        uint64_t *start =
            mfs_arena_alloc(bundle->pool->arena, 2 * sizeof *start * (size_t)shape.rank);
        MfsBundlePiece *piece = &record->pieces[i];
        *piece = (MfsBundlePiece){.start = start, .length = start + shape.rank};
        if (!mfs_tf_slice_resolve(stored->slices[i], shape, start, start + shape.rank))
            return mfs_damaged(error, "a slice lies outside it");
        mfs_tf_slice_append_extents(g_string_truncate(key, name_size), stored->slices[i]);
        if (!find_row(bundle, key, &piece->row) || mfs_bundle_row(bundle, piece->row)->is_claimed)
            return mfs_damaged(error, "a slice is missing, or listed twice");
        g_array_index(bundle->rows, MfsBundleRow, piece->row).is_claimed = true;
    }
    return true;
}

static bool add_record(MfsBundle *bundle, const MfsTfTableRow *row, const Tf__BundleEntry *stored,
                       GError **error)
{
    MfsBundleRecord record = {
        .entry = {row->key, row->key_size, bundle->records->len, .sliced = stored->n_slices > 0},
        .bundle = bundle,
        .row = bundle->rows->len - 1,
        .piece_count = MAX(stored->n_slices, 1),
    };
    record.pieces =
        mfs_arena_alloc(bundle->pool->arena, record.piece_count * sizeof(MfsBundlePiece));
    record.pieces->row = record.row;
    record.entry.tensor.dtype = mfs_dtype_from_tensorflow(stored->dtype);
    if (!read_shape(bundle->pool, stored->shape, &record.entry.tensor.shape, error) ||
        (record.entry.sliced && !read_slices(&record, stored, error)))
        return false;
    g_array_append_val(bundle->records, record);
    return true;
}

static bool read_entry(Opening *opening, MfsBundleRow *row, GError **error)
{
    MfsBundle *bundle = opening->bundle;
    mfs_pool_reset(opening->scratch);
    const Tf__BundleEntry *stored =
        mfs_proto_unpack(opening->scratch, &tf__bundle_entry__descriptor, row->row.value,
                         row->row.value_size, error);
    if (!stored)
        return false;
    if ((uint32_t)stored->shard_id >= bundle->shard_count || stored->offset < 0 || stored->size < 0)
        return mfs_damaged(error, "it lies outside the shards");
    row->offset = (uint64_t)stored->offset;
    row->size = (uint64_t)stored->size;
    row->shard = (uint32_t)stored->shard_id;
    row->crc = stored->crc32c;
    return row->row.key[0] == '\0' || add_record(bundle, &row->row, stored, error);
}

static bool read_row(void *context, const MfsTfTableRow *stored, GError **error)
{
    Opening *opening = context;
    MfsBundle *bundle = opening->bundle;
    if (bundle->rows->len == MAX_ROWS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "%s is past the limit of 1,000,000 tensors",
                        bundle->index_name);
    MfsBundleRow copy = {.row = *stored};
    copy.row.key = (const char *)mfs_pool_bytes(bundle->pool, stored->key, stored->key_size).data;
    copy.row.value = mfs_pool_bytes(bundle->pool, stored->value, stored->value_size).data;
    g_array_append_val(bundle->rows, copy);
    if (bundle->rows->len == 1)
        return read_header(opening, stored, error) ||
               mfs_fail_within(error, "%s: ", bundle->index_name);
    MfsBundleRow *row = &g_array_index(bundle->rows, MfsBundleRow, bundle->rows->len - 1);
    return read_entry(opening, row, error) ||
           mfs_fail_within(error, "%s: %s: ", bundle->index_name, stored->key + !stored->key[0]);
}

static bool open_shards(Opening *opening, GError **error)
{
    MfsBundle *bundle = opening->bundle;
    for (guint i = 1; i < bundle->rows->len; i++) {
        const MfsBundleRow *row = mfs_bundle_row(bundle, i);
        MfsBundleShard *shard = &bundle->shards[row->shard];
        if (row->size > 0)
            shard->end = MAX(shard->end, row->offset + row->size);
    }
    for (uint32_t i = 0; i < bundle->shard_count; i++) {
        MfsBundleShard *shard = &bundle->shards[i];
        shard->name = mfs_arena_printf(bundle->pool->arena, "%s.data-%05u-of-%05u", opening->prefix,
                                       i, bundle->shard_count);
        if (!mfs_folder_has(opening->folder, shard->name)) {
            shard->problem = mfs_arena_printf(bundle->pool->arena, "%s is missing", shard->name);
            continue;
        }
        shard->file = mfs_folder_open(opening->folder, shard->name, error);
        if (!shard->file)
            return false;
        if (mfs_file_size(shard->file) < shard->end)
            shard->problem = mfs_arena_printf(
                bundle->pool->arena, "%s is cut off: it has %" PRIu64 " of %" PRIu64 " bytes",
                shard->name, mfs_file_size(shard->file), shard->end);
    }
    return true;
}

/* Whether the piece comes right after the first `elements` of the tensor. */
static bool continues_from(const MfsBundleRecord *record, const MfsBundlePiece *piece,
                           uint64_t elements)
{
    MfsSlice slice = {record->entry.tensor.shape, 1, piece->start, piece->length};
    uint64_t count = mfs_bundle_piece_elements(record, piece);
    uint64_t run = 0;
    return count == 0 || (mfs_slice_locate(&slice, 0, &run) == elements && run >= count);
}

static const char *why_unreadable(const MfsBundleRecord *record, uint64_t elements)
{
    MfsDtype dtype = record->entry.tensor.dtype;
    size_t width = mfs_dtype_width(dtype);
    uint64_t covered = 0;
    for (size_t i = 0; i < record->piece_count; i++) {
        const MfsBundlePiece *piece = &record->pieces[i];
        MfsData data = mfs_bundle_piece_data(record, piece);
        uint64_t count = mfs_bundle_piece_elements(record, piece);
        if (data.unreadable)
            return data.unreadable;
        if (width > 0 && data.size != count * width)
            return "its stored size does not fit its shape";
        if (width == 0 && record->entry.sliced &&
            (dtype != MFS_DTYPE_STRING || !continues_from(record, piece, covered)))
            return "it is sliced in a way that modelfs reads only for numbers";
        if (count > elements - covered)
            return "its slices overlap";
        covered += count;
    }
    return covered < elements ? "the checkpoint holds only some of its slices" : NULL;
}

static bool find_data(MfsBundleRecord *record, GError **error)
{
    MfsTensor *tensor = &record->entry.tensor;
    size_t width = mfs_dtype_width(tensor->dtype);
    uint64_t size = 0;
    if (!mfs_shape_size(tensor->shape, MAX(width, 1), &size, error))
        return mfs_fail_within(error, "%s: %s: ", record->bundle->index_name, record->entry.key);
    if (tensor->dtype == MFS_DTYPE_STRING) {
        tensor->data = (MfsData){MFS_SIZE_UNKNOWN, .decoder = &mfs_bundle_string_decoder};
        record->strings = mfs_bundle_strings_new(record->bundle->pool->arena);
    } else if (width > 0 && (record->entry.sliced || record->bundle->big_endian)) {
        tensor->data = (MfsData){size, .decoder = &mfs_bundle_number_decoder};
    } else {
        tensor->data = mfs_bundle_piece_data(record, record->pieces);
    }
    tensor->data.source = record;
    record->entry.checksum = mfs_bundle_row(record->bundle, record->pieces->row)->crc;
    tensor->data.unreadable = why_unreadable(record, size / MAX(width, 1));
    return true;
}

static bool read_index(Opening *opening, GError **error)
{
    MfsBundle *bundle = opening->bundle;
    MfsFile *file = mfs_folder_open(opening->folder, bundle->index_name, error);
    g_autoptr(MfsTfTable) table = file ? mfs_tf_table_open(file, error) : NULL;
    if (!table || !mfs_tf_table_scan(table, read_row, opening, error))
        return false;
    if (bundle->rows->len == 0)
        return mfs_damaged(error, "%s: it has no header", bundle->index_name);
    if (!open_shards(opening, error))
        return false;
    for (guint i = 0; i < bundle->records->len; i++)
        if (!find_data(record_at(bundle, i), error))
            return false;
    return true;
}

MfsBundle *mfs_bundle_open(MfsFolder *folder, const char *prefix, GError **error)
{
    g_autoptr(MfsPool) scratch = mfs_pool_new(MFS_POOL_FOR_READING);
    g_autoptr(MfsBundle) bundle = g_new0(MfsBundle, 1);
    bundle->pool = mfs_pool_new(MFS_POOL_FOR_READING);
    bundle->index_name = mfs_arena_printf(bundle->pool->arena, "%s.index", prefix);
    bundle->rows = g_array_new(false, false, sizeof(MfsBundleRow));
    bundle->records = g_array_new(false, false, sizeof(MfsBundleRecord));
    Opening opening = {bundle, folder, prefix, scratch};
    return read_index(&opening, error) ? g_steal_pointer(&bundle) : NULL;
}

void mfs_bundle_free(MfsBundle *bundle)
{
    if (!bundle)
        return;
    g_array_unref(bundle->records);
    g_array_unref(bundle->rows);
    g_free(bundle->shards);
    mfs_pool_free(bundle->pool);
    g_free(bundle);
}
