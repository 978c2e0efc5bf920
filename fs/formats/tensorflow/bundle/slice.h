/* A box within a tensor, stored in C order under a key of its own. */
#pragma once

#include "modelfs/containers/protobuf/unpack.h"

#include "modelfs/model/tensor.h"

#include <tensorflow.pb-c.h>

/* The start of each of a tensor's slice keys. */
void mfs_slice_append_name(GString *key, const char *name, size_t size);
/* The rest of one. */
void mfs_slice_append_extents(GString *key, const Tf__Slice *slice);

/* Fills `start` and `length` for each dimension. False unless the slice lies within `shape`. */
bool mfs_slice_resolve(const Tf__Slice *slice, MfsShape shape, uint64_t *start, uint64_t *length);

typedef struct {
    MfsShape shape; /* of the tensor */
    size_t width;
    const uint64_t *start; /* NULL for all of it */
    const uint64_t *length;
} MfsSlice;

/*
 * How many of the slice's bytes lie before the tensor's byte `offset`. So what a range of the
 * tensor holds of a slice is one range of that slice.
 */
uint64_t mfs_slice_bytes_before(const MfsSlice *slice, uint64_t offset);
/* Where in the tensor the slice's byte `position` lies, and how many lie side by side from there.
 */
uint64_t mfs_slice_locate(const MfsSlice *slice, uint64_t position, uint64_t *run);
