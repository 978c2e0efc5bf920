/* TensorFlow's numbers for element types. */
#include "internal.h"

enum { REFERENCE_OFFSET = 100 };

static const MfsDtype dtypes[] = {
    [1] = MFS_DTYPE_FLOAT32,
    [2] = MFS_DTYPE_FLOAT64,
    [3] = MFS_DTYPE_INT32,
    [4] = MFS_DTYPE_UINT8,
    [5] = MFS_DTYPE_INT16,
    [6] = MFS_DTYPE_INT8,
    [7] = MFS_DTYPE_STRING,
    [8] = MFS_DTYPE_COMPLEX64,
    [9] = MFS_DTYPE_INT64,
    [10] = MFS_DTYPE_BOOL,
    [11] = MFS_DTYPE_QINT8,
    [12] = MFS_DTYPE_QUINT8,
    [13] = MFS_DTYPE_QINT32,
    [14] = MFS_DTYPE_BFLOAT16,
    [15] = MFS_DTYPE_QINT16,
    [16] = MFS_DTYPE_QUINT16,
    [17] = MFS_DTYPE_UINT16,
    [18] = MFS_DTYPE_COMPLEX128,
    [19] = MFS_DTYPE_FLOAT16,
    [20] = MFS_DTYPE_RESOURCE,
    [21] = MFS_DTYPE_VARIANT,
    [22] = MFS_DTYPE_UINT32,
    [23] = MFS_DTYPE_UINT64,
    [24] = MFS_DTYPE_FLOAT8_E5M2,
    [25] = MFS_DTYPE_FLOAT8_E4M3FN,
    [26] = MFS_DTYPE_FLOAT8_E4M3FNUZ,
    [28] = MFS_DTYPE_FLOAT8_E5M2FNUZ,
    [29] = MFS_DTYPE_INT4,
    [30] = MFS_DTYPE_UINT4,
};

MfsDtype mfs_dtype_from_tensorflow(int code)
{
    if (code > REFERENCE_OFFSET)
        code -= REFERENCE_OFFSET;
    return code > 0 && code < (int)G_N_ELEMENTS(dtypes) ? dtypes[code] : MFS_DTYPE_OPAQUE;
}

int mfs_dtype_to_tensorflow(MfsDtype dtype)
{
    for (int code = 0; code < (int)G_N_ELEMENTS(dtypes); code++)
        if (dtypes[code] == dtype)
            return code;
    return 0;
}
