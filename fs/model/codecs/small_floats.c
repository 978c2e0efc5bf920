/* The floating-point types that C lacks. */
#include "codecs.h"
#include "float_layout.h"

#include <math.h>

#define E2M1FN ((MfsFloatLayout){4, 1, 1, 0x7, 0x7, -1})
#define E4M3FN ((MfsFloatLayout){8, 3, 7, 0x7E, 0x7F, 0x7F})
#define E4M3FNUZ ((MfsFloatLayout){8, 3, 8, 0x7F, 0x80, 0x80})
#define E5M2 ((MfsFloatLayout){8, 2, 15, 0x7B, 0x7C, 0x7F})
#define E5M2FNUZ ((MfsFloatLayout){8, 2, 16, 0x7F, 0x80, 0x80})

/* Drops the low `count` bits, rounding to even. A carry moves into the exponent, as it should. */
static inline uint32_t round_off(uint32_t bits, int count)
{
    return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

static inline int encode(MfsFloatLayout layout, float value)
{
    int sign = 1 << (layout.bits - 1);
    int dropped = MFS_FLOAT_MANTISSA_BITS - layout.mantissa_bits;
    float magnitude = fabsf(value);
    uint32_t bits = mfs_float_bits(magnitude);
    uint32_t rebiased =
        bits - ((uint32_t)(MFS_FLOAT_BIAS - layout.bias) << MFS_FLOAT_MANTISSA_BITS);
    /* The last bit of `anchor` is worth the least subnormal, so the addition does the rounding. */
    float anchor = mfs_float_power_of_two(1 - layout.bias + dropped);
    uint32_t subnormal = mfs_float_bits(magnitude + anchor) - mfs_float_bits(anchor);
    int payload = layout.bits == 16 ? (int)(bits >> dropped) & 0x3FF : 0;

    bool is_subnormal = magnitude < mfs_float_power_of_two(1 - layout.bias);
    int code = (int)(is_subnormal ? subnormal : round_off(rebiased, dropped));
    code = code > layout.largest ? layout.overflow : code;
    code = isnan(value) ? layout.nan | payload : code;
    int signed_code = code | ((int)(mfs_float_bits(value) >> (32 - layout.bits)) & sign);
    return code == 0 && layout.nan == sign ? 0 : signed_code;
}

#define DEFINE_CODEC(name, Code, layout)                                                           \
    void mfs_decode_##name(const void *restrict stored, size_t count, float *restrict values)      \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            values[i] = mfs_float_decode(layout, ((const Code *)stored)[i]);                       \
    }                                                                                              \
    size_t mfs_encode_##name(const float *restrict values, size_t count, void *restrict stored)    \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            ((Code *)stored)[i] = (Code)encode(layout, values[i]);                                 \
        return count;                                                                              \
    }

DEFINE_CODEC(float16, uint16_t, MFS_FLOAT16_LAYOUT)
DEFINE_CODEC(e4m3fn, uint8_t, E4M3FN)
DEFINE_CODEC(e4m3fnuz, uint8_t, E4M3FNUZ)
DEFINE_CODEC(e5m2, uint8_t, E5M2)
DEFINE_CODEC(e5m2fnuz, uint8_t, E5M2FNUZ)

void mfs_decode_complex32(const void *stored, size_t count, float *values)
{
    mfs_decode_float16(stored, 2 * count, values);
}

size_t mfs_encode_complex32(const float *values, size_t count, void *stored)
{
    return mfs_encode_float16(values, 2 * count, stored) / 2;
}

/* A bfloat16 is the top half of a float32. */
void mfs_decode_bfloat16(const void *restrict stored, size_t count, float *restrict values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = mfs_float_of_bits((uint32_t)((const uint16_t *)stored)[i] << 16);
}

/* A NaN keeps its payload where it can, so that a view written back changes nothing. */
size_t mfs_encode_bfloat16(const float *restrict values, size_t count, void *restrict stored)
{
    enum { QUIET = 0x40 };
    uint16_t *codes = stored;
    int has_nan = 0;
    for (size_t i = 0; i < count; i++) {
        codes[i] = (uint16_t)round_off(mfs_float_bits(values[i]), 16);
        has_nan |= values[i] != values[i];
    }
    for (size_t i = 0; has_nan && i < count; i++) {
        uint32_t bits = mfs_float_bits(values[i]);
        if (isnan(values[i]))
            codes[i] = (uint16_t)(bits >> 16 | (bits & 0xFFFF ? QUIET : 0));
    }
    return count;
}

/* Two to a byte, the first in the low bits. */
void mfs_decode_e2m1fn(const void *restrict stored, size_t count, float *restrict values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = mfs_float_decode(E2M1FN, ((const uint8_t *)stored)[i / 2] >> (i % 2 * 4) & 0xF);
}

size_t mfs_encode_e2m1fn(const float *restrict values, size_t count, void *restrict stored)
{
    uint8_t *bytes = stored;
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i]))
            return i;
        uint8_t code = (uint8_t)encode(E2M1FN, values[i]);
        bytes[i / 2] = (uint8_t)(i % 2 ? bytes[i / 2] | code << 4 : code);
    }
    return count;
}

/* An exponent alone: 2^(code - 127), with no sign and no zero. 255 is NaN. */
void mfs_decode_e8m0fnu(const void *restrict stored, size_t count, float *restrict values)
{
    for (size_t i = 0; i < count; i++) {
        int code = ((const uint8_t *)stored)[i];
        values[i] = code == 0xFF ? NAN : ldexpf(1, code - MFS_FLOAT_BIAS);
    }
}

size_t mfs_encode_e8m0fnu(const float *restrict values, size_t count, void *restrict stored)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t nearest = (mfs_float_bits(values[i]) + (1U << 22)) >> MFS_FLOAT_MANTISSA_BITS;
        uint32_t code = values[i] < 0x1.8p-127F ? 0 : nearest;
        ((uint8_t *)stored)[i] = values[i] > 0 ? (uint8_t)code : 0xFF;
    }
    return count;
}
