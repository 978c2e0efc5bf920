/* PyTorch saves a conjugated or negated view as the unchanged storage and a flag. */
#include "pytorch.h"

enum { SIGN_BIT = 0x80 };

typedef struct {
    MfsData data;
    size_t width;
    size_t unit; /* the bytes of the real part */
    MfsTorchFlips flips;
} Flipped;

static bool read_flipped(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    const Flipped *flipped = source;
    if (!mfs_data_read(&flipped->data, offset, buffer, size, error))
        return false;
    size_t unit = flipped->unit;
    for (size_t i = unit - 1 - offset % unit; i < size; i += unit) {
        bool is_real = (offset + i) % flipped->width < unit;
        if (flipped->flips & (is_real ? MFS_TORCH_FLIP_REAL : MFS_TORCH_FLIP_IMAGINARY))
            ((uint8_t *)buffer)[i] ^= SIGN_BIT;
    }
    return true;
}

MfsData mfs_torch_flip_signs(MfsData data, MfsDtype dtype, MfsTorchFlips flips, MfsArena *arena)
{
    static const MfsDecoder decoder = {.read = read_flipped};
    if (!flips || data.unreadable)
        return data;
    Flipped *flipped = mfs_arena_alloc(arena, sizeof *flipped);
    *flipped = (Flipped){data, mfs_dtype_width(dtype), mfs_tensor_swap_unit(dtype), flips};
    return (MfsData){
        .size = data.size, .decoder = &decoder, .source = flipped, .is_hollow = data.is_hollow};
}
