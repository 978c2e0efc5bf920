/* Element types. Formats map their own codes to these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    MFS_DTYPE_OPAQUE, /* any other type, read as stored */
    MFS_DTYPE_BOOL,
    MFS_DTYPE_INT4, /* one to a byte, in the low bits, as TensorFlow stores it */
    MFS_DTYPE_INT8,
    MFS_DTYPE_INT16,
    MFS_DTYPE_INT32,
    MFS_DTYPE_INT64,
    MFS_DTYPE_UINT4,
    MFS_DTYPE_UINT8,
    MFS_DTYPE_UINT16,
    MFS_DTYPE_UINT32,
    MFS_DTYPE_UINT64,
    MFS_DTYPE_QINT8,
    MFS_DTYPE_QINT16,
    MFS_DTYPE_QINT32,
    MFS_DTYPE_QUINT8,
    MFS_DTYPE_QUINT16,
    MFS_DTYPE_FLOAT4_E2M1FN, /* packed, like the two below, so with no width of its own */
    MFS_DTYPE_FLOAT6_E2M3FN,
    MFS_DTYPE_FLOAT6_E3M2FN,
    MFS_DTYPE_FLOAT8_E4M3FN,
    MFS_DTYPE_FLOAT8_E4M3FNUZ,
    MFS_DTYPE_FLOAT8_E5M2,
    MFS_DTYPE_FLOAT8_E5M2FNUZ,
    MFS_DTYPE_FLOAT8_E8M0FNU,
    MFS_DTYPE_BFLOAT16,
    MFS_DTYPE_FLOAT16,
    MFS_DTYPE_FLOAT32,
    MFS_DTYPE_FLOAT64,
    MFS_DTYPE_COMPLEX64,
    MFS_DTYPE_COMPLEX128,
    MFS_DTYPE_STRING,
    MFS_DTYPE_COMPOUND,
    MFS_DTYPE_VARIANT,
    MFS_DTYPE_RESOURCE,
    MFS_DTYPE_COUNT,
} MfsDtype;

/* NumPy's name, or ml_dtypes' or TensorFlow's where NumPy has none. */
const char *mfs_dtype_name(MfsDtype dtype);
/* Bytes an element, or 0 where the type does not say. */
size_t mfs_dtype_width(MfsDtype dtype);
