#include "v1_values.h"

#include "modelfs/base/limits.h"
#include "modelfs/containers/protobuf/wire.h"

#include <errno.h>
#include <string.h>

enum { SLICES_DATA = 2, SLICE_TENSOR = 3 }; /* SavedTensorSlices.data, and SavedSlice.data */

enum {
    LEAST_RANGE = 1 << 20,
    ROW_HEAD_SIZE = 8 << 10, /* for the name and the slice, which come before the values */
};

/* The field of TensorProto that lists each type's values. */
enum { FLOATS = 5, DOUBLES, INTS, STRINGS, COMPLEX64S, INT64S, BOOLS, COMPLEX128S, HALVES };
static const uint8_t field_of[MFS_DTYPE_COUNT] = {
    [MFS_DTYPE_FLOAT32] = FLOATS,
    [MFS_DTYPE_FLOAT64] = DOUBLES,
    [MFS_DTYPE_INT8] = INTS,
    [MFS_DTYPE_INT16] = INTS,
    [MFS_DTYPE_INT32] = INTS,
    [MFS_DTYPE_UINT8] = INTS,
    [MFS_DTYPE_UINT16] = INTS,
    [MFS_DTYPE_QINT8] = INTS,
    [MFS_DTYPE_QUINT8] = INTS,
    [MFS_DTYPE_QINT32] = INTS,
    [MFS_DTYPE_STRING] = STRINGS,
    [MFS_DTYPE_COMPLEX64] = COMPLEX64S,
    [MFS_DTYPE_INT64] = INT64S,
    [MFS_DTYPE_BOOL] = BOOLS,
    [MFS_DTYPE_COMPLEX128] = COMPLEX128S,
    [MFS_DTYPE_FLOAT16] = HALVES,
};

/* A tensor that is being decoded. A string's element is a cursor into one of `rows`. */
typedef struct {
    const MfsTfV1Tensor *tensor;
    size_t width;
    uint8_t *elements;
    uint8_t *is_filled; /* for each element, if there are several slices */
    uint64_t filled;    /* bytes */
    GPtrArray *rows;
    MfsSlice slice; /* the one being read */
    uint64_t slice_size;
    uint64_t position; /* within `slice` */
} Assembly;

static void clear_assembly(Assembly *assembly)
{
    g_free(assembly->elements);
    g_free(assembly->is_filled);
    g_ptr_array_unref(assembly->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Assembly, clear_assembly)

bool mfs_tf_v1_has_dtype(MfsDtype dtype)
{
    return field_of[dtype] != 0;
}

/* False if the slice has too many bytes, or overlaps another. */
static bool put(Assembly *assembly, const void *bytes, uint64_t size)
{
    if (size > assembly->slice_size - assembly->position)
        return false;
    for (uint64_t done = 0, run; done < size; done += run) {
        uint64_t offset = mfs_slice_locate(&assembly->slice, assembly->position + done, &run);
        run = MIN(run, size - done);
        memcpy(assembly->elements + offset, (const uint8_t *)bytes + done, run);
        for (uint64_t i = (offset + assembly->width - 1) / assembly->width;
             assembly->is_filled && i * assembly->width < offset + run; i++)
            if (assembly->is_filled[i]++)
                return false;
    }
    assembly->position += size;
    return true;
}

static bool put_number(Assembly *assembly, uint64_t number, size_t width)
{
    uint64_t little_endian = GUINT64_TO_LE(number);
    return put(assembly, &little_endian, MIN(width, sizeof little_endian));
}

/* For these types, a packed list of values is exactly the tensor's bytes. */
static bool has_fixed_width(uint32_t field)
{
    return field == FLOATS || field == DOUBLES || field == COMPLEX64S || field == COMPLEX128S;
}

static bool put_field(Assembly *assembly, MfsWireField field)
{
    if (field.number == STRINGS)
        return field.content.at && put(assembly, &field.content, sizeof field.content);
    if (field.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        return put_number(assembly, field.value,
                          field.type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : assembly->width);
    if (has_fixed_width(field.number))
        return put(assembly, field.content.at, field.content.left);
    while (field.content.left > 0) {
        uint64_t number = mfs_cursor_varint(&field.content);
        if (field.content.failed || !put_number(assembly, number, assembly->width))
            return false;
    }
    return true;
}

/* Empty if there is no such field. */
static MfsCursor submessage(MfsCursor message, uint32_t number)
{
    for (MfsWireField field; mfs_wire_next(&message, &field);)
        if (field.number == number)
            return field.content;
    return mfs_cursor(NULL, 0);
}

static bool put_row(Assembly *assembly, GBytes *row)
{
    MfsCursor whole = mfs_cursor(g_bytes_get_data(row, NULL), g_bytes_get_size(row));
    MfsCursor values = submessage(submessage(whole, SLICES_DATA), SLICE_TENSOR);
    for (MfsWireField field; mfs_wire_next(&values, &field);)
        if (field.number == field_of[assembly->tensor->dtype] && !put_field(assembly, field))
            return false;
    assembly->filled += assembly->position;
    return !values.failed && assembly->position == assembly->slice_size;
}

static bool misfit(const MfsTfV1Tensor *tensor, GError **error)
{
    return mfs_damaged(error, "the stored slices of '%s' do not make up its shape",
                       mfs_proto_text(tensor->key));
}

static GString *key_of(const MfsTfV1Tensor *tensor, const MfsTfV1Piece *piece)
{
    GString *key = g_string_new(NULL);
    mfs_tf_slice_append_name(key, mfs_proto_text(tensor->key), tensor->key.len);
    mfs_tf_slice_append_extents(key, piece->slice);
    return key;
}

static GBytes *load_row(const MfsTfV1Tensor *tensor, const MfsTfV1Piece *piece, GError **error)
{
    g_autoptr(GString) key = key_of(tensor, piece);
    return mfs_tf_table_get(piece->table, key->str, key->len, error);
}

/* Each element takes a stored byte or more, so the rows are checked before memory is allocated. */
static bool could_be_stored(const MfsTfV1Tensor *tensor)
{
    enum { TRUSTED_ELEMENTS = 1 << 20 };
    uint64_t stored = TRUSTED_ELEMENTS;
    for (const MfsTfV1Piece *piece = tensor->pieces; piece && stored < tensor->elements;
         piece = piece->next) {
        g_autoptr(GBytes) row = load_row(tensor, piece, NULL);
        stored += row ? g_bytes_get_size(row) : 0;
    }
    return stored >= tensor->elements;
}

static bool put_piece(Assembly *assembly, const MfsTfV1Piece *piece, GError **error)
{
    const MfsTfV1Tensor *tensor = assembly->tensor;
    uint64_t start[MFS_MAX_RANK];
    uint64_t length[MFS_MAX_RANK];
    if (!mfs_tf_slice_resolve(piece->slice, tensor->shape, start, length))
        return misfit(tensor, error);
    assembly->slice_size = assembly->width;
    for (int i = 0; i < tensor->shape.rank; i++)
        assembly->slice_size *= length[i];
    if (assembly->slice_size == 0)
        return true;
    g_autoptr(GBytes) row = load_row(tensor, piece, error);
    if (!row)
        return false;
    if (tensor->dtype == MFS_DTYPE_STRING)
        g_ptr_array_add(assembly->rows, g_bytes_ref(row));
    assembly->slice = (MfsSlice){tensor->shape, assembly->width, start, length};
    assembly->position = 0;
    bool fits = put_row(assembly, row);
    assembly->slice = (MfsSlice){0};
    return fits || misfit(tensor, error);
}

static GBytes *join_strings(const Assembly *assembly)
{
    const MfsCursor *strings = (const void *)assembly->elements;
    GString *text = g_string_new(NULL);
    for (uint64_t i = 0; i < assembly->tensor->elements; i++)
        mfs_tensor_append_string(text, (const char *)strings[i].at, strings[i].left);
    return g_string_free_to_bytes(text);
}

static bool assemble(Assembly *assembly, GError **error)
{
    const MfsTfV1Tensor *tensor = assembly->tensor;
    if (!could_be_stored(tensor))
        return misfit(tensor, error);
    bool is_sliced = tensor->pieces && tensor->pieces->next;
    assembly->elements = g_try_malloc0_n(tensor->elements + 1, assembly->width);
    assembly->is_filled = is_sliced ? g_try_malloc0(tensor->elements + 1) : NULL;
    if (!assembly->elements || (is_sliced && !assembly->is_filled))
        return mfs_fail_errno(error, ENOMEM, "cannot decode '%s'", mfs_proto_text(tensor->key));
    for (const MfsTfV1Piece *piece = tensor->pieces; piece; piece = piece->next)
        if (!put_piece(assembly, piece, error))
            return false;
    return assembly->filled == tensor->elements * assembly->width || misfit(tensor, error);
}

GBytes *mfs_tf_v1_decode(const MfsTfV1Tensor *tensor, GError **error)
{
    bool has_strings = tensor->dtype == MFS_DTYPE_STRING;
    g_auto(Assembly) assembly = {
        .tensor = tensor,
        .width = has_strings ? sizeof(MfsCursor) : mfs_dtype_width(tensor->dtype),
        .rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    if (!assemble(&assembly, error))
        return NULL;
    return has_strings ? join_strings(&assembly)
                       : g_bytes_new_take(g_steal_pointer(&assembly.elements), assembly.filled);
}

static bool is_in_one_piece(const MfsTfV1Tensor *tensor)
{
    uint64_t start[MFS_MAX_RANK];
    uint64_t length[MFS_MAX_RANK];
    return tensor->pieces && !tensor->pieces->next &&
           mfs_tf_slice_resolve(tensor->pieces->slice, tensor->shape, start, length) &&
           mfs_shape_equal(tensor->shape, (MfsShape){tensor->shape.rank, length});
}

/* Enters the field that `head` cuts off, which must be `number` and have `beyond` bytes more. */
static bool enter_last_field(MfsCursor *head, uint64_t beyond, uint32_t number)
{
    MfsWireField field;
    for (MfsCursor next = *head; mfs_wire_next(&next, &field); *head = next)
        if (field.number == number)
            return false;
    uint64_t tag = mfs_cursor_varint(head);
    uint64_t size = mfs_cursor_varint(head);
    return tag == (number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) &&
           size == head->left + beyond;
}

bool mfs_tf_v1_find_range(const MfsTfV1Tensor *tensor, MfsData *range, GError **error)
{
    uint32_t field = field_of[tensor->dtype];
    uint64_t size = tensor->elements * mfs_dtype_width(tensor->dtype);
    if (size < LEAST_RANGE || !has_fixed_width(field) || !is_in_one_piece(tensor))
        return true;
    g_autoptr(GString) key = key_of(tensor, tensor->pieces);
    MfsData row = {0};
    if (!mfs_tf_table_find_range(tensor->pieces->table, key->str, key->len, &row, error))
        return false;
    if (row.size <= size)
        return true;
    uint8_t bytes[ROW_HEAD_SIZE];
    if (!mfs_data_read(&row, 0, bytes, sizeof bytes, error))
        return false;
    MfsCursor head = mfs_cursor(bytes, sizeof bytes);
    uint64_t beyond = row.size - sizeof bytes;
    if (enter_last_field(&head, beyond, SLICES_DATA) &&
        enter_last_field(&head, beyond, SLICE_TENSOR) && enter_last_field(&head, beyond, field) &&
        head.left + beyond == size)
        *range = mfs_data_of_range(row.file, row.offset + row.size - size, size);
    return true;
}
