/* The npy view: a header, and the tensor's own bytes, or float32 for a type that NumPy lacks. */
#include "modelfs/values/view.h"

#include "modelfs/values/npy.h"
#include "records.h"

#include <string.h>

static uint64_t npy_size(const MfsTensor *tensor)
{
    const MfsDtypeInfo *shown = mfs_npy_type(mfs_dtype_info(tensor->dtype));
    g_autoptr(GString) header = mfs_npy_header_render(shown, tensor->shape);
    return header->len + mfs_shape_count(tensor->shape) * shown->block_bytes;
}

static void make_floats(const MfsDtypeInfo *type, const void *elements, size_t count, void *floats)
{
    type->decode(elements, count, floats);
}

static bool read_npy(const MfsTensor *tensor, uint64_t offset, void *buffer, size_t size,
                     GError **error)
{
    const MfsDtypeInfo *type = mfs_dtype_info(tensor->dtype);
    if (!mfs_number_check_decoded(tensor->dtype, error))
        return false;
    g_autoptr(GString) header = mfs_npy_header_render(mfs_npy_type(type), tensor->shape);
    if (offset < header->len) {
        size_t part = MIN(size, header->len - offset);
        memcpy(buffer, header->str + offset, part);
        if (part == size)
            return true;
        buffer = (char *)buffer + part;
        size -= part;
        offset += part;
    }
    offset -= header->len;
    if (type->npy)
        return mfs_data_read(&tensor->data, offset, buffer, size, error);
    return mfs_records_read(tensor, make_floats, mfs_npy_type(type)->block_bytes, offset, buffer,
                            size, error);
}

const MfsView mfs_view_npy = {
    .name = "npy",
    .suffix = ".npy",
    .shows = mfs_number_is_viewable,
    .size = npy_size,
    .read = read_npy,
};
