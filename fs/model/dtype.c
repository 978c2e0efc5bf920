#include "modelfs/model/dtype.h"

#include "codecs/codecs.h"

#include <string.h>

#define ROW(id, name, kind, ...)                                                                   \
    [MFS_DTYPE_##id] = {name, MFS_DTYPE_##id, MFS_KIND_##kind, __VA_ARGS__}
#define NATIVE(id, name, kind, bytes, npy, c_type)                                                 \
    ROW(id, name, kind, 1, bytes, npy, .scalar = MFS_SCALAR_##c_type)
#define BLOCK(id, name, elements, bytes)                                                           \
    ROW(id, #name, BLOCK, elements, bytes, .decode = mfs_decode_##name)
#define CODEC(name) .decode = mfs_decode_##name, mfs_encode_##name

static const MfsDtypeInfo dtypes[MFS_DTYPE_COUNT] = {
    NATIVE(BOOL, "bool", INTEGER, 1, "b1", U8),
    NATIVE(INT8, "int8", INTEGER, 1, "i1", I8),
    NATIVE(INT16, "int16", INTEGER, 2, "i2", I16),
    NATIVE(INT32, "int32", INTEGER, 4, "i4", I32),
    NATIVE(INT64, "int64", INTEGER, 8, "i8", I64),
    NATIVE(UINT8, "uint8", INTEGER, 1, "u1", U8),
    NATIVE(UINT16, "uint16", INTEGER, 2, "u2", U16),
    NATIVE(UINT32, "uint32", INTEGER, 4, "u4", U32),
    NATIVE(UINT64, "uint64", INTEGER, 8, "u8", U64),
    NATIVE(QINT8, "qint8", INTEGER, 1, "i1", I8),
    NATIVE(QINT16, "qint16", INTEGER, 2, "i2", I16),
    NATIVE(QINT32, "qint32", INTEGER, 4, "i4", I32),
    NATIVE(QUINT8, "quint8", INTEGER, 1, "u1", U8),
    NATIVE(QUINT16, "quint16", INTEGER, 2, "u2", U16),
    NATIVE(FLOAT32, "float32", FLOAT, 4, "f4", F32),
    NATIVE(FLOAT64, "float64", FLOAT, 8, "f8", F64),
    NATIVE(COMPLEX64, "complex64", COMPLEX, 8, "c8", F32),
    NATIVE(COMPLEX128, "complex128", COMPLEX, 16, "c16", F64),

    ROW(INT4, "int4", INTEGER, 1, 1, CODEC(int4)),
    ROW(UINT4, "uint4", INTEGER, 1, 1, CODEC(uint4)),
    ROW(INT2_PACKED, "int2", INTEGER, 4, 1, CODEC(int2_packed)),
    ROW(INT4_PACKED, "int4", INTEGER, 2, 1, CODEC(int4_packed)),
    ROW(UINT2_PACKED, "uint2", INTEGER, 4, 1, CODEC(uint2_packed)),
    ROW(UINT4_PACKED, "uint4", INTEGER, 2, 1, CODEC(uint4_packed)),
    ROW(FLOAT4_E2M1FN, "float4_e2m1fn", FLOAT, 2, 1, CODEC(e2m1fn), 7),
    ROW(FLOAT8_E4M3FN, "float8_e4m3fn", FLOAT, 1, 1, CODEC(e4m3fn), 0x1.d00002p8F),
    ROW(FLOAT8_E4M3FNUZ, "float8_e4m3fnuz", FLOAT, 1, 1, CODEC(e4m3fnuz), 248),
    ROW(FLOAT8_E5M2, "float8_e5m2", FLOAT, 1, 1, CODEC(e5m2), 61440),
    ROW(FLOAT8_E5M2FNUZ, "float8_e5m2fnuz", FLOAT, 1, 1, CODEC(e5m2fnuz), 61440),
    ROW(FLOAT8_E8M0FNU, "float8_e8m0fnu", FLOAT, 1, 1, CODEC(e8m0fnu), 0x1.8p127F),
    ROW(BFLOAT16, "bfloat16", FLOAT, 1, 2, CODEC(bfloat16), 0x1.ffp127F),
    ROW(FLOAT16, "float16", FLOAT, 1, 2, "f2", CODEC(float16), 65520),
    ROW(COMPLEX32, "complex32", COMPLEX, 1, 4, CODEC(complex32)),

    BLOCK(Q1_0, q1_0, 128, 18),
    BLOCK(Q2_0, q2_0, 64, 18),
    BLOCK(Q4_0, q4_0, 32, 18),
    BLOCK(Q4_1, q4_1, 32, 20),
    BLOCK(Q5_0, q5_0, 32, 22),
    BLOCK(Q5_1, q5_1, 32, 24),
    BLOCK(Q8_0, q8_0, 32, 34),
    BLOCK(Q8_1, q8_1, 32, 36),
    BLOCK(Q2_K, q2_k, 256, 84),
    BLOCK(Q3_K, q3_k, 256, 110),
    BLOCK(Q4_K, q4_k, 256, 144),
    BLOCK(Q5_K, q5_k, 256, 176),
    BLOCK(Q6_K, q6_k, 256, 210),
    BLOCK(Q8_K, q8_k, 256, 292),
    BLOCK(IQ4_NL, iq4_nl, 32, 18),
    BLOCK(IQ4_XS, iq4_xs, 256, 136),
    BLOCK(TQ1_0, tq1_0, 256, 54),
    BLOCK(TQ2_0, tq2_0, 256, 66),
    BLOCK(MXFP4, mxfp4, 32, 17),
    BLOCK(NVFP4, nvfp4, 64, 36),
    /* Not decoded: the values are indices into codebooks that only ggml's source defines. */
    ROW(IQ1_S, "iq1_s", BLOCK, 256, 50),
    ROW(IQ1_M, "iq1_m", BLOCK, 256, 56),
    ROW(IQ2_XXS, "iq2_xxs", BLOCK, 256, 66),
    ROW(IQ2_XS, "iq2_xs", BLOCK, 256, 74),
    ROW(IQ2_S, "iq2_s", BLOCK, 256, 82),
    ROW(IQ3_XXS, "iq3_xxs", BLOCK, 256, 98),
    ROW(IQ3_S, "iq3_s", BLOCK, 256, 110),

    /* Not decoded: no format says how four of these are packed into their three bytes. */
    ROW(FLOAT6_E2M3FN, "float6_e2m3fn", OTHER, 4, 3),
    ROW(FLOAT6_E3M2FN, "float6_e3m2fn", OTHER, 4, 3),

    ROW(FLOAT4_E2M1FN_X2, "float4_e2m1fn_x2", OTHER, 1, 1),
    ROW(QUINT4X2, "quint4x2", OTHER, 1, 1),
    ROW(QUINT2X4, "quint2x4", OTHER, 1, 1),
    ROW(BITS1X8, "bits1x8", OTHER, 1, 1),
    ROW(BITS2X4, "bits2x4", OTHER, 1, 1),
    ROW(BITS4X2, "bits4x2", OTHER, 1, 1),
    ROW(BITS8, "bits8", OTHER, 1, 1),
    ROW(BITS16, "bits16", OTHER, 1, 2),
    ROW(OPAQUE, "opaque", OTHER, 1, 0),
    ROW(STRING, "string", OTHER, 1, 0),
    ROW(COMPOUND, "compound", OTHER, 1, 0),
    ROW(VARIANT, "variant", OTHER, 1, 0),
    ROW(RESOURCE, "resource", OTHER, 1, 0),
};

const MfsDtypeInfo *mfs_dtype_info(MfsDtype dtype)
{
    return &dtypes[dtype];
}

const MfsDtypeInfo *mfs_dtype_find(const char *name)
{
    for (size_t i = 0; i < MFS_DTYPE_COUNT; i++) {
        if (strcmp(dtypes[i].name, name) == 0)
            return &dtypes[i];
    }
    return NULL;
}

const MfsDtypeInfo *mfs_dtype_find_npy(const char *code)
{
    for (size_t i = 0; i < MFS_DTYPE_COUNT; i++) {
        if (dtypes[i].npy && strcmp(dtypes[i].npy, code) == 0)
            return &dtypes[i];
    }
    return NULL;
}

const char *mfs_dtype_name(MfsDtype dtype)
{
    return dtypes[dtype].name;
}

size_t mfs_dtype_width(MfsDtype dtype)
{
    return dtypes[dtype].block_elements == 1 ? dtypes[dtype].block_bytes : 0;
}

uint64_t mfs_dtype_size(MfsDtype dtype, uint64_t count)
{
    const MfsDtypeInfo *type = &dtypes[dtype];
    return (count + type->block_elements - 1) / type->block_elements * type->block_bytes;
}

bool mfs_dtype_is_real(MfsDtype dtype)
{
    return dtypes[dtype].kind == MFS_KIND_FLOAT || dtypes[dtype].kind == MFS_KIND_BLOCK;
}
