#include "modelfs/values/not_finite.h"

#include "kernels.h"
#include "number.h"

#include <math.h>

enum { ELEMENTS_AT_ONCE = 256 * MFS_BLOCK };

/* The place of the first such element among at most MFS_BLOCK, or else `count`. */
static size_t find_in_block(const MfsDtypeInfo *type, const void *elements, size_t count)
{
    _Alignas(64) double values[2 * MFS_BLOCK];
    size_t parts = type->kind == MFS_KIND_COMPLEX ? 2 : 1;
    mfs_number_widen(type, elements, count, values);
    size_t i = 0;
    while (i < parts * count && isfinite(values[i]))
        i++;
    return i / parts;
}

bool mfs_find_not_finite(const MfsTensor *tensor, uint64_t *position, GError **error)
{
    const MfsDtypeInfo *type = mfs_number_type(tensor);
    uint64_t total = mfs_shape_count(tensor->shape);
    g_autofree char *elements = g_malloc(mfs_dtype_size(tensor->dtype, ELEMENTS_AT_ONCE));
    for (*position = 0; *position < total;) {
        size_t offset = *position % ELEMENTS_AT_ONCE;
        uint64_t left = total - *position;
        if (offset == 0 && !mfs_number_read(type, &tensor->data, *position,
                                            MIN(left, ELEMENTS_AT_ONCE), elements, error))
            return false;
        size_t count = MIN(left, MFS_BLOCK);
        size_t found = find_in_block(type, elements + mfs_dtype_size(tensor->dtype, offset), count);
        *position += found;
        if (found < count)
            break;
    }
    return true;
}
