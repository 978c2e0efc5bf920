/* A shape within a message between modelfs and its HDF5 worker. */
#pragma once

#include "modelfs/base/message.h"
#include "modelfs/values/box.h"

void mfs_message_add_shape(GByteArray *message, MfsShape shape);
/* The shape points into `dims`, which is MFS_MAX_RANK long. */
MfsShape mfs_message_shape(MfsCursor *message, uint64_t *dims);
