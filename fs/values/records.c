#include "records.h"

#include "jobs.h"
#include "kernels.h"

#include <string.h>

bool mfs_records_read(const MfsTensor *tensor, MfsRecordMaker make, size_t record_size,
                      uint64_t offset, void *buffer, size_t size, GError **error)
{
    const MfsDtypeInfo *type = mfs_dtype_info(tensor->dtype);
    if (!mfs_number_check_decoded(tensor->dtype, error))
        return false;
    /* Elements are decoded in whole blocks. */
    uint64_t block_records = record_size * type->block_elements;
    uint64_t first = offset / block_records * type->block_elements;
    uint64_t end = (offset + size + block_records - 1) / block_records * type->block_elements;
    g_autofree char *elements = g_malloc(mfs_dtype_size(type->dtype, MIN(end - first, MFS_PIECE)));
    g_autofree char *records = g_malloc_n(MIN(end - first, MFS_BLOCK), record_size);
    for (uint64_t at = first; at < end; at += MFS_BLOCK) {
        size_t in_piece = (at - first) % MFS_PIECE;
        if (in_piece == 0 &&
            !mfs_number_read(type, &tensor->data, at, MIN(end - at, MFS_PIECE), elements, error))
            return false;
        size_t count = MIN(end - at, MFS_BLOCK);
        make(type, elements + mfs_dtype_size(type->dtype, in_piece), count, records);
        uint64_t from = MAX(at * record_size, offset);
        uint64_t to = MIN((at + count) * record_size, offset + size);
        memcpy((char *)buffer + (from - offset), records + (from - at * record_size), to - from);
    }
    return true;
}
