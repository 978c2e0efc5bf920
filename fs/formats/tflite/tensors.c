/* The tensors that have stored values. */
#include "tflite.h"

#include "modelfs/base/cursor.h"
#include "modelfs/base/limits.h"
#include "modelfs/model/name.h"

#include <inttypes.h>
#include <string.h>

MfsDtype mfs_tflite_dtype(MfsFlatReader *reader, uint64_t tensor)
{
    static const MfsDtype by_code[] = {
        MFS_DTYPE_FLOAT32,      MFS_DTYPE_FLOAT16,     MFS_DTYPE_INT32,    MFS_DTYPE_UINT8,
        MFS_DTYPE_INT64,        MFS_DTYPE_STRING,      MFS_DTYPE_BOOL,     MFS_DTYPE_INT16,
        MFS_DTYPE_COMPLEX64,    MFS_DTYPE_INT8,        MFS_DTYPE_FLOAT64,  MFS_DTYPE_COMPLEX128,
        MFS_DTYPE_UINT64,       MFS_DTYPE_RESOURCE,    MFS_DTYPE_VARIANT,  MFS_DTYPE_UINT32,
        MFS_DTYPE_UINT16,       MFS_DTYPE_INT4_PACKED, MFS_DTYPE_BFLOAT16, MFS_DTYPE_INT2_PACKED,
        MFS_DTYPE_UINT4_PACKED,
    };
    uint64_t code = mfs_flat_scalar(reader, tensor, TENSOR_TYPE, 1);
    return code < G_N_ELEMENTS(by_code) ? by_code[code] : MFS_DTYPE_OPAQUE;
}

/* Fused operations join their names with ';'. */
size_t mfs_tflite_shown_size(const MfsModel *model, const GString *stored)
{
    const char *end = memchr(stored->str, ';', stored->len);
    return end && model->layout != MFS_LAYOUT_STORED ? (size_t)(end - stored->str) : stored->len;
}

static MfsData find_values(MfsFlatReader *reader, MfsFlatVector buffers, uint64_t tensor)
{
    if (mfs_flat_scalar(reader, tensor, TENSOR_EXTERNAL_BUFFER, 4))
        return (MfsData){.unreadable = "its values are in another file"};
    uint64_t number = mfs_flat_scalar(reader, tensor, TENSOR_BUFFER, 4);
    uint64_t buffer = number ? mfs_flat_table_at(reader, buffers, number) : 0;
    uint64_t offset = mfs_flat_scalar(reader, buffer, BUFFER_OFFSET, 8);
    if (offset > 1)
        return mfs_data_of_range(reader->file, offset,
                                 mfs_flat_scalar(reader, buffer, BUFFER_SIZE, 8));
    MfsFlatVector bytes = mfs_flat_vector(reader, buffer, BUFFER_DATA, 1);
    return mfs_data_of_range(reader->file, bytes.start, bytes.count);
}

/* They are stored as a count, the offset of each string and of the end, and the text. */
static MfsData as_lines(MfsFlatReader *reader, MfsArena *arena, MfsData stored)
{
    g_autoptr(GString) bytes =
        mfs_flat_load(reader, (MfsFlatVector){stored.offset, stored.size, 1});
    g_autoptr(GString) lines = g_string_new(NULL);
    MfsCursor header = mfs_cursor(bytes->str, bytes->len);
    uint64_t count = mfs_cursor_uint(&header, 4);
    uint64_t start = mfs_cursor_uint(&header, 4);
    for (uint64_t i = 0, end; i < count && !header.failed; i++, start = end) {
        end = mfs_cursor_uint(&header, 4);
        header.failed |= end < start || end > bytes->len;
        if (!header.failed)
            mfs_tensor_append_string(lines, bytes->str + start, end - start);
    }
    if (header.failed)
        return (MfsData){.unreadable = "the offsets of its strings are damaged"};
    GBytes *text = g_string_free_to_bytes(g_steal_pointer(&lines));
    return mfs_data_of_bytes(mfs_arena_own(arena, text, (GDestroyNotify)g_bytes_unref));
}

static MfsShape read_shape(MfsFlatReader *reader, uint64_t tensor, uint64_t *dims)
{
    MfsFlatVector lengths = mfs_flat_vector(reader, tensor, TENSOR_SHAPE, 4);
    for (uint64_t axis = 0; axis < MIN(lengths.count, MFS_MAX_RANK); axis++)
        dims[axis] = mfs_flat_number_at(reader, lengths, axis);
    return (MfsShape){(int)MIN(lengths.count, INT32_MAX), dims}; /* the catalogue limits the rank */
}

static bool are_equal(MfsFlatReader *reader, MfsFlatVector a, MfsFlatVector b)
{
    g_autoptr(GString) bytes_a = mfs_flat_load(reader, a);
    g_autoptr(GString) bytes_b = mfs_flat_load(reader, b);
    return g_string_equal(bytes_a, bytes_b);
}

/* The converter stores equal bytes once, even for tensors of another shape or scale. */
static bool mean_the_same(MfsFlatReader *reader, const MfsEntry *a, const MfsEntry *b)
{
    uint64_t table_a = ((const MfsTfliteTensor *)a->origin)->table;
    uint64_t table_b = ((const MfsTfliteTensor *)b->origin)->table;
    return a->tensor.dtype == b->tensor.dtype && a->tensor.data.size == b->tensor.data.size &&
           mfs_shape_equal(a->tensor.shape, b->tensor.shape) &&
           are_equal(reader, mfs_tflite_scales(reader, table_a),
                     mfs_tflite_scales(reader, table_b)) &&
           are_equal(reader, mfs_tflite_zero_points(reader, table_a),
                     mfs_tflite_zero_points(reader, table_b));
}

static void note_sharing(MfsFlatReader *reader, MfsEntry *entry, const MfsEntry *first)
{
    MfsTfliteTensor *own = entry->origin;
    MfsTfliteTensor *firsts = first->origin;
    bool is_same = mean_the_same(reader, entry, first);
    entry->same_as = is_same ? first : NULL;
    own->sharer = first;
    own->is_read_otherwise = !is_same;
    if (!firsts->is_read_otherwise)
        firsts->sharer = entry;
    firsts->is_read_otherwise |= !is_same;
}

/* A sparse tensor has its dense shape, and only the values that are stored. */
static void check_size(MfsFlatReader *reader, MfsCatalogue *catalogue, const MfsEntry *entry)
{
    const MfsTensor *tensor = &entry->tensor;
    uint64_t size = 0;
    if (mfs_data_is_range(&tensor->data) && mfs_dtype_info(tensor->dtype)->block_bytes &&
        !mfs_flat_field(reader, ((MfsTfliteTensor *)entry->origin)->table, TENSOR_SPARSITY) &&
        (!mfs_tensor_size(tensor->dtype, tensor->shape, &size, NULL) || size != tensor->data.size))
        mfs_catalogue_add_finding(catalogue, MFS_FINDING_DEFECT, entry->name,
                                  "its %" PRIu64 " bytes do not fit its type and shape, so the "
                                  "interpreter refuses the model; convert the model again",
                                  tensor->data.size);
}

static MfsEntry *add_tensor(MfsModel *model, MfsFlatReader *reader, uint64_t table, MfsData values)
{
    MfsCatalogue *catalogue = model->catalogue;
    g_autoptr(GString) key = mfs_flat_string(reader, table, TENSOR_NAME);
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_name_append_key(name, key->str, mfs_tflite_shown_size(model, key), '/');
    MfsTfliteTensor *origin = mfs_catalogue_alloc(catalogue, sizeof *origin);
    *origin = (MfsTfliteTensor){table, mfs_flat_field(reader, table, TENSOR_NAME)};
    uint64_t dims[MFS_MAX_RANK];
    MfsEntry entry = {
        .name = name->str,
        .key = mfs_catalogue_key(catalogue, key->str, key->len),
        .tensor = {mfs_tflite_dtype(reader, table), read_shape(reader, table, dims), values},
        .origin = origin,
    };
    if (entry.tensor.dtype == MFS_DTYPE_STRING && !values.unreadable)
        entry.tensor.data = as_lines(reader, catalogue->arena, values);
    return reader->error ? NULL : mfs_catalogue_add(catalogue, &entry, &reader->error);
}

void mfs_tflite_add_tensors(MfsModel *model, MfsFlatReader *reader, uint64_t subgraph,
                            GHashTable *by_offset)
{
    MfsTflite *tflite = model->state;
    MfsFlatVector buffers =
        mfs_flat_vector(reader, mfs_flat_root(reader), MODEL_BUFFERS, MFS_FLAT_POINTER);
    MfsFlatVector tensors = mfs_flat_vector(reader, subgraph, SUBGRAPH_TENSORS, MFS_FLAT_POINTER);
    for (uint64_t i = 0; i < tensors.count && !reader->error; i++) {
        uint64_t table = mfs_flat_table_at(reader, tensors, i);
        tflite->has_scales |= mfs_tflite_scales(reader, table).count > 0;
        MfsData values = find_values(reader, buffers, table);
        MfsEntry *entry =
            values.size || values.unreadable ? add_tensor(model, reader, table, values) : NULL;
        if (!entry || values.unreadable)
            continue;
        check_size(reader, model->catalogue, entry);
        const MfsEntry *first = g_hash_table_lookup(by_offset, GSIZE_TO_POINTER(values.offset));
        if (first)
            note_sharing(reader, entry, first);
        else
            g_hash_table_insert(by_offset, GSIZE_TO_POINTER(values.offset), entry);
    }
}
