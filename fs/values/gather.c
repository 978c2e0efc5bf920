/*
 * A box is cut into tiles that fit the processor's cache. A tile is read into a staging buffer in
 * stored order, as runs that include short gaps, and its elements are rearranged from there.
 */
#include "gather.h"

#include <string.h>

enum {
    STAGE_SIZE = 256 << 10,
    LONGEST_GAP = 2048, /* reading this many unwanted bytes costs as much as a system call */
    CACHE_LINE = 64,    /* between staged runs, so that they do not compete for one cache set */
    SHORT_AXIS = 8,
};

typedef struct {
    const MfsStridedArray *array;
    uint64_t count[MFS_MAX_RANK];  /* of a whole tile */
    uint64_t staged[MFS_MAX_RANK]; /* the strides within the staging buffer */
    bool in_run[MFS_MAX_RANK];     /* whether one read spans the axis */
    uint64_t size;                 /* of the staging buffer */
    uint64_t tile_count;
} Tiling;

void mfs_sort_axes_by_stride(const MfsStridedArray *array, int *order)
{
    for (int axis = 0; axis < array->shape.rank; axis++) {
        int at = axis;
        for (; at > 0 && array->strides[order[at - 1]] > array->strides[axis]; at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
}

static Tiling choose_tiles(const MfsStridedArray *array, const MfsBox *box, bool single_run)
{
    Tiling tiling = {.array = array, .size = array->width, .tile_count = 1};
    int order[MFS_MAX_RANK];
    mfs_sort_axes_by_stride(array, order);
    bool in_run = true;
    for (int i = 0; i < array->shape.rank; i++) {
        int axis = order[i];
        uint64_t stride = array->strides[axis];
        in_run = in_run && (box->count[axis] == 1 || stride <= tiling.size + LONGEST_GAP);
        uint64_t staged = in_run ? stride : tiling.size + CACHE_LINE;
        uint64_t room = in_run || !single_run ? STAGE_SIZE - MIN(tiling.size, STAGE_SIZE) : 0;
        tiling.count[axis] = staged ? MIN(box->count[axis], room / staged + 1) : box->count[axis];
        tiling.staged[axis] = staged;
        tiling.in_run[axis] = in_run;
        tiling.size += (tiling.count[axis] - 1) * staged;
        tiling.tile_count *= mfs_grid_tiles(box->count[axis], tiling.count[axis]);
    }
    return tiling;
}

/* Gives the bytes of each of the tile's runs, and the box of the indexes at which they begin. */
static size_t find_runs(const Tiling *tiling, const MfsBox *tile, MfsBox *starts)
{
    size_t size = tiling->array->width;
    *starts = (MfsBox){.rank = tile->rank};
    for (int axis = 0; axis < tile->rank; axis++) {
        starts->count[axis] = tiling->in_run[axis] ? 1 : tile->count[axis];
        size += tiling->in_run[axis] ? (tile->count[axis] - 1) * tiling->staged[axis] : 0;
    }
    return size;
}

static bool read_runs(const Tiling *tiling, const MfsBox *tile, uint64_t offset, char *stage,
                      GError **error)
{
    const MfsStridedArray *array = tiling->array;
    MfsBox starts;
    size_t size = find_runs(tiling, tile, &starts);
    uint64_t at[MFS_MAX_RANK] = {0};
    do {
        if (!mfs_data_read(&array->stored, offset + mfs_grid_offset(tile->rank, array->strides, at),
                           stage + mfs_grid_offset(tile->rank, tiling->staged, at), size, error))
            return false;
    } while (mfs_box_step(&starts, tile->rank, at));
    return true;
}

static inline void copy_each(char *to, size_t to_stride, const char *from, size_t from_stride,
                             size_t count, size_t width)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, width);
}

/* With a constant width, the compiler makes one instruction of each memcpy(). */
static void copy_line(char *to, size_t to_stride, const char *from, size_t from_stride,
                      size_t count, size_t width)
{
    if (to_stride == width && from_stride == width)
        memcpy(to, from, count * width);
    else if (width == 1)
        copy_each(to, to_stride, from, from_stride, count, 1);
    else if (width == 2)
        copy_each(to, to_stride, from, from_stride, count, 2);
    else if (width == 4)
        copy_each(to, to_stride, from, from_stride, count, 4);
    else
        copy_each(to, to_stride, from, from_stride, count, width);
}

static void rearrange(const MfsBox *tile, size_t width, char *to, const uint64_t *to_strides,
                      const char *from, const uint64_t *from_strides)
{
    int line = tile->rank - 1;
    for (int axis = line - 1; axis >= 0 && tile->count[line] < SHORT_AXIS; axis--)
        line = tile->count[axis] > tile->count[line] ? axis : line;
    MfsBox lines = {.rank = tile->rank};
    memcpy(lines.count, tile->count, sizeof lines.count);
    lines.count[line] = 1;
    uint64_t at[MFS_MAX_RANK] = {0};
    do {
        copy_line(to + mfs_grid_offset(tile->rank, to_strides, at), to_strides[line],
                  from + mfs_grid_offset(tile->rank, from_strides, at), from_strides[line],
                  tile->count[line], width);
    } while (mfs_box_step(&lines, tile->rank, at));
}

/* Reads the box into `gathered`, or else writes it from `scattered`. */
static bool move(const MfsStridedArray *array, const MfsBox *box, char *gathered,
                 const char *scattered, GError **error)
{
    /* Two runs of one tile may overlap, and writing the second back would undo the first. */
    Tiling tiling = choose_tiles(array, box, scattered != NULL);
    MfsShape shape = {box->rank, box->count};
    uint64_t packed[MFS_MAX_RANK];
    mfs_grid_strides(shape, array->width, packed);
    uint64_t origin = array->offset + mfs_grid_offset(box->rank, array->strides, box->start);
    g_autofree char *stage = g_malloc(tiling.size);
    for (uint64_t number = 0; number < tiling.tile_count; number++) {
        MfsBox tile = {0};
        mfs_box_of_tile(shape, tiling.count, number, &tile);
        uint64_t offset = origin + mfs_grid_offset(box->rank, array->strides, tile.start);
        uint64_t in_memory = mfs_grid_offset(box->rank, packed, tile.start);
        if (!read_runs(&tiling, &tile, offset, stage, error))
            return false;
        if (gathered)
            rearrange(&tile, array->width, gathered + in_memory, packed, stage, tiling.staged);
        if (!scattered)
            continue;
        rearrange(&tile, array->width, stage, tiling.staged, scattered + in_memory, packed);
        MfsBox starts;
        if (!mfs_file_write(array->stored.file, array->stored.offset + offset, stage,
                            find_runs(&tiling, &tile, &starts), error))
            return false;
    }
    return true;
}

bool mfs_gather(const MfsStridedArray *array, const MfsBox *box, char *elements, GError **error)
{
    return move(array, box, elements, NULL, error);
}

bool mfs_scatter(const MfsStridedArray *array, const MfsBox *box, const char *elements,
                 GError **error)
{
    return move(array, box, NULL, elements, error);
}
