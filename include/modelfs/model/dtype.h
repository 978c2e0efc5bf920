/* Element types, each described by one row of a table. Formats map their own codes to these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
    MFS_DTYPE_COMPLEX32,
    /* Several to a byte, the first in the low bits, as ONNX and TFLite store them. */
    MFS_DTYPE_INT2_PACKED,
    MFS_DTYPE_INT4_PACKED,
    MFS_DTYPE_UINT2_PACKED,
    MFS_DTYPE_UINT4_PACKED,
    /* PyTorch's containers of bits. The shape counts the containers, which are read as stored. */
    MFS_DTYPE_FLOAT4_E2M1FN_X2,
    MFS_DTYPE_QUINT4X2,
    MFS_DTYPE_QUINT2X4,
    MFS_DTYPE_BITS1X8,
    MFS_DTYPE_BITS2X4,
    MFS_DTYPE_BITS4X2,
    MFS_DTYPE_BITS8,
    MFS_DTYPE_BITS16,
    /* ggml's quantised blocks. */
    MFS_DTYPE_Q1_0,
    MFS_DTYPE_Q2_0,
    MFS_DTYPE_Q4_0,
    MFS_DTYPE_Q4_1,
    MFS_DTYPE_Q5_0,
    MFS_DTYPE_Q5_1,
    MFS_DTYPE_Q8_0,
    MFS_DTYPE_Q8_1,
    MFS_DTYPE_Q2_K,
    MFS_DTYPE_Q3_K,
    MFS_DTYPE_Q4_K,
    MFS_DTYPE_Q5_K,
    MFS_DTYPE_Q6_K,
    MFS_DTYPE_Q8_K,
    MFS_DTYPE_IQ4_NL,
    MFS_DTYPE_IQ4_XS,
    MFS_DTYPE_TQ1_0,
    MFS_DTYPE_TQ2_0,
    MFS_DTYPE_MXFP4,
    MFS_DTYPE_NVFP4,
    MFS_DTYPE_IQ1_S,
    MFS_DTYPE_IQ1_M,
    MFS_DTYPE_IQ2_XXS,
    MFS_DTYPE_IQ2_XS,
    MFS_DTYPE_IQ2_S,
    MFS_DTYPE_IQ3_XXS,
    MFS_DTYPE_IQ3_S,
    MFS_DTYPE_COUNT,
} MfsDtype;

typedef enum {
    MFS_KIND_OTHER, /* not numbers */
    MFS_KIND_INTEGER,
    MFS_KIND_FLOAT,
    MFS_KIND_COMPLEX,
    MFS_KIND_BLOCK, /* real numbers, quantised in blocks that each have their own scales */
} MfsDtypeKind;

/* The C type of an element, or of each half of a complex one. */
typedef enum {
    MFS_SCALAR_NONE,
    MFS_SCALAR_I8,
    MFS_SCALAR_I16,
    MFS_SCALAR_I32,
    MFS_SCALAR_I64,
    MFS_SCALAR_U8,
    MFS_SCALAR_U16,
    MFS_SCALAR_U32,
    MFS_SCALAR_U64,
    MFS_SCALAR_F32,
    MFS_SCALAR_F64,
} MfsScalar;

/*
 * Gives the exact values of `count` elements, which start at the start of a block. For
 * MFS_KIND_BLOCK they must be whole blocks. A complex element gives two values.
 */
typedef void MfsDtypeDecode(const void *stored, size_t count, float *values);
/*
 * The reverse: rounds to the nearest, ties to even, and overflows as ml_dtypes does. Returns how
 * many elements it stored, which is less than `count` if the type has no code for the next one.
 */
typedef size_t MfsDtypeEncode(const float *values, size_t count, void *stored);

/* A type whose values modelfs reads has either `scalar` or `decode`. */
typedef struct {
    const char *name; /* NumPy's; failing that ml_dtypes', or the framework's own */
    MfsDtype dtype;
    MfsDtypeKind kind;
    unsigned block_elements; /* how many elements are stored together; 1 for most types */
    unsigned block_bytes;    /* what those take; 0 where the type does not say */
    const char *npy;         /* NumPy's code, less the byte order; NULL if NumPy lacks the type */
    MfsDtypeDecode *decode;
    MfsDtypeEncode *encode;
    float overflow; /* for a float with `encode`: the least magnitude that rounds out of range */
    MfsScalar scalar;
} MfsDtypeInfo;

const MfsDtypeInfo *mfs_dtype_info(MfsDtype dtype);
/* The first type with this name, or NULL. */
const MfsDtypeInfo *mfs_dtype_find(const char *name);
/* The first type with this NumPy code, such as "f4", or NULL. */
const MfsDtypeInfo *mfs_dtype_find_npy(const char *code);

const char *mfs_dtype_name(MfsDtype dtype);
/* Bytes an element, or 0 if an element has no whole number of bytes to itself. */
size_t mfs_dtype_width(MfsDtype dtype);
/* The bytes that `count` elements take, in whole blocks. The result must fit. */
uint64_t mfs_dtype_size(MfsDtype dtype, uint64_t count);
/* Whether the type holds real numbers that are not integers: a float or a block type. */
bool mfs_dtype_is_real(MfsDtype dtype);
