/*
 * What the decoders of ggml's blocks share. A block holds small integer codes, and the scales that
 * turn them into values. The order of the multiplications is ggml's, since it decides the last bit.
 */
#pragma once

#include "codecs.h"
#include "float_layout.h"

/* Defines mfs_decode_NAME from decode_NAME, which decodes one block of type `Block`. */
#define MFS_DEFINE_BLOCK_DECODER(name, Block, elements)                                            \
    void mfs_decode_##name(const void *restrict stored, size_t count, float *restrict values)      \
    {                                                                                              \
        for (size_t i = 0; i < count / (elements); i++)                                            \
            decode_##name((const Block *)stored + i, values + i * (elements));                     \
    }

/* A float16 as bytes, so that a block needs no alignment and has no padding. */
typedef uint8_t MfsHalf[2];

static inline float mfs_half(const MfsHalf bytes)
{
    return mfs_float_decode(MFS_FLOAT16_LAYOUT, bytes[0] | bytes[1] << 8);
}

/*
 * Splits each of `size` bytes into codes of `bits` bits. The lowest code of every byte comes first,
 * then the next of every byte, and so on.
 */
static inline void mfs_unpack_planes(const uint8_t *restrict bytes, int size, int bits,
                                     uint8_t *restrict codes)
{
    for (int plane = 0; plane < 8 / bits; plane++) {
#pragma GCC unroll 1 /* GCC would unroll a short loop in place of vectorising it */
        for (int i = 0; i < size; i++)
            codes[plane * size + i] = bytes[i] >> (plane * bits) & ((1 << bits) - 1);
    }
}

/* values = scale * (codes - zero) */
static inline void mfs_scale_codes(const uint8_t *restrict codes, int count, float scale, int zero,
                                   float *restrict values)
{
#pragma GCC unroll 1
    for (int i = 0; i < count; i++)
        values[i] = scale * (float)(codes[i] - zero);
}

/* values = scale * levels[codes] */
static inline void mfs_scale_levels(const uint8_t *restrict codes, int count, float scale,
                                    const float *restrict levels, float *restrict values)
{
    for (int i = 0; i < count; i++)
        values[i] = scale * levels[codes[i]];
}

/* The unevenly spaced values of a code in iq4_nl and iq4_xs. */
static const float mfs_iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                         1,    13,   25,  38,  53,  69,  89,  113};
