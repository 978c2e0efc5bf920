/* A box within a tensor, stored in C order under a key of its own. */
#pragma once

#include "modelfs/containers/protobuf/unpack.h"

#include "modelfs/values/box.h"

#include <tensorflow.pb-c.h>

/* The start of each of a tensor's slice keys. */
void mfs_tf_slice_append_name(GString *key, const char *name, size_t size);
/* The rest of one. */
void mfs_tf_slice_append_extents(GString *key, const Tf__Slice *slice);

/* Fills `start` and `length` for each dimension. False unless the slice lies within `shape`. */
bool mfs_tf_slice_resolve(const Tf__Slice *slice, MfsShape shape, uint64_t *start,
                          uint64_t *length);
