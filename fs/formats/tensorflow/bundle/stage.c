/* Turns changes to a bundle's entries into staged shards and a new index. */
#include "checksum.h"
#include "internal.h"
#include "slice.h"

#include "modelfs/base/limits.h"

#include <string.h>

/* A row of the new index. */
typedef struct {
    MfsTfTableRow row;
    MfsBundleExtent extent;
    uint32_t shard;
    uint32_t crc; /* masked; only if the extent is new */
    bool removed;
} Row;

/* New values for a record: numbers, or a string that is already encoded and checksummed. */
typedef struct {
    MfsBundleRecord record;
    MfsData values;
    GBytes *encoded;
    uint32_t crc;
} Write;

struct MfsBundleEdit {
    const MfsBundle *bundle;
    MfsPool *pool;
    GArray *rows;   /* the bundle's own in order, and then the added ones */
    GArray *writes; /* Write */
    MfsBundleShardChange *changes;
    bool is_empty;
};

bool mfs_bundle_check_overwrite(const MfsBundleEntry *entry, GError **error)
{
    return mfs_dtype_width(entry->tensor.dtype) > 0 ||
           mfs_refuse(error, "%s is of type %s, which modelfs cannot write; use TensorFlow",
                      entry->key, mfs_dtype_name(entry->tensor.dtype));
}

bool mfs_bundle_check_addition(const MfsTensor *tensor, GError **error)
{
    if (mfs_dtype_width(tensor->dtype) == 0 || mfs_dtype_to_tensorflow(tensor->dtype) == 0)
        return mfs_refuse(error, "a tensor of type %s cannot be added; use a numeric type",
                          mfs_dtype_name(tensor->dtype));
    return true;
}

static Row *row_at(const MfsBundleEdit *edit, size_t position)
{
    return &g_array_index(edit->rows, Row, position);
}

static void write_clear(void *write)
{
    g_bytes_unref(((Write *)write)->encoded);
}

MfsBundleEdit *mfs_bundle_edit_new(const MfsBundle *bundle)
{
    guint row_count = bundle ? bundle->rows->len : 0;
    MfsBundleEdit *edit = g_new(MfsBundleEdit, 1);
    *edit = (MfsBundleEdit){
        .bundle = bundle,
        .pool = mfs_pool_new(MFS_POOL_FOR_EDITING),
        .rows = g_array_sized_new(false, false, sizeof(Row), row_count),
        .writes = g_array_new(false, false, sizeof(Write)),
        .changes = g_new0(MfsBundleShardChange, mfs_bundle_shard_count(bundle)),
        .is_empty = true,
    };
    g_array_set_clear_func(edit->writes, write_clear);
    for (guint i = 0; i < row_count; i++) {
        const MfsBundleRow *old = mfs_bundle_row(bundle, i);
        Row row = {old->row, {old->offset, old->size}, old->shard};
        g_array_append_val(edit->rows, row);
    }
    return edit;
}

void mfs_bundle_edit_free(MfsBundleEdit *edit)
{
    if (!edit)
        return;
    mfs_pool_free(edit->pool);
    g_array_unref(edit->rows);
    g_array_unref(edit->writes);
    g_free(edit->changes);
    g_free(edit);
}

bool mfs_bundle_edit_is_empty(const MfsBundleEdit *edit)
{
    return edit->is_empty;
}

static void set_key(MfsBundleEdit *edit, Row *row, const char *key, size_t size)
{
    row->row.key = (const char *)mfs_pool_bytes(edit->pool, key, size).data;
    row->row.key_size = size;
    edit->is_empty = false;
}

static void note_change(MfsBundleEdit *edit, const Row *row, MfsBundleShardChange change)
{
    edit->changes[row->shard] = MAX(edit->changes[row->shard], change);
    edit->is_empty = false;
}

void mfs_bundle_edit_rename(MfsBundleEdit *edit, const MfsBundleEntry *entry, const char *key,
                            size_t size)
{
    const MfsBundleRecord *record = mfs_bundle_record(entry);
    set_key(edit, row_at(edit, record->row), key, size);
    if (!entry->sliced)
        return;
    g_autoptr(GString) slice_key = g_string_new(NULL);
    mfs_tf_slice_append_name(slice_key, entry->key, entry->key_size);
    size_t name_size = slice_key->len;
    for (size_t i = 0; i < record->piece_count; i++) {
        const MfsTfTableRow *old = &mfs_bundle_row(edit->bundle, record->pieces[i].row)->row;
        mfs_tf_slice_append_name(g_string_truncate(slice_key, 0), key, size);
        g_string_append_len(slice_key, old->key + name_size, (gssize)(old->key_size - name_size));
        set_key(edit, row_at(edit, record->pieces[i].row), slice_key->str, slice_key->len);
    }
}

void mfs_bundle_edit_remove(MfsBundleEdit *edit, const MfsBundleEntry *entry)
{
    const MfsBundleRecord *record = mfs_bundle_record(entry);
    row_at(edit, record->row)->removed = true;
    edit->is_empty = false;
    for (size_t i = 0; i < record->piece_count; i++) {
        Row *row = row_at(edit, record->pieces[i].row);
        row->removed = true;
        note_change(edit, row, MFS_BUNDLE_SHARD_SHRUNK);
    }
}

static void add_write(MfsBundleEdit *edit, Write write, MfsBundleShardChange change)
{
    g_array_append_val(edit->writes, write);
    for (size_t i = 0; i < write.record.piece_count; i++) {
        Row *row = row_at(edit, write.record.pieces[i].row);
        row->extent.is_new = true;
        note_change(edit, row, change);
    }
}

void mfs_bundle_edit_overwrite(MfsBundleEdit *edit, const MfsBundleEntry *entry,
                               const MfsData *values)
{
    add_write(edit, (Write){*mfs_bundle_record(entry), *values}, MFS_BUNDLE_SHARD_OVERWRITTEN);
}

void mfs_bundle_edit_set_string(MfsBundleEdit *edit, const MfsBundleEntry *entry, GBytes *string)
{
    Write write = {*mfs_bundle_record(entry)};
    write.encoded = mfs_bundle_encode_string(edit->bundle, string, &write.crc);
    row_at(edit, write.record.row)->extent.size = g_bytes_get_size(write.encoded);
    add_write(edit, write, MFS_BUNDLE_SHARD_RENAMED);
}

static ProtobufCBinaryData describe_tensor(MfsPool *pool, const MfsTensor *tensor)
{
    Tf__Shape__Dim dims[MFS_MAX_RANK];
    Tf__Shape__Dim *pointers[MFS_MAX_RANK];
    Tf__Shape shape = TF__SHAPE__INIT;
    for (shape.dim = pointers; (int)shape.n_dim < tensor->shape.rank; shape.n_dim++) {
        Tf__Shape__Dim *dim = pointers[shape.n_dim] = &dims[shape.n_dim];
        tf__shape__dim__init(dim);
        dim->has_size = true;
        dim->size = (int64_t)tensor->shape.dims[shape.n_dim];
    }
    Tf__BundleEntry entry = TF__BUNDLE_ENTRY__INIT;
    entry.has_dtype = true;
    entry.dtype = mfs_dtype_to_tensorflow(tensor->dtype);
    entry.shape = &shape;
    uint8_t *packed = mfs_arena_alloc(pool->arena, tf__bundle_entry__get_packed_size(&entry));
    return (ProtobufCBinaryData){tf__bundle_entry__pack(&entry, packed), packed};
}

void mfs_bundle_edit_add(MfsBundleEdit *edit, const char *key, size_t size, const MfsTensor *tensor)
{
    ProtobufCBinaryData value = describe_tensor(edit->pool, tensor);
    Row row = {{.value = value.data, .value_size = value.len}, {.size = tensor->data.size}};
    set_key(edit, &row, key, size);
    MfsBundleRecord record = {
        .entry = {.key = row.row.key, .key_size = size, .tensor = *tensor},
        .bundle = edit->bundle,
        .pieces = mfs_arena_alloc(edit->pool->arena, sizeof(MfsBundlePiece)),
        .piece_count = 1,
    };
    record.pieces->row = edit->rows->len;
    g_array_append_val(edit->rows, row);
    add_write(edit, (Write){record, tensor->data}, MFS_BUNDLE_SHARD_OVERWRITTEN);
}

/* `positions` are those of the shard's rows. Gives no file if the shard stays as it is. */
static bool stage_shard(MfsBundleEdit *edit, uint32_t number, const GArray *positions,
                        MfsCommit *commit, MfsFile **file, GError **error)
{
    const MfsBundleShard *shard = &edit->bundle->shards[number];
    g_autoptr(GPtrArray) extents = g_ptr_array_new();
    g_autoptr(GArray) superseded = g_array_new(false, false, sizeof(MfsBundleExtent));
    bool changes = false;
    for (guint i = 0; i < positions->len; i++) {
        guint position = g_array_index(positions, guint, i);
        Row *row = row_at(edit, position);
        if (!row->removed && (row->extent.is_new || row->extent.size > 0))
            g_ptr_array_add(extents, &row->extent);
        changes |= row->extent.is_new || (row->removed && row->extent.size > 0);
        if (row->extent.is_new && position < edit->bundle->rows->len) {
            const MfsBundleRow *old = mfs_bundle_row(edit->bundle, position);
            g_array_append_vals(superseded, &(MfsBundleExtent){old->offset, old->size}, 1);
        }
    }
    if (!changes)
        return true;
    if (shard->problem)
        return mfs_refuse(error, "%s; restore it from a copy", shard->problem);
    *file =
        mfs_bundle_stage_shard(shard, edit->changes[number], extents, superseded, commit, error);
    return *file;
}

static bool stage_shards(MfsBundleEdit *edit, MfsCommit *commit, MfsFile **files, GError **error)
{
    g_autoptr(GPtrArray) by_shard = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (uint32_t i = 0; i < edit->bundle->shard_count; i++)
        g_ptr_array_add(by_shard, g_array_new(false, false, sizeof(guint)));
    for (guint i = 1; i < edit->rows->len; i++)
        g_array_append_val(by_shard->pdata[row_at(edit, i)->shard], i);
    for (uint32_t i = 0; i < edit->bundle->shard_count; i++)
        if (!stage_shard(edit, i, by_shard->pdata[i], commit, &files[i], error))
            return false;
    return true;
}

static bool write_values(MfsBundleEdit *edit, const Write *write, MfsFile **files, GError **error)
{
    const MfsBundleRecord *record = &write->record;
    g_autofree MfsBundlePieceTarget *targets = g_new0(MfsBundlePieceTarget, record->piece_count);
    for (size_t i = 0; i < record->piece_count; i++) {
        const Row *row = row_at(edit, record->pieces[i].row);
        targets[i] = (MfsBundlePieceTarget){files[row->shard], row->extent.offset, write->crc};
    }
    if (write->encoded) {
        MfsData data = mfs_data_of_bytes(write->encoded);
        if (!mfs_data_copy(&data, targets->file, targets->offset, error))
            return false;
    } else if (!mfs_bundle_write_numbers(record, &write->values, targets, error)) {
        return false;
    }
    for (size_t i = 0; i < record->piece_count; i++)
        row_at(edit, record->pieces[i].row)->crc = mfs_crc32c_mask(targets[i].crc);
    return true;
}

/* Makes the row's value say where its bytes now are. */
static bool repoint(MfsBundleEdit *edit, Row *row, MfsPool *scratch, GError **error)
{
    mfs_pool_reset(scratch);
    Tf__BundleEntry *entry = mfs_proto_unpack(scratch, &tf__bundle_entry__descriptor,
                                              row->row.value, row->row.value_size, error);
    if (!entry)
        return false;
    entry->offset = (int64_t)row->extent.offset;
    entry->size = (int64_t)row->extent.size;
    entry->crc32c = row->extent.is_new ? row->crc : entry->crc32c;
    entry->has_offset = entry->offset != 0;
    entry->has_size = entry->size != 0;
    entry->has_crc32c = true;
    ProtobufCBinaryData value;
    if (!mfs_proto_pack(edit->pool, entry, &value, error))
        return false;
    row->row.value = value.data;
    row->row.value_size = value.len;
    return true;
}

static int compare_rows(const void *a, const void *b)
{
    const MfsTfTableRow *x = a;
    const MfsTfTableRow *y = b;
    return mfs_tf_table_compare_keys(x->key, x->key_size, y->key, y->key_size);
}

static bool stage_index(MfsBundleEdit *edit, MfsCommit *commit, GError **error)
{
    g_autoptr(MfsPool) scratch = mfs_pool_new(MFS_POOL_FOR_EDITING);
    g_autofree MfsTfTableRow *rows = g_new(MfsTfTableRow, edit->rows->len);
    size_t count = 0;
    for (guint i = 0; i < edit->rows->len; i++) {
        Row *row = row_at(edit, i);
        if (row->removed)
            continue;
        if ((row->extent.is_new || row->extent.offset != mfs_bundle_row(edit->bundle, i)->offset) &&
            !repoint(edit, row, scratch, error))
            return mfs_fail_within(error, "%s: ", edit->bundle->index_name);
        rows[count++] = row->row;
    }
    qsort(rows, count, sizeof *rows, compare_rows);
    for (size_t i = 1; i < count; i++)
        if (compare_rows(&rows[i - 1], &rows[i]) == 0)
            return mfs_refuse(error, "two tensors would have the key %s; choose another name",
                              rows[i].key);
    MfsFile *file = mfs_commit_replace(commit, edit->bundle->index_name, error);
    return file && mfs_tf_table_write(file, rows, count, error);
}

bool mfs_bundle_edit_stage(MfsBundleEdit *edit, MfsCommit *commit, GError **error)
{
    if (edit->is_empty)
        return true;
    g_autofree MfsFile **files = g_new0(MfsFile *, edit->bundle->shard_count);
    if (!stage_shards(edit, commit, files, error))
        return false;
    for (guint i = 0; i < edit->writes->len; i++)
        if (!write_values(edit, &g_array_index(edit->writes, Write, i), files, error))
            return false;
    return stage_index(edit, commit, error);
}
