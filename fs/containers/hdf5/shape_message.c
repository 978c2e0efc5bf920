#include "shape_message.h"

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
