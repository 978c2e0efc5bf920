/* The memory of a container, and the limits on what a file can make it hold. */
#include "internal.h"

#define MAX_TEXT_MB 200
#define BEST_COMPRESSION 1100 /* deflate's ratio stays below this */
#define SLACK (64 << 20)

void *mfs_hdf5_alloc(MfsHdf5 *hdf5, size_t count, size_t size)
{
    void *block = g_malloc0_n(count, size);
    if (block)
        g_ptr_array_add(hdf5->blocks, block);
    return block;
}

bool mfs_hdf5_check_text_size(uint64_t size, GError **error)
{
    return size <= MAX_TEXT_MB * 1000000 ||
           mfs_fail(error, MFS_ERROR_LIMIT, "its paths or attributes are past the limit of %d MB",
                    MAX_TEXT_MB);
}

uint64_t mfs_hdf5_most_content(const MfsHdf5 *hdf5)
{
    return SLACK + BEST_COMPRESSION * hdf5->size;
}
