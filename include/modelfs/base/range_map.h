/* Says where some ranges of one file lie in another, which is called the base. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t offset;
    uint64_t size;
    uint64_t base_offset;
} MfsMappedRange;

/* Of MfsMappedRange, sorted by offset. None is empty, and no two overlap. */
typedef GArray MfsRangeMap;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsRangeMap, g_array_unref)

MfsRangeMap *mfs_range_map_new(void);
/* Replaces what the map said of that range. Changes near the map's end are the quickest. */
void mfs_range_map_add(MfsRangeMap *map, MfsMappedRange range);
/* Unmaps the bytes from `begin` up to `end`. */
void mfs_range_map_remove(MfsRangeMap *map, uint64_t begin, uint64_t end);

static inline const MfsMappedRange *mfs_range_map_at(const MfsRangeMap *map, guint index)
{
    return &g_array_index(map, MfsMappedRange, index);
}

/* Bytes that are all within one range of a map, or all between its ranges. */
typedef struct {
    uint64_t size;
    bool is_mapped;
    uint64_t base_offset; /* if mapped */
} MfsMapPiece;

/* The longest piece that starts at `begin` and does not pass `end`, which must be greater. */
MfsMapPiece mfs_range_map_piece(const MfsRangeMap *map, uint64_t begin, uint64_t end);
/* Follows the base after `size` bytes were inserted into it at `base_offset`. */
void mfs_range_map_follow_gap(MfsRangeMap *map, uint64_t base_offset, uint64_t size);
