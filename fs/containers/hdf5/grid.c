#include "grid.h"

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

void mfs_message_add_shape(GByteArray *message, MfsShape shape)
{
    mfs_message_add_number(message, (uint64_t)shape.rank - MFS_RANK_NULL);
    for (int axis = 0; axis < shape.rank; axis++)
        mfs_message_add_number(message, shape.dims[axis]);
}

MfsShape mfs_message_shape(MfsCursor *message, uint64_t *dims)
{
    int rank = (int)mfs_message_choice(message, MFS_MAX_RANK + 1 - MFS_RANK_NULL) + MFS_RANK_NULL;
    for (int axis = 0; axis < rank; axis++)
        dims[axis] = mfs_cursor_varint(message);
    return (MfsShape){rank, dims};
}
