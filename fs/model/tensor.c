#include "modelfs/model/tensor.h"

#include "modelfs/base/limits.h"

#include <inttypes.h>
#include <string.h>

bool mfs_shape_size(MfsShape shape, size_t width, uint64_t *size, GError **error)
{
    *size = 0;
    if (shape.rank > MFS_MAX_RANK)
        return mfs_fail(error, MFS_ERROR_LIMIT, "its rank is %d, and the limit is %d", shape.rank,
                        MFS_MAX_RANK);
    bool empty = shape.rank == MFS_RANK_NULL;
    for (int i = 0; i < shape.rank; i++)
        empty |= shape.dims[i] == 0;
    if (empty)
        return true;
    uint64_t product = width;
    for (int i = 0; i < shape.rank; i++)
        if (!g_uint64_checked_mul(&product, product, shape.dims[i]) || product > INT64_MAX)
            return mfs_damaged(error, "its shape has more elements than a file can hold");
    *size = product;
    return true;
}

uint64_t mfs_shape_count(MfsShape shape)
{
    uint64_t count;
    mfs_shape_size(shape, 1, &count, NULL);
    return count;
}

bool mfs_shape_equal(MfsShape a, MfsShape b)
{
    return a.rank == b.rank && (a.rank <= 0 || !memcmp(a.dims, b.dims, a.rank * sizeof *a.dims));
}

MfsShape mfs_shape_copy(MfsShape shape, MfsArena *arena)
{
    if (shape.rank <= 0)
        return (MfsShape){shape.rank, NULL};
    size_t size = shape.rank * sizeof *shape.dims;
    return (MfsShape){shape.rank, memcpy(mfs_arena_alloc(arena, size), shape.dims, size)};
}

void mfs_shape_append(GString *out, MfsShape shape)
{
    if (shape.rank == MFS_RANK_NULL) {
        g_string_append(out, "null");
        return;
    }
    g_string_append_c(out, '[');
    for (int i = 0; i < shape.rank; i++) {
        char number[24];
        g_snprintf(number, sizeof number, "%s%" PRIu64, i > 0 ? "," : "", shape.dims[i]);
        g_string_append(out, number);
    }
    g_string_append_c(out, ']');
}

bool mfs_tensor_size(MfsDtype dtype, MfsShape shape, uint64_t *size, GError **error)
{
    const MfsDtypeInfo *type = mfs_dtype_info(dtype);
    size_t most_per_element = type->block_bytes / type->block_elements + 1;
    if (!mfs_shape_size(shape, most_per_element, size, error))
        return false;
    *size = mfs_dtype_size(dtype, *size / most_per_element);
    return true;
}

void mfs_tensor_append_string(GString *out, const char *element, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (element[i] == '\\')
            g_string_append(out, "\\\\");
        else if (element[i] == '\n')
            g_string_append(out, "\\n");
        else if (element[i] == '\0')
            g_string_append(out, "\\0");
        else
            g_string_append_c(out, element[i]);
    }
    g_string_append_c(out, '\n');
}

size_t mfs_tensor_swap_unit(MfsDtype dtype)
{
    return mfs_dtype_width(dtype) / (mfs_dtype_info(dtype)->kind == MFS_KIND_COMPLEX ? 2 : 1);
}

void mfs_tensor_swap_bytes(void *bytes, size_t size, size_t unit)
{
    for (size_t start = 0; unit > 1 && start + unit <= size; start += unit) {
        uint8_t *low = (uint8_t *)bytes + start;
        for (uint8_t *high = low + unit - 1; low < high; low++, high--) {
            uint8_t byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}
