/* ggml's blocks of 32 to 128 elements. */
#include "block_parts.h"

#include <math.h>

// clang-format off
typedef struct { MfsHalf scale; uint8_t codes[16]; } Scaled; /* q1_0, q2_0, q4_0 and iq4_nl */
typedef struct { MfsHalf scale, least; uint8_t codes[16]; } Q4_1;
typedef struct { MfsHalf scale; uint8_t fifth_bits[4], codes[16]; } Q5_0;
typedef struct { MfsHalf scale, least; uint8_t fifth_bits[4], codes[16]; } Q5_1;
typedef struct { MfsHalf scale; int8_t codes[32]; } Q8_0;
typedef struct { MfsHalf scale, sum; int8_t codes[32]; } Q8_1;
typedef struct { uint8_t exponent, codes[16]; } Mxfp4;
typedef struct { uint8_t scales[4], codes[4][8]; } Nvfp4;
// clang-format on

/* Twice the values of float4_e2m1fn. ggml has no negative zero here. */
static const float doubled_fp4[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static void decode_q1_0(const Scaled *block, float *values)
{
    float scale = mfs_half(block->scale);
    float levels[2] = {-scale, scale};
    for (int i = 0; i < 128; i++)
        values[i] = levels[block->codes[i / 8] >> (i % 8) & 1];
}

static void decode_q2_0(const Scaled *block, float *values)
{
    uint8_t codes[64];
    for (int i = 0; i < 64; i++)
        codes[i] = block->codes[i / 4] >> (i % 4 * 2) & 3;
    mfs_scale_codes(codes, 64, mfs_half(block->scale), 1, values);
}

static void decode_q4_0(const Scaled *block, float *values)
{
    uint8_t codes[32];
    mfs_unpack_planes(block->codes, 16, 4, codes);
    mfs_scale_codes(codes, 32, mfs_half(block->scale), 8, values);
}

static void scale_from_least(const uint8_t *codes, float scale, float least, float *restrict values)
{
    for (int i = 0; i < 32; i++)
        values[i] = scale * (float)codes[i] + least;
}

static void decode_q4_1(const Q4_1 *block, float *values)
{
    uint8_t codes[32];
    mfs_unpack_planes(block->codes, 16, 4, codes);
    scale_from_least(codes, mfs_half(block->scale), mfs_half(block->least), values);
}

static void unpack_five_bits(const uint8_t *nibbles, const uint8_t *fifth_bits, uint8_t *codes)
{
    mfs_unpack_planes(nibbles, 16, 4, codes);
    for (int i = 0; i < 32; i++)
        codes[i] |= (fifth_bits[i / 8] >> (i % 8) & 1) << 4;
}

static void decode_q5_0(const Q5_0 *block, float *values)
{
    uint8_t codes[32];
    unpack_five_bits(block->codes, block->fifth_bits, codes);
    mfs_scale_codes(codes, 32, mfs_half(block->scale), 16, values);
}

static void decode_q5_1(const Q5_1 *block, float *values)
{
    uint8_t codes[32];
    unpack_five_bits(block->codes, block->fifth_bits, codes);
    scale_from_least(codes, mfs_half(block->scale), mfs_half(block->least), values);
}

static void scale_bytes(const int8_t *restrict codes, float scale, float *restrict values)
{
    for (int i = 0; i < 32; i++)
        values[i] = scale * (float)codes[i];
}

static void decode_q8_0(const Q8_0 *block, float *values)
{
    scale_bytes(block->codes, mfs_half(block->scale), values);
}

static void decode_q8_1(const Q8_1 *block, float *values)
{
    scale_bytes(block->codes, mfs_half(block->scale), values);
}

static void decode_iq4_nl(const Scaled *block, float *values)
{
    uint8_t codes[32];
    mfs_unpack_planes(block->codes, 16, 4, codes);
    mfs_scale_levels(codes, 32, mfs_half(block->scale), mfs_iq4_levels, values);
}

/* The scale is a float8_e8m0fnu, but ggml reads its NaN as one more power of two. */
static void decode_mxfp4(const Mxfp4 *block, float *values)
{
    uint8_t codes[32];
    mfs_unpack_planes(block->codes, 16, 4, codes);
    mfs_scale_levels(codes, 32, ldexpf(0.5F, block->exponent - MFS_FLOAT_BIAS), doubled_fp4,
                     values);
}

/* A float8_e4m3fn, but ggml drops its sign, reads 0x7F as zero, and reads 0xFF as a number. */
static float nvfp4_scale(uint8_t code)
{
    MfsFloatLayout without_nan = {8, 3, 7, 0x7F, 0x7F, -1};
    return code == 0x7F ? 0 : mfs_float_decode(without_nan, code & 0x7F);
}

static void decode_nvfp4(const Nvfp4 *block, float *values)
{
    for (size_t group = 0; group < 4; group++) {
        uint8_t codes[16];
        mfs_unpack_planes(block->codes[group], 8, 4, codes);
        mfs_scale_levels(codes, 16, nvfp4_scale(block->scales[group]) / 2, doubled_fp4,
                         values + 16 * group);
    }
}

MFS_DEFINE_BLOCK_DECODER(q1_0, Scaled, 128)
MFS_DEFINE_BLOCK_DECODER(q2_0, Scaled, 64)
MFS_DEFINE_BLOCK_DECODER(q4_0, Scaled, 32)
MFS_DEFINE_BLOCK_DECODER(q4_1, Q4_1, 32)
MFS_DEFINE_BLOCK_DECODER(q5_0, Q5_0, 32)
MFS_DEFINE_BLOCK_DECODER(q5_1, Q5_1, 32)
MFS_DEFINE_BLOCK_DECODER(q8_0, Q8_0, 32)
MFS_DEFINE_BLOCK_DECODER(q8_1, Q8_1, 32)
MFS_DEFINE_BLOCK_DECODER(iq4_nl, Scaled, 32)
MFS_DEFINE_BLOCK_DECODER(mxfp4, Mxfp4, 32)
MFS_DEFINE_BLOCK_DECODER(nvfp4, Nvfp4, 64)
