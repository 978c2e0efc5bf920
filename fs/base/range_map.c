#include "modelfs/base/range_map.h"

MfsRangeMap *mfs_range_map_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(MfsMappedRange));
}

/* The index of the first range that ends after `offset`. */
static guint find(const MfsRangeMap *map, uint64_t offset)
{
    guint low = 0;
    for (guint high = map->len; low < high;) {
        guint middle = low + (high - low) / 2;
        const MfsMappedRange *range = mfs_range_map_at(map, middle);
        if (range->offset + range->size > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Cuts in two the range that spans `offset`. Gives the index of the first range from there on. */
static guint split_at(MfsRangeMap *map, uint64_t offset)
{
    guint index = find(map, offset);
    if (index == map->len || mfs_range_map_at(map, index)->offset >= offset)
        return index;
    MfsMappedRange *front = &g_array_index(map, MfsMappedRange, index);
    uint64_t front_size = offset - front->offset;
    MfsMappedRange back = {offset, front->size - front_size, front->base_offset + front_size};
    front->size = front_size;
    g_array_insert_val(map, index + 1, back);
    return index + 1;
}

void mfs_range_map_remove(MfsRangeMap *map, uint64_t begin, uint64_t end)
{
    if (begin >= end)
        return;
    guint first = split_at(map, begin);
    guint count = split_at(map, end) - first;
    if (count > 0)
        g_array_remove_range(map, first, count);
}

void mfs_range_map_add(MfsRangeMap *map, MfsMappedRange range)
{
    if (range.size == 0)
        return;
    mfs_range_map_remove(map, range.offset, range.offset + range.size);
    guint index = find(map, range.offset);
    g_array_insert_val(map, index, range);
}

MfsMapPiece mfs_range_map_piece(const MfsRangeMap *map, uint64_t begin, uint64_t end)
{
    guint index = find(map, begin);
    if (index == map->len)
        return (MfsMapPiece){end - begin};
    const MfsMappedRange *range = mfs_range_map_at(map, index);
    if (range->offset > begin)
        return (MfsMapPiece){MIN(end, range->offset) - begin};
    return (MfsMapPiece){MIN(end, range->offset + range->size) - begin, true,
                         range->base_offset + (begin - range->offset)};
}

void mfs_range_map_follow_gap(MfsRangeMap *map, uint64_t base_offset, uint64_t size)
{
    for (guint i = 0; i < map->len; i++) {
        MfsMappedRange range = *mfs_range_map_at(map, i);
        if (range.base_offset >= base_offset)
            g_array_index(map, MfsMappedRange, i).base_offset += size;
        else if (range.base_offset + range.size > base_offset)
            split_at(map, range.offset + (base_offset - range.base_offset));
    }
}
