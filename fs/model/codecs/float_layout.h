/* Floats narrower than float32. Inline and free of branches, so that loops are vectorised. */
#pragma once

#include <stdint.h>
#include <string.h>

enum {
    MFS_FLOAT_MANTISSA_BITS = 23,
    MFS_FLOAT_BIAS = 127,
    MFS_FLOAT_INFINITY = 0x7F800000,
    MFS_FLOAT_NAN = 0x7FC00000,
};

/* From the top, a code has a sign bit, an exponent and a mantissa. */
typedef struct {
    int bits;
    int mantissa_bits;
    int bias;
    int largest;  /* the code of the largest finite value */
    int overflow; /* the code for anything larger: infinity, NaN, or the largest itself */
    int nan;      /* if this is the sign bit alone, there is no negative zero; -1 for none */
} MfsFloatLayout;

#define MFS_FLOAT16_LAYOUT ((MfsFloatLayout){16, 10, 15, 0x7BFF, 0x7C00, 0x7E00})

static inline float mfs_float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t mfs_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float mfs_float_power_of_two(int exponent)
{
    return mfs_float_of_bits((uint32_t)(exponent + MFS_FLOAT_BIAS) << MFS_FLOAT_MANTISSA_BITS);
}

static inline float mfs_float_decode(MfsFloatLayout layout, int code)
{
    int sign = 1 << (layout.bits - 1);
    int magnitude = code & (sign - 1);
    uint32_t shifted = (uint32_t)magnitude << (MFS_FLOAT_MANTISSA_BITS - layout.mantissa_bits);
    uint32_t normal =
        shifted + ((uint32_t)(MFS_FLOAT_BIAS - layout.bias) << MFS_FLOAT_MANTISSA_BITS);
    float subnormal =
        (float)magnitude * mfs_float_power_of_two(1 - layout.bias - layout.mantissa_bits);
    uint32_t nan = MFS_FLOAT_NAN | (layout.bits == 16 ? shifted : 0); /* float16 has payloads */

    uint32_t bits = magnitude < 1 << layout.mantissa_bits ? mfs_float_bits(subnormal) : normal;
    uint32_t special = magnitude == layout.overflow ? MFS_FLOAT_INFINITY : nan;
    bits = magnitude > layout.largest ? special : bits;
    bits = (layout.nan == sign ? code : magnitude) == layout.nan ? nan : bits;
    return mfs_float_of_bits(bits | (uint32_t)(code & sign) << (32 - layout.bits));
}
