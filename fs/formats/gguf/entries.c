/* Makes a catalogue entry of each tensor's record. */
#include "gguf.h"

#include "modelfs/base/limits.h"
#include "modelfs/formats/dotted_keys.h"
#include "modelfs/model/name.h"

/* GGUF stores the fastest axis first, which is the reverse of NumPy's order. */
static MfsShape read_shape(const MfsGgufPart *part, const MfsGgufRecord *record, uint64_t *dims)
{
    MfsGgufReader reader = {mfs_cursor(record->description.bytes, record->description.size),
                            part->encoding};
    int rank = (int)mfs_gguf_read_uint(&reader, 4);
    for (int i = rank - 1; i >= 0; i--)
        dims[i] = mfs_gguf_read_length(&reader);
    return (MfsShape){rank, dims};
}

static int compare_offsets(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The set of the records' offsets. */
static GTree *collect_offsets(const MfsGgufPart *part)
{
    GTree *offsets = g_tree_new_with_data(compare_offsets, NULL);
    for (guint i = 0; i < part->records->len; i++)
        g_tree_insert(offsets, &g_array_index(part->records, MfsGgufRecord, i).offset, NULL);
    return offsets;
}

/* All that can be known of an unknown type's size: the distance to the next tensor, or the end. */
static uint64_t room_at(const MfsGgufPart *part, const MfsGgufRecord *record, GTree **offsets)
{
    if (!*offsets)
        *offsets = collect_offsets(part);
    GTreeNode *next = g_tree_upper_bound(*offsets, &record->offset);
    if (next)
        return *(const uint64_t *)g_tree_node_key(next) - record->offset;
    uint64_t start = part->data_offset + record->offset;
    uint64_t size = mfs_file_size(part->file);
    return size > start ? size - start : 1; /* so that a missing tensor counts as cut off */
}

static bool locate(MfsModel *model, const MfsGgufPart *part, MfsGgufRecord *record,
                   MfsTensor *tensor, GTree **offsets, GError **error)
{
    const MfsGgufTensorType *type = mfs_gguf_type_of_code(record->type_code);
    bool is_known = type && mfs_gguf_rows_fit(type, tensor->shape);
    uint64_t size;
    if (record->offset > INT64_MAX)
        return mfs_damaged(error, "its offset is past the end of any file");
    if (!mfs_tensor_size(is_known ? type->dtype : MFS_DTYPE_UINT8, tensor->shape, &size, error))
        return false;
    if (!is_known && size > 0)
        size = room_at(part, record, offsets);
    tensor->data = record->stored =
        mfs_data_of_range(part->file, part->data_offset + record->offset, size);
    bool is_big_endian = part->encoding.is_big_endian;
    if (is_known && (!is_big_endian || type->numbers.width > 0))
        tensor->dtype = type->dtype;
    if (is_big_endian && tensor->dtype != MFS_DTYPE_OPAQUE) {
        MfsGgufSwap *swap = mfs_catalogue_alloc(model->catalogue, sizeof *swap);
        *swap = (MfsGgufSwap){record->stored, type};
        tensor->data = mfs_gguf_swapped(swap);
    }
    return mfs_file_check_range(part->file, record->stored.offset, size, error);
}

bool mfs_gguf_add_entries(MfsModel *model, MfsGgufPart *part, GError **error)
{
    g_autoptr(GTree) offsets = NULL;
    g_autoptr(GString) name = g_string_new(NULL);
    part->data_end = part->data_offset;
    for (guint i = 0; i < part->records->len; i++) {
        MfsGgufRecord *record = &g_array_index(part->records, MfsGgufRecord, i);
        g_string_truncate(name, 0);
        mfs_name_append_key(name, record->name.bytes, record->name.size,
                            mfs_dotted_keys_separator(model));
        uint64_t dims[MFS_MAX_RANK];
        MfsEntry entry = {
            .name = name->str,
            .key = mfs_catalogue_key(model->catalogue, record->name.bytes, record->name.size),
            .tensor = {MFS_DTYPE_OPAQUE, read_shape(part, record, dims)},
            .duplicate_harm = "ggml refuses a model that has two tensors of one name",
            .origin = record,
        };
        if (!locate(model, part, record, &entry.tensor, &offsets, error))
            return mfs_fail_within(error, "%.200s: ", entry.key);
        if (!(record->entry = mfs_catalogue_add(model->catalogue, &entry, error)))
            return false;
        part->has_loose_offsets |= record->stored.offset != part->data_end;
        uint64_t end = record->stored.offset + mfs_gguf_pad(part, record->stored.size);
        part->data_end = MAX(part->data_end, end);
    }
    return true;
}
