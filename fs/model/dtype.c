#include "modelfs/model/dtype.h"

static const struct {
    const char *name;
    size_t width;
} dtypes[MFS_DTYPE_COUNT] = {
    [MFS_DTYPE_OPAQUE] = {"opaque", 0},
    [MFS_DTYPE_BOOL] = {"bool", 1},
    [MFS_DTYPE_INT4] = {"int4", 1},
    [MFS_DTYPE_INT8] = {"int8", 1},
    [MFS_DTYPE_INT16] = {"int16", 2},
    [MFS_DTYPE_INT32] = {"int32", 4},
    [MFS_DTYPE_INT64] = {"int64", 8},
    [MFS_DTYPE_UINT4] = {"uint4", 1},
    [MFS_DTYPE_UINT8] = {"uint8", 1},
    [MFS_DTYPE_UINT16] = {"uint16", 2},
    [MFS_DTYPE_UINT32] = {"uint32", 4},
    [MFS_DTYPE_UINT64] = {"uint64", 8},
    [MFS_DTYPE_QINT8] = {"qint8", 1},
    [MFS_DTYPE_QINT16] = {"qint16", 2},
    [MFS_DTYPE_QINT32] = {"qint32", 4},
    [MFS_DTYPE_QUINT8] = {"quint8", 1},
    [MFS_DTYPE_QUINT16] = {"quint16", 2},
    [MFS_DTYPE_FLOAT4_E2M1FN] = {"float4_e2m1fn", 0},
    [MFS_DTYPE_FLOAT6_E2M3FN] = {"float6_e2m3fn", 0},
    [MFS_DTYPE_FLOAT6_E3M2FN] = {"float6_e3m2fn", 0},
    [MFS_DTYPE_FLOAT8_E4M3FN] = {"float8_e4m3fn", 1},
    [MFS_DTYPE_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", 1},
    [MFS_DTYPE_FLOAT8_E5M2] = {"float8_e5m2", 1},
    [MFS_DTYPE_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", 1},
    [MFS_DTYPE_FLOAT8_E8M0FNU] = {"float8_e8m0fnu", 1},
    [MFS_DTYPE_BFLOAT16] = {"bfloat16", 2},
    [MFS_DTYPE_FLOAT16] = {"float16", 2},
    [MFS_DTYPE_FLOAT32] = {"float32", 4},
    [MFS_DTYPE_FLOAT64] = {"float64", 8},
    [MFS_DTYPE_COMPLEX64] = {"complex64", 8},
    [MFS_DTYPE_COMPLEX128] = {"complex128", 16},
    [MFS_DTYPE_STRING] = {"string", 0},
    [MFS_DTYPE_COMPOUND] = {"compound", 0},
    [MFS_DTYPE_VARIANT] = {"variant", 0},
    [MFS_DTYPE_RESOURCE] = {"resource", 0},
};

const char *mfs_dtype_name(MfsDtype dtype)
{
    return dtypes[dtype].name;
}

size_t mfs_dtype_width(MfsDtype dtype)
{
    return dtypes[dtype].width;
}
