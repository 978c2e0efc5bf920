#include "slice.h"

void mfs_tf_slice_append_name(GString *key, const char *name, size_t size)
{
    g_string_append_c(key, 0);
    for (size_t i = 0; i < size; i++) {
        g_string_append_c(key, name[i]);
        if (name[i] == '\0' || name[i] == '\xff')
            g_string_append_c(key, (char)~name[i]);
    }
    g_string_append_len(key, "\0\1", 2);
}

/* Big-endian, with as many leading bits inverted as it has bytes, so that keys sort by value. */
static void append_ordered(GString *key, int64_t value)
{
    uint64_t magnitude = value < 0 ? ~(uint64_t)value : (uint64_t)value;
    int size = 1;
    while (size < 10 && magnitude >> (7 * size - 1))
        size++;
    uint8_t bytes[10] = {0};
    for (int i = 0; i < MIN(size, 8); i++)
        bytes[size - 1 - i] = (uint8_t)(magnitude >> 8 * i);
    for (int bit = 0; bit < size; bit++)
        bytes[bit / 8] |= 0x80 >> bit % 8;
    for (int i = 0; i < size; i++)
        g_string_append_c(key, (char)(value < 0 ? ~bytes[i] : bytes[i]));
}

void mfs_tf_slice_append_extents(GString *key, const Tf__Slice *slice)
{
    g_string_append_c(key, slice->n_extent > 0); /* the number of bytes in the rank */
    if (slice->n_extent > 0)
        g_string_append_c(key, (char)slice->n_extent);
    for (size_t i = 0; i < slice->n_extent; i++) {
        const Tf__Slice__Extent *extent = slice->extent[i];
        append_ordered(key, extent->start);
        append_ordered(key, extent->has_length ? extent->length : -1);
    }
}

bool mfs_tf_slice_resolve(const Tf__Slice *slice, MfsShape shape, uint64_t *start, uint64_t *length)
{
    if (slice->n_extent != (size_t)shape.rank)
        return false;
    for (int i = 0; i < shape.rank; i++) {
        const Tf__Slice__Extent *extent = slice->extent[i];
        start[i] = (uint64_t)extent->start;
        length[i] = extent->has_length ? (uint64_t)extent->length : shape.dims[i];
        if (start[i] > shape.dims[i] || length[i] > shape.dims[i] - start[i])
            return false;
    }
    return true;
}
