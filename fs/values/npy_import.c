/* Turns a .npy file that the user wrote into a tensor's bytes. */
#include "modelfs/values/view.h"

#include "jobs.h"
#include "modelfs/values/npy.h"
#include "number.h"

#include <inttypes.h>
#include <string.h>

static bool read_header(MfsFile *npy, MfsNpyHeader *header, GError **error)
{
    size_t size = mfs_file_size_up_to(npy, MFS_NPY_MAX_HEADER_BYTES);
    g_autoptr(GBytes) start = mfs_file_load(npy, 0, size, error);
    if (!start || !mfs_npy_header_parse(g_bytes_get_data(start, NULL), size, header, error))
        return false;
    if (header->data_offset == 0)
        return mfs_refuse(error, "it ends within its .npy header; write the whole file");
    if (header->type->dtype == MFS_DTYPE_COMPOUND)
        return mfs_refuse(error, "it holds records; save a plain array of numbers");
    return header->type->npy ||
           mfs_refuse(error,
                      "its dtype '%s' is not one of NumPy's own numbers; convert it with astype "
                      "(to float32, for bfloat16 and float8)",
                      header->descr);
}

static bool check_complete(MfsFile *npy, const MfsNpyHeader *header, GError **error)
{
    uint64_t size = mfs_file_size(npy) - header->data_offset;
    return size == header->data_size ||
           mfs_refuse(error,
                      "it has %" PRIu64 " bytes of values, but its header calls for %" PRIu64
                      "; write the whole file",
                      size, header->data_size);
}

static bool check_like(const MfsNpyHeader *header, const MfsTensor *like, GError **error)
{
    if (!mfs_number_is_viewable(like))
        return mfs_refuse(error, "a %s tensor has no .npy form; write its own file instead",
                          mfs_dtype_name(like->dtype));
    if (mfs_dtype_info(like->dtype)->kind == MFS_KIND_BLOCK)
        return mfs_refuse(
            error,
            "modelfs does not quantise to %s; write the blocks to the tensor's own file, "
            "or save the array under a free name and then use rm and mv",
            mfs_dtype_name(like->dtype));
    const MfsDtypeInfo *needed = mfs_npy_type(mfs_dtype_info(like->dtype));
    if (header->type != needed)
        return mfs_refuse(error, "its dtype is %s, not %s; convert it with astype",
                          mfs_dtype_name(header->type->dtype), mfs_dtype_name(needed->dtype));
    MfsShape shape = {header->rank, header->dims};
    if (mfs_shape_equal(shape, like->shape))
        return true;
    g_autoptr(GString) shapes = g_string_new(NULL);
    mfs_shape_append(shapes, shape);
    g_string_append(shapes, ", not ");
    mfs_shape_append(shapes, like->shape);
    return mfs_refuse(error,
                      "its shape is %s; a tensor keeps its shape, so reshape the array, or save it "
                      "under a free name and then use rm and mv",
                      shapes->str);
}

static bool round_floats(const MfsDtypeInfo *type, const float *values, size_t count,
                         uint8_t *codes, GError **error)
{
    size_t done = type->encode(values, count, codes);
    if (done < count)
        return mfs_refuse(error, "%s cannot hold %g; clip the values first",
                          mfs_dtype_name(type->dtype), values[done]);
    return true;
}

/* `values` may lie at the start of `out` itself, since no element grows. */
static bool convert(const MfsNpyHeader *header, const MfsData *values, const MfsDtypeInfo *type,
                    MfsFile *out, GError **error)
{
    g_autofree void *elements = g_malloc(MFS_PIECE_BYTES);
    g_autofree void *codes = g_malloc(MFS_PIECE_BYTES);
    uint64_t total = values->size / header->type->block_bytes;
    for (uint64_t at = 0; at < total; at += MFS_PIECE) {
        size_t count = MIN(total - at, MFS_PIECE);
        if (!mfs_number_read(header->type, values, at, count, elements, error))
            return false;
        if (header->is_big_endian)
            mfs_tensor_swap_bytes(elements, count * header->width,
                                  mfs_tensor_swap_unit(header->type->dtype));
        if (!type->npy && !round_floats(type, elements, count, codes, error))
            return false;
        if (!mfs_file_write(out, mfs_dtype_size(type->dtype, at), type->npy ? elements : codes,
                            mfs_dtype_size(type->dtype, count), error))
            return false;
    }
    return true;
}

static bool write_values(MfsFile *npy, const MfsNpyHeader *header, const MfsDtypeInfo *type,
                         MfsFile *out, GError **error)
{
    MfsData values = mfs_data_of_range(npy, header->data_offset, header->data_size);
    bool is_converted = header->is_big_endian || !type->npy;
    if (!header->is_fortran || header->rank < 2 || values.size == 0)
        return is_converted ? convert(header, &values, type, out, error)
                            : mfs_data_copy(&values, out, 0, error);
    g_autoptr(MfsStrided) view = mfs_strided_new_fortran(
        &values, (MfsShape){header->rank, header->dims}, header->type->block_bytes, 0, error);
    if (!view)
        return false;
    MfsData reordered = mfs_strided_data(view);
    MfsData ordered = mfs_data_of_range(out, 0, values.size);
    return mfs_data_copy(&reordered, out, 0, error) &&
           (!is_converted || convert(header, &ordered, type, out, error));
}

bool mfs_npy_import(MfsFile *npy, const MfsTensor *like, MfsFile *out, MfsTensor *tensor,
                    uint64_t *dims, GError **error)
{
    MfsNpyHeader header;
    if (!read_header(npy, &header, error) || !check_complete(npy, &header, error) ||
        (like && !check_like(&header, like, error)))
        return false;
    const MfsDtypeInfo *type = like ? mfs_dtype_info(like->dtype) : header.type;
    if (!write_values(npy, &header, type, out, error))
        return false;
    memcpy(dims, header.dims, sizeof header.dims);
    uint64_t size = mfs_dtype_size(type->dtype, header.data_size / header.type->block_bytes);
    *tensor = (MfsTensor){type->dtype, {header.rank, dims}, mfs_data_of_range(out, 0, size)};
    return true;
}
