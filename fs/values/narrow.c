#include "narrow.h"

#include <glib.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

enum { NO_CODE = -1 };

typedef struct {
    int sign; /* the bit, or 0 for none */
    int mantissa_bits;
    int bias;
    int largest;  /* the code of the largest finite value */
    int overflow; /* what stands for anything larger: infinity, NaN, or the largest itself */
    int nan;      /* if it is the sign bit alone, there is no negative zero */
} Layout;

static const Layout layouts[MFS_DTYPE_COUNT] = {
    [MFS_DTYPE_FLOAT4_E2M1FN] = {0x8, 1, 1, 0x7, 0x7, NO_CODE},
    [MFS_DTYPE_FLOAT8_E4M3FN] = {0x80, 3, 7, 0x7E, 0x7F, 0x7F},
    [MFS_DTYPE_FLOAT8_E4M3FNUZ] = {0x80, 3, 8, 0x7F, 0x80, 0x80},
    [MFS_DTYPE_FLOAT8_E5M2] = {0x80, 2, 15, 0x7B, 0x7C, 0x7E},
    [MFS_DTYPE_FLOAT8_E5M2FNUZ] = {0x80, 2, 16, 0x7F, 0x80, 0x80},
    [MFS_DTYPE_FLOAT8_E8M0FNU] = {0, 0, 127, 0xFE, 0xFF, 0xFF},
    [MFS_DTYPE_FLOAT16] = {0x8000, 10, 15, 0x7BFF, 0x7C00, 0x7E00},
};

/* A type that is all exponent has neither zero nor subnormals. */
static int least_exponent(const Layout *layout)
{
    return (layout->mantissa_bits > 0) - layout->bias;
}

static float decode_magnitude(const Layout *layout, int code)
{
    if (code > layout->largest)
        return code == layout->overflow && code != layout->nan ? INFINITY : NAN;
    int exponent = (code >> layout->mantissa_bits) - layout->bias;
    int mantissa = code & ((1 << layout->mantissa_bits) - 1);
    if (exponent >= least_exponent(layout))
        mantissa += 1 << layout->mantissa_bits;
    return ldexpf((float)mantissa, MAX(exponent, least_exponent(layout)) - layout->mantissa_bits);
}

static float decode(MfsDtype dtype, int code)
{
    if (dtype == MFS_DTYPE_UINT4)
        return (float)(code & 0xF);
    if (dtype == MFS_DTYPE_INT4)
        return (float)((code & 0x7) - (code & 0x8));
    const Layout *layout = &layouts[dtype];
    float magnitude = code == layout->nan ? NAN : decode_magnitude(layout, code & ~layout->sign);
    return code & layout->sign ? -magnitude : magnitude;
}

const float *mfs_narrow_table(MfsDtype dtype)
{
    static _Atomic(float *) tables[MFS_DTYPE_COUNT];
    float *known = tables[dtype];
    if (known)
        return known;
    int codes = dtype == MFS_DTYPE_FLOAT16 ? 1 << 16 : 1 << 8;
    float *table = g_new(float, codes);
    for (int code = 0; code < codes; code++)
        table[code] = decode(dtype, code);
    if (!atomic_compare_exchange_strong(&tables[dtype], &known, table))
        g_free(table); /* another thread was quicker */
    return tables[dtype];
}

void mfs_narrow_decode(MfsDtype dtype, const void *codes, size_t count, float *values)
{
    if (dtype == MFS_DTYPE_BFLOAT16) {
        for (size_t i = 0; i < count; i++) {
            uint32_t bits = (uint32_t)((const uint16_t *)codes)[i] << 16;
            memcpy(&values[i], &bits, sizeof bits);
        }
        return;
    }
    const float *table = mfs_narrow_table(dtype);
    for (size_t i = 0; i < count; i++)
        values[i] = table[((const uint8_t *)codes)[i]];
}

/* A NaN keeps its payload where it can, so that a view written back changes nothing. */
static uint16_t encode_bfloat16(float value)
{
    enum { QUIET = 0x40 };
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (isnan(value))
        return (bits >> 16) | (bits & 0xFFFF ? QUIET : 0);
    return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

static int encode_magnitude(const Layout *layout, float magnitude)
{
    if (isinf(magnitude))
        return layout->overflow;
    if (magnitude == 0)
        return 0;
    int exponent = MAX(ilogbf(magnitude), least_exponent(layout));
    int steps = (int)rintf(ldexpf(magnitude, layout->mantissa_bits - exponent));
    /* The steps include the implicit bit, and carry into the exponent by themselves. */
    int code = (exponent + layout->bias - 1) * (1 << layout->mantissa_bits) + steps;
    return code > layout->largest ? layout->overflow : MAX(code, 0);
}

static int encode_float(const Layout *layout, float value)
{
    if (layout->sign == 0 && value <= 0)
        return layout->nan;
    int code = isnan(value) ? layout->nan : encode_magnitude(layout, fabsf(value));
    if (code == NO_CODE || (code == 0 && layout->nan == layout->sign))
        return code;
    return signbit(value) ? code | layout->sign : code;
}

static int encode(MfsDtype dtype, float value)
{
    if (dtype != MFS_DTYPE_INT4 && dtype != MFS_DTYPE_UINT4)
        return encode_float(&layouts[dtype], value);
    float least = dtype == MFS_DTYPE_INT4 ? -8 : 0;
    float rounded = rintf(value);
    return rounded >= least && rounded < least + 16 ? (int)rounded & 0xF : NO_CODE;
}

size_t mfs_narrow_encode(MfsDtype dtype, const float *values, size_t count, void *codes)
{
    for (size_t i = 0; i < count; i++) {
        if (dtype == MFS_DTYPE_BFLOAT16) {
            ((uint16_t *)codes)[i] = encode_bfloat16(values[i]);
            continue;
        }
        int code = encode(dtype, values[i]);
        if (code == NO_CODE)
            return i;
        ((uint8_t *)codes)[i] = (uint8_t)code;
    }
    return count;
}
