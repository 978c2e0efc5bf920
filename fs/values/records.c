#include "records.h"

#include "jobs.h"
#include "kernels.h"

#include <string.h>

bool mfs_records_read(const MfsTensor *tensor, MfsRecordMaker make, size_t record_size,
                      uint64_t offset, void *buffer, size_t size, GError **error)
{
    const MfsNumberType *type = mfs_number_type(tensor->dtype);
    uint64_t first = offset / record_size;
    uint64_t end = (offset + size + record_size - 1) / record_size;
    g_autofree char *elements = g_malloc_n(MIN(end - first, MFS_PIECE), type->width);
    g_autofree char *records = g_malloc_n(MIN(end - first, MFS_BLOCK), record_size);
    for (uint64_t at = first; at < end; at += MFS_BLOCK) {
        size_t in_piece = (at - first) % MFS_PIECE;
        if (in_piece == 0 &&
            !mfs_number_read(type, &tensor->data, at, MIN(end - at, MFS_PIECE), elements, error))
            return false;
        size_t count = MIN(end - at, MFS_BLOCK);
        make(type, elements + in_piece * type->width, count, records);
        uint64_t from = MAX(at * record_size, offset);
        uint64_t to = MIN((at + count) * record_size, offset + size);
        memcpy((char *)buffer + (from - offset), records + (from - at * record_size), to - from);
    }
    return true;
}
