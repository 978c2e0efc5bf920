#include "number.h"

#include "kernels.h"
#include "narrow.h"

#include <float.h>
#include <string.h>

/* Each 64-bit integer must fit a long double, and so must the square of each double. */
G_STATIC_ASSERT(LDBL_MANT_DIG >= 64 && LDBL_MAX_EXP > 2 * DBL_MAX_EXP);

#define TYPE(name, kind, scalar, ...)                                                              \
    [MFS_DTYPE_##name] = {MFS_DTYPE_##name, MFS_NUMBER_##kind, MFS_SCALAR_##scalar, __VA_ARGS__}

static const MfsNumberType types[MFS_DTYPE_COUNT] = {
    TYPE(BOOL, INTEGER, U8, 1, "b1"),
    TYPE(INT4, INTEGER, CODE8, 1),
    TYPE(INT8, INTEGER, I8, 1, "i1"),
    TYPE(INT16, INTEGER, I16, 2, "i2"),
    TYPE(INT32, INTEGER, I32, 4, "i4"),
    TYPE(INT64, INTEGER, I64, 8, "i8"),
    TYPE(UINT4, INTEGER, CODE8, 1),
    TYPE(UINT8, INTEGER, U8, 1, "u1"),
    TYPE(UINT16, INTEGER, U16, 2, "u2"),
    TYPE(UINT32, INTEGER, U32, 4, "u4"),
    TYPE(UINT64, INTEGER, U64, 8, "u8"),
    TYPE(QINT8, INTEGER, I8, 1, "i1"),
    TYPE(QINT16, INTEGER, I16, 2, "i2"),
    TYPE(QINT32, INTEGER, I32, 4, "i4"),
    TYPE(QUINT8, INTEGER, U8, 1, "u1"),
    TYPE(QUINT16, INTEGER, U16, 2, "u2"),
    TYPE(FLOAT4_E2M1FN, FLOAT, CODE8, 1, .is_packed = true),
    TYPE(FLOAT8_E4M3FN, FLOAT, CODE8, 1),
    TYPE(FLOAT8_E4M3FNUZ, FLOAT, CODE8, 1),
    TYPE(FLOAT8_E5M2, FLOAT, CODE8, 1),
    TYPE(FLOAT8_E5M2FNUZ, FLOAT, CODE8, 1),
    TYPE(FLOAT8_E8M0FNU, FLOAT, CODE8, 1),
    TYPE(BFLOAT16, FLOAT, BF16, 2),
    TYPE(FLOAT16, FLOAT, CODE16, 2, "f2"),
    TYPE(FLOAT32, FLOAT, F32, 4, "f4"),
    TYPE(FLOAT64, FLOAT, F64, 8, "f8"),
    TYPE(COMPLEX64, COMPLEX, F32, 8, "c8"),
    TYPE(COMPLEX128, COMPLEX, F64, 16, "c16"),
};

const MfsNumberType *mfs_number_type(MfsDtype dtype)
{
    return types[dtype].scalar == MFS_SCALAR_NONE ? NULL : &types[dtype];
}

const MfsNumberType *mfs_number_type_of_npy(const char *code)
{
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (types[i].npy && strcmp(types[i].npy, code) == 0)
            return &types[i];
    }
    return NULL;
}

bool mfs_number_is_wide(const MfsNumberType *type)
{
    return type->scalar == MFS_SCALAR_I64 || type->scalar == MFS_SCALAR_U64;
}

bool mfs_number_is_viewable(const MfsTensor *tensor)
{
    enum { MOST_GROWTH = 64 };
    return mfs_number_type(tensor->dtype) && tensor->shape.rank != MFS_RANK_NULL &&
           tensor->data.size < INT64_MAX / MOST_GROWTH;
}

uint64_t mfs_number_count(const MfsNumberType *type, const MfsData *data)
{
    uint64_t size = mfs_data_size(data);
    return type->is_packed ? size * 2 : size / type->width;
}

uint64_t mfs_number_stored_size(const MfsNumberType *type, uint64_t count)
{
    return type->is_packed ? count / 2 : count * type->width;
}

bool mfs_number_read(const MfsNumberType *type, const MfsData *data, uint64_t first, size_t count,
                     void *elements, GError **error)
{
    if (!type->is_packed)
        return mfs_data_read(data, first * type->width, elements, count * type->width, error);
    size_t skipped = first % 2;
    uint8_t *codes = elements;
    if (!mfs_data_read(data, first / 2, codes, (skipped + count + 1) / 2, error))
        return false;
    /* From the end, so that no byte is overwritten before it is unpacked. */
    for (size_t i = count; i-- > 0;)
        codes[i] = (codes[(i + skipped) / 2] >> ((i + skipped) % 2 * 4)) & 0xF;
    return true;
}

void mfs_number_widen(const MfsNumberType *type, const void *elements, size_t count, double *values)
{
    bool has_table = type->scalar == MFS_SCALAR_CODE8 || type->scalar == MFS_SCALAR_CODE16;
    mfs_kernels()->widen(type->scalar, has_table ? mfs_narrow_table(type->dtype) : NULL, elements,
                         type->kind == MFS_NUMBER_COMPLEX ? 2 * count : count, values);
}

long double mfs_number_wide_at(const MfsNumberType *type, const void *elements, size_t index)
{
    if (type->scalar == MFS_SCALAR_I64)
        return (long double)((const int64_t *)elements)[index];
    return (long double)((const uint64_t *)elements)[index];
}
