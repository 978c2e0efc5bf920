#include "number.h"

#include "kernels.h"

#include <float.h>

/* Each 64-bit integer must fit a long double, and so must the square of each double. */
G_STATIC_ASSERT(LDBL_MANT_DIG >= 64 && LDBL_MAX_EXP > 2 * DBL_MAX_EXP);

bool mfs_number_is_decoded(MfsDtype dtype)
{
    const MfsDtypeInfo *type = mfs_dtype_info(dtype);
    return type->scalar != MFS_SCALAR_NONE || type->decode;
}

bool mfs_number_check_decoded(MfsDtype dtype, GError **error)
{
    return mfs_number_is_decoded(dtype) ||
           mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                    "%s is not decoded by modelfs; the tensor's own file has the stored bytes",
                    mfs_dtype_name(dtype));
}

/* An unreadable tensor passes, so that reading its values gives the reason. */
static bool size_fits_shape(const MfsTensor *tensor)
{
    uint64_t size;
    return mfs_tensor_size(tensor->dtype, tensor->shape, &size, NULL) &&
           (size == tensor->data.size || tensor->data.unreadable);
}

const MfsDtypeInfo *mfs_number_type(const MfsTensor *tensor)
{
    bool is_numbers = mfs_number_is_decoded(tensor->dtype) && size_fits_shape(tensor);
    return is_numbers ? mfs_dtype_info(tensor->dtype) : NULL;
}

bool mfs_number_is_wide(const MfsDtypeInfo *type)
{
    return type->scalar == MFS_SCALAR_I64 || type->scalar == MFS_SCALAR_U64;
}

bool mfs_number_is_viewable(const MfsTensor *tensor)
{
    enum { LONGEST_RECORD = 64 };
    return mfs_dtype_info(tensor->dtype)->kind != MFS_KIND_OTHER &&
           tensor->shape.rank != MFS_RANK_NULL && size_fits_shape(tensor) &&
           mfs_shape_count(tensor->shape) < INT64_MAX / LONGEST_RECORD;
}

bool mfs_number_read(const MfsDtypeInfo *type, const MfsData *data, uint64_t first, size_t count,
                     void *elements, GError **error)
{
    return mfs_data_read(data, mfs_dtype_size(type->dtype, first), elements,
                         mfs_dtype_size(type->dtype, count), error);
}

void mfs_number_widen(const MfsDtypeInfo *type, const void *elements, size_t count, double *values)
{
    size_t parts = type->kind == MFS_KIND_COMPLEX ? 2 * count : count;
    if (!type->decode) {
        mfs_kernels()->widen(type->scalar, elements, parts, values);
        return;
    }
    _Alignas(64) float floats[2 * MFS_BLOCK];
    type->decode(elements, count, floats);
    mfs_kernels()->widen(MFS_SCALAR_F32, floats, parts, values);
}

long double mfs_number_wide_at(const MfsDtypeInfo *type, const void *elements, size_t index)
{
    if (type->scalar == MFS_SCALAR_I64)
        return (long double)((const int64_t *)elements)[index];
    return (long double)((const uint64_t *)elements)[index];
}
