#include "lzf_filter.h"

#include "library.h"

#include <errno.h>
#include <lzf.h>

#define CHUNK_SIZE_PARAMETER 2 /* after the versions of the filter and of LZF */

typedef unsigned (*Codec)(const void *in, unsigned in_size, void *out, unsigned out_size);

/* Replaces `*buffer` by what the codec makes of it, and gives the size; or 0, with errno set. */
static size_t convert(Codec codec, size_t size, size_t room, size_t *capacity, void **buffer)
{
    void *out = H5allocate_memory(room, false);
    size_t made = out ? codec(*buffer, (unsigned)size, out, (unsigned)room) : 0;
    if (!made) {
        H5free_memory(out);
        return 0;
    }
    H5free_memory(*buffer);
    *buffer = out;
    *capacity = room;
    return made;
}

static size_t filter(unsigned flags, size_t parameter_count, const unsigned parameters[],
                     size_t size, size_t *capacity, void **buffer)
{
    /* The filter is optional, so a chunk that would grow is stored as it is. */
    if (!(flags & H5Z_FLAG_REVERSE))
        return convert(lzf_compress, size, size, capacity, buffer);

    /* The size is only a hint: old files lack it, and other filters change it. */
    size_t hint = parameter_count > CHUNK_SIZE_PARAMETER ? parameters[CHUNK_SIZE_PARAMETER] : 0;
    for (size_t room = MAX(hint, size); room && room <= MFS_HDF5_MAX_LIBRARY_CHUNK; room *= 2) {
        errno = 0;
        size_t made = convert(lzf_decompress, size, room, capacity, buffer);
        if (made || errno != E2BIG)
            return made;
    }
    return 0;
}

void mfs_lzf_filter_register(void)
{
    static const H5Z_class2_t lzf = {
        .version = H5Z_CLASS_T_VERS,
        .id = MFS_LZF_FILTER,
        .encoder_present = true,
        .decoder_present = true,
        .name = "lzf",
        .filter = filter,
    };
    H5Zregister(&lzf);
}
