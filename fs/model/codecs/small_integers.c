/* Integers of fewer than 8 bits. The first of a byte's elements is in its low bits. */
#include "codecs.h"

#include <math.h>

typedef struct {
    int bits;
    size_t per_byte;
    int least; /* 0, or for a signed type the most negative value */
} Layout;

static inline void decode(Layout layout, const uint8_t *bytes, size_t count, float *values)
{
    int mask = (1 << layout.bits) - 1;
    for (size_t i = 0; i < count; i++) {
        int code = bytes[i / layout.per_byte] >> (i % layout.per_byte * layout.bits);
        values[i] = (float)(((code - layout.least) & mask) + layout.least);
    }
}

static inline size_t encode(Layout layout, const float *values, size_t count, uint8_t *bytes)
{
    int mask = (1 << layout.bits) - 1;
    for (size_t i = 0; i < count; i++) {
        float rounded = rintf(values[i]);
        if (!(rounded >= (float)layout.least && rounded <= (float)(layout.least + mask)))
            return i;
        size_t shift = i % layout.per_byte * layout.bits;
        uint8_t *byte = &bytes[i / layout.per_byte];
        *byte = (uint8_t)((shift ? *byte : 0) | ((int)rounded & mask) << shift);
    }
    return count;
}

#define DEFINE_CODEC(name, ...)                                                                    \
    void mfs_decode_##name(const void *stored, size_t count, float *values)                        \
    {                                                                                              \
        decode((Layout){__VA_ARGS__}, stored, count, values);                                      \
    }                                                                                              \
    size_t mfs_encode_##name(const float *values, size_t count, void *stored)                      \
    {                                                                                              \
        return encode((Layout){__VA_ARGS__}, values, count, stored);                               \
    }

DEFINE_CODEC(int4, 4, 1, -8)
DEFINE_CODEC(uint4, 4, 1, 0)
DEFINE_CODEC(int2_packed, 2, 4, -2)
DEFINE_CODEC(int4_packed, 4, 2, -8)
DEFINE_CODEC(uint2_packed, 2, 4, 0)
DEFINE_CODEC(uint4_packed, 4, 2, 0)
