#include "modelfs/values/box.h"

uint64_t mfs_box_of_run(MfsShape shape, uint64_t first, uint64_t limit, MfsBox *box)
{
    box->rank = shape.rank;
    uint64_t elements = 1;
    bool whole_so_far = true;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        uint64_t length = shape.dims[axis];
        box->start[axis] = first % length;
        box->count[axis] = whole_so_far ? MIN(length - box->start[axis], limit / elements) : 1;
        whole_so_far = whole_so_far && box->count[axis] == length;
        elements *= box->count[axis];
        first /= length;
    }
    return elements;
}

void mfs_box_of_tile(MfsShape shape, const uint64_t *tile, uint64_t number, MfsBox *box)
{
    box->rank = shape.rank;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        uint64_t tiles = mfs_grid_tiles(shape.dims[axis], tile[axis]);
        box->start[axis] = number % tiles * tile[axis];
        box->count[axis] = MIN(tile[axis], shape.dims[axis] - box->start[axis]);
        number /= tiles;
    }
}

bool mfs_box_step(const MfsBox *box, int axes, uint64_t *at)
{
    for (int axis = axes - 1; axis >= 0; axis--) {
        if (++at[axis] < box->start[axis] + box->count[axis])
            return true;
        at[axis] = box->start[axis];
    }
    return false;
}

uint64_t mfs_grid_tiles(uint64_t length, uint64_t tile)
{
    return length / tile + (length % tile != 0);
}

uint64_t mfs_grid_element(int rank, const uint64_t *dims, const uint64_t *at)
{
    uint64_t element = 0;
    for (int axis = 0; axis < rank; axis++)
        element = element * dims[axis] + at[axis];
    return element;
}

void mfs_grid_strides(MfsShape shape, uint64_t unit, uint64_t *strides)
{
    for (int axis = shape.rank - 1; axis >= 0; unit *= shape.dims[axis--])
        strides[axis] = unit;
}

uint64_t mfs_grid_offset(int rank, const uint64_t *strides, const uint64_t *at)
{
    uint64_t offset = 0;
    for (int axis = 0; axis < rank; axis++)
        offset += at[axis] * strides[axis];
    return offset;
}

uint64_t mfs_slice_bytes_before(const MfsSlice *slice, uint64_t offset)
{
    if (!slice->start)
        return offset;
    uint64_t before = offset % slice->width;
    uint64_t index = offset / slice->width;
    uint64_t stride = slice->width; /* within the slice */
    for (int i = slice->shape.rank - 1; i >= 0; i--) {
        uint64_t at = i > 0 ? index % slice->shape.dims[i] : index;
        index /= slice->shape.dims[i];
        if (at < slice->start[i])
            before = 0;
        else if (at - slice->start[i] < slice->length[i])
            before += (at - slice->start[i]) * stride;
        else
            before = slice->length[i] * stride;
        stride *= slice->length[i];
    }
    return before;
}

uint64_t mfs_slice_locate(const MfsSlice *slice, uint64_t position, uint64_t *run)
{
    *run = UINT64_MAX;
    if (!slice->start)
        return position;
    uint64_t offset = position % slice->width;
    uint64_t index = position / slice->width;
    uint64_t stride = slice->width; /* within the tensor */
    for (int i = slice->shape.rank - 1; i >= 0; i--) {
        uint64_t length = slice->length[i];
        if (*run == UINT64_MAX && length < slice->shape.dims[i])
            *run = length * stride - position % (length * stride);
        offset += (slice->start[i] + index % length) * stride;
        index /= length;
        stride *= slice->shape.dims[i];
    }
    return offset;
}
