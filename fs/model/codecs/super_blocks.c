/*
 * ggml's blocks of 256 elements. Most are cut into groups of 16 or 32, each with a small integer
 * scale that multiplies the block's own. Some also subtract an offset, which is scaled likewise.
 */
#include "block_parts.h"

enum { ELEMENTS = 256 };

// clang-format off
typedef struct { uint8_t groups[16], codes[64]; MfsHalf scale, offset; } Q2_K;
typedef struct { uint8_t high[32], codes[64], groups_low[8], groups_high[4]; MfsHalf scale; } Q3_K;
typedef struct { MfsHalf scale, offset; uint8_t groups[12]; } SixBitScales;
typedef struct { SixBitScales scales; uint8_t codes[128]; } Q4_K;
typedef struct { SixBitScales scales; uint8_t high[32], codes[128]; } Q5_K;
typedef struct { uint8_t codes[128], high[64]; int8_t groups[16]; MfsHalf scale; } Q6_K;
typedef struct { uint8_t scale[4]; int8_t codes[256]; uint8_t group_sums[32]; } Q8_K;
typedef struct { MfsHalf scale; uint8_t groups_high[2], groups_low[4], codes[128]; } Iq4Xs;
typedef struct { uint8_t digits[52]; MfsHalf scale; } Tq1;
typedef struct { uint8_t codes[64]; MfsHalf scale; } Tq2;
// clang-format on

/* Gives all 256 codes, from runs of `run` bytes that are each split into planes. */
static inline void unpack(const uint8_t *bytes, int run, int bits, uint8_t *codes)
{
    for (int at = 0; at < ELEMENTS; at += run * 8 / bits)
        mfs_unpack_planes(bytes + at * bits / 8, run, bits, codes + at);
}

/* Puts `bits` more bits above the `low_bits` that each code has. */
static inline void add_high_bits(const uint8_t *bytes, int bits, int low_bits, uint8_t *codes)
{
    uint8_t high[ELEMENTS];
    unpack(bytes, 32, bits, high);
    for (int i = 0; i < ELEMENTS; i++)
        codes[i] |= high[i] << low_bits;
}

static inline void scale_and_subtract(const uint8_t *restrict codes, int count, float scale,
                                      float offset, float *restrict values)
{
#pragma GCC unroll 1
    for (int i = 0; i < count; i++)
        values[i] = scale * (float)codes[i] - offset;
}

static void decode_q2_k(const Q2_K *block, float *values)
{
    uint8_t codes[ELEMENTS];
    unpack(block->codes, 32, 2, codes);
    float scale = mfs_half(block->scale), offset = mfs_half(block->offset);
    for (size_t g = 0; g < 16; g++)
        scale_and_subtract(codes + 16 * g, 16, scale * (float)(block->groups[g] & 0xF),
                           offset * (float)(block->groups[g] >> 4), values + 16 * g);
}

static void decode_q3_k(const Q3_K *block, float *values)
{
    uint8_t codes[ELEMENTS], low[16], high[16];
    unpack(block->codes, 32, 2, codes);
    add_high_bits(block->high, 1, 2, codes);
    mfs_unpack_planes(block->groups_low, 8, 4, low);
    mfs_unpack_planes(block->groups_high, 4, 2, high);
    float scale = mfs_half(block->scale);
    for (size_t g = 0; g < 16; g++)
        mfs_scale_codes(codes + 16 * g, 16, scale * (float)((low[g] | high[g] << 4) - 32), 4,
                        values + 16 * g);
}

/*
 * Eight scales and eight offsets have 6 bits each. Those of groups 0 to 3 are in the low bits of
 * bytes 0 to 7. The rest have their low 4 bits in bytes 8 to 11, and their top 2 in the bits left
 * over.
 */
static void apply_six_bit_scales(const SixBitScales *scales, const uint8_t *codes, float *values)
{
    const uint8_t *bytes = scales->groups;
    float scale = mfs_half(scales->scale), offset = mfs_half(scales->offset);
    for (size_t g = 0; g < 8; g++) {
        int group_scale = g < 4 ? bytes[g] & 63 : (bytes[g + 4] & 0xF) | (bytes[g - 4] >> 6) << 4;
        int group_offset = g < 4 ? bytes[g + 4] & 63 : bytes[g + 4] >> 4 | (bytes[g] >> 6) << 4;
        scale_and_subtract(codes + 32 * g, 32, scale * (float)group_scale,
                           offset * (float)group_offset, values + 32 * g);
    }
}

static void decode_q4_k(const Q4_K *block, float *values)
{
    uint8_t codes[ELEMENTS];
    unpack(block->codes, 32, 4, codes);
    apply_six_bit_scales(&block->scales, codes, values);
}

static void decode_q5_k(const Q5_K *block, float *values)
{
    uint8_t codes[ELEMENTS];
    unpack(block->codes, 32, 4, codes);
    add_high_bits(block->high, 1, 4, codes);
    apply_six_bit_scales(&block->scales, codes, values);
}

static void decode_q6_k(const Q6_K *block, float *values)
{
    uint8_t codes[ELEMENTS];
    unpack(block->codes, 64, 4, codes);
    add_high_bits(block->high, 2, 4, codes);
    float scale = mfs_half(block->scale);
    for (size_t g = 0; g < 16; g++)
        mfs_scale_codes(codes + 16 * g, 16, scale * (float)block->groups[g], 32, values + 16 * g);
}

static void decode_q8_k(const Q8_K *block, float *values)
{
    float scale;
    memcpy(&scale, block->scale, sizeof scale);
    for (int i = 0; i < ELEMENTS; i++)
        values[i] = scale * (float)block->codes[i];
}

static void decode_iq4_xs(const Iq4Xs *block, float *values)
{
    uint8_t codes[ELEMENTS];
    unpack(block->codes, 16, 4, codes);
    float scale = mfs_half(block->scale);
    for (size_t g = 0; g < 8; g++) {
        int low = block->groups_low[g / 2] >> (g % 2 * 4) & 0xF;
        int high = block->groups_high[g / 4] >> (g % 4 * 2) & 3;
        mfs_scale_levels(codes + 32 * g, 32, scale * (float)((low | high << 4) - 32),
                         mfs_iq4_levels, values + 32 * g);
    }
}

/* A byte is a fraction of 256, whose first digits in base 3 are codes. Gives the end of `codes`. */
static uint8_t *unpack_ternary(const uint8_t *bytes, int size, int digits, uint8_t *codes)
{
    for (int digit = 0, power = 1; digit < digits; digit++, power *= 3) {
        for (int i = 0; i < size; i++)
            *codes++ = (uint8_t)((uint8_t)(bytes[i] * power) * 3 >> 8);
    }
    return codes;
}

static void decode_tq1_0(const Tq1 *block, float *values)
{
    uint8_t codes[ELEMENTS];
    uint8_t *next = unpack_ternary(block->digits, 32, 5, codes);
    next = unpack_ternary(block->digits + 32, 16, 5, next);
    unpack_ternary(block->digits + 48, 4, 4, next);
    mfs_scale_codes(codes, ELEMENTS, mfs_half(block->scale), 1, values);
}

static void decode_tq2_0(const Tq2 *block, float *values)
{
    uint8_t codes[ELEMENTS];
    unpack(block->codes, 32, 2, codes);
    mfs_scale_codes(codes, ELEMENTS, mfs_half(block->scale), 1, values);
}

MFS_DEFINE_BLOCK_DECODER(q2_k, Q2_K, ELEMENTS)
MFS_DEFINE_BLOCK_DECODER(q3_k, Q3_K, ELEMENTS)
MFS_DEFINE_BLOCK_DECODER(q4_k, Q4_K, ELEMENTS)
MFS_DEFINE_BLOCK_DECODER(q5_k, Q5_K, ELEMENTS)
MFS_DEFINE_BLOCK_DECODER(q6_k, Q6_K, ELEMENTS)
MFS_DEFINE_BLOCK_DECODER(q8_k, Q8_K, ELEMENTS)
MFS_DEFINE_BLOCK_DECODER(iq4_xs, Iq4Xs, ELEMENTS)
MFS_DEFINE_BLOCK_DECODER(tq1_0, Tq1, ELEMENTS)
MFS_DEFINE_BLOCK_DECODER(tq2_0, Tq2, ELEMENTS)
