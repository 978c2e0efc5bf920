/*
 * The array is cut into tiles that are long in the first axes, which are contiguous in the source,
 * and in the last, which are contiguous in the result. So both files move in runs.
 */
#include "transpose.h"

#include "modelfs/base/limits.h"

#include <string.h>

enum { RUN = 512 }; /* elements; a tile has at most the square of it */

typedef struct {
    uint64_t size;
    uint64_t step;   /* of the tiles */
    uint64_t start;  /* of the present tile */
    uint64_t extent; /* of the present tile */
} Axis;

/* The axes from the fastest to the slowest. */
typedef struct {
    int rank;
    Axis *axes[MFS_MAX_RANK];
} Order;

static void lengthen_steps(const Order *order)
{
    uint64_t run = 1;
    for (int i = 0; i < order->rank; i++) {
        Axis *axis = order->axes[i];
        uint64_t step = CLAMP(axis->size, 1, RUN / run);
        axis->extent = axis->step = MAX(axis->step, step);
        run *= step;
    }
}

static bool next_tile(const Order *order)
{
    for (int i = 0; i < order->rank; i++) {
        Axis *axis = order->axes[i];
        axis->start = axis->size - axis->start > axis->step ? axis->start + axis->step : 0;
        axis->extent = MIN(axis->step, axis->size - axis->start);
        if (axis->start > 0)
            return true;
    }
    return false;
}

static size_t tile_size(const Order *order)
{
    size_t size = 1;
    for (int i = 0; i < order->rank; i++)
        size *= order->axes[i]->extent;
    return size;
}

/* How many of the tile's elements lie together in a file with this order. */
static size_t run_size(const Order *order)
{
    size_t size = 1;
    for (int i = 0; i < order->rank; i++) {
        size *= order->axes[i]->extent;
        if (order->axes[i]->extent < order->axes[i]->size)
            break;
    }
    return size;
}

/* Where the tile's element number `index` is in a file with this order. */
static uint64_t place_in_file(const Order *order, size_t index)
{
    uint64_t place = 0;
    uint64_t stride = 1;
    for (int i = 0; i < order->rank; i++) {
        const Axis *axis = order->axes[i];
        place += (axis->start + index % axis->extent) * stride;
        index /= axis->extent;
        stride *= axis->size;
    }
    return place;
}

/* Where the tile's element number `index` is once the axes are reversed. */
static size_t place_reversed(const Order *order, size_t index)
{
    size_t place = 0;
    for (int i = 0; i < order->rank; i++) {
        place = place * order->axes[i]->extent + index % order->axes[i]->extent;
        index /= order->axes[i]->extent;
    }
    return place;
}

static bool read_tile(const MfsData *from, const Order *order, size_t width, char *tile,
                      GError **error)
{
    size_t size = tile_size(order);
    size_t run = run_size(order);
    for (size_t at = 0; at < size; at += run) {
        if (!mfs_data_read(from, place_in_file(order, at) * width, tile + at * width, run * width,
                           error))
            return false;
    }
    return true;
}

static bool write_tile(MfsFile *out, const Order *order, size_t width, const char *tile,
                       GError **error)
{
    size_t size = tile_size(order);
    size_t run = run_size(order);
    g_autofree char *elements = g_malloc_n(run, width);
    for (size_t at = 0; at < size; at += run) {
        for (size_t i = 0; i < run; i++)
            memcpy(elements + i * width, tile + place_reversed(order, at + i) * width, width);
        if (!mfs_file_write(out, place_in_file(order, at) * width, elements, run * width, error))
            return false;
    }
    return true;
}

bool mfs_transpose(const MfsData *from, MfsShape shape, size_t width, MfsFile *out, GError **error)
{
    Axis axes[MFS_MAX_RANK];
    Order source = {shape.rank};
    Order result = {shape.rank};
    for (int i = 0; i < shape.rank; i++) {
        axes[i] = (Axis){.size = shape.dims[i]};
        source.axes[i] = result.axes[shape.rank - 1 - i] = &axes[i];
    }
    lengthen_steps(&source);
    lengthen_steps(&result);
    g_autofree char *tile = g_malloc_n(tile_size(&source), width);
    do {
        if (!read_tile(from, &source, width, tile, error) ||
            !write_tile(out, &result, width, tile, error))
            return false;
    } while (next_tile(&result));
    return true;
}
