/* ggml's tensor types, and their byte order. */
#include "gguf.h"

#include <string.h>

// clang-format off
/* A big-endian file swaps the float16 scales in a block. Single bytes of codes stay as they are. */
#define PLAIN(width) {0, 1, width}
#define SCALES(offset, count) {offset, count, 2}

static const MfsGgufTensorType types[] = {
    {0, MFS_DTYPE_FLOAT32, PLAIN(4)},
    {1, MFS_DTYPE_FLOAT16, PLAIN(2)},
    {2, MFS_DTYPE_Q4_0, SCALES(0, 1)},
    {3, MFS_DTYPE_Q4_1, SCALES(0, 2)},
    {6, MFS_DTYPE_Q5_0},
    {7, MFS_DTYPE_Q5_1},
    {8, MFS_DTYPE_Q8_0, SCALES(0, 1)},
    {9, MFS_DTYPE_Q8_1, SCALES(0, 2)},
    {10, MFS_DTYPE_Q2_K, SCALES(80, 2)},
    {11, MFS_DTYPE_Q3_K, SCALES(108, 1)},
    {12, MFS_DTYPE_Q4_K, SCALES(0, 2)},
    {13, MFS_DTYPE_Q5_K, SCALES(0, 2)},
    {14, MFS_DTYPE_Q6_K, SCALES(208, 1)},
    {15, MFS_DTYPE_Q8_K},
    {16, MFS_DTYPE_IQ2_XXS},
    {17, MFS_DTYPE_IQ2_XS},
    {18, MFS_DTYPE_IQ3_XXS},
    {19, MFS_DTYPE_IQ1_S},
    {20, MFS_DTYPE_IQ4_NL, SCALES(0, 1)},
    {21, MFS_DTYPE_IQ3_S},
    {22, MFS_DTYPE_IQ2_S},
    {23, MFS_DTYPE_IQ4_XS},
    {24, MFS_DTYPE_INT8, PLAIN(1)},
    {25, MFS_DTYPE_INT16, PLAIN(2)},
    {26, MFS_DTYPE_INT32, PLAIN(4)},
    {27, MFS_DTYPE_INT64, PLAIN(8)},
    {28, MFS_DTYPE_FLOAT64, PLAIN(8)},
    {29, MFS_DTYPE_IQ1_M},
    {30, MFS_DTYPE_BFLOAT16, PLAIN(2)},
    {34, MFS_DTYPE_TQ1_0, SCALES(52, 1)},
    {35, MFS_DTYPE_TQ2_0, SCALES(64, 1)},
    {39, MFS_DTYPE_MXFP4, SCALES(0, 0)},
    {40, MFS_DTYPE_NVFP4, SCALES(0, 0)},
    {41, MFS_DTYPE_Q1_0, SCALES(0, 1)},
    {42, MFS_DTYPE_Q2_0, SCALES(0, 1)},
};
// clang-format on

const MfsGgufTensorType *mfs_gguf_type_of_code(uint32_t code)
{
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (types[i].code == code)
            return &types[i];
    }
    return NULL;
}

const MfsGgufTensorType *mfs_gguf_type_of_dtype(MfsDtype dtype)
{
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (types[i].dtype == dtype)
            return &types[i];
    }
    return NULL;
}

bool mfs_gguf_rows_fit(const MfsGgufTensorType *type, MfsShape shape)
{
    uint64_t row = shape.rank > 0 ? shape.dims[shape.rank - 1] : 1;
    return row % mfs_dtype_info(type->dtype)->block_elements == 0;
}

static bool read_swapped(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    const MfsGgufSwap *swap = source;
    const MfsGgufTensorType *type = swap->type;
    size_t block = mfs_dtype_info(type->dtype)->block_bytes;
    size_t skipped = offset % block;
    size_t whole = (skipped + size + block - 1) / block * block;
    g_autofree char *blocks = g_malloc(whole);
    if (!mfs_data_read(&swap->data, offset - skipped, blocks, whole, error))
        return false;
    for (size_t at = type->numbers.offset; at < whole; at += block)
        mfs_tensor_swap_bytes(blocks + at, type->numbers.count * type->numbers.width,
                              type->numbers.width);
    memcpy(buffer, blocks + skipped, size);
    return true;
}

MfsData mfs_gguf_swapped(MfsGgufSwap *swap)
{
    static const MfsDecoder decoder = {.read = read_swapped};
    return (MfsData){.size = swap->data.size, .decoder = &decoder, .source = swap};
}
