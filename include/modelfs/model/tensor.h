/* A tensor's type and bytes: C order, little-endian, nothing added. */
#pragma once

#include "modelfs/base/arena.h"
#include "modelfs/model/data.h"
#include "modelfs/model/dtype.h"

#define MFS_RANK_NULL (-1) /* HDF5's null dataspace: no shape and no elements */

typedef struct {
    int rank;
    const uint64_t *dims;
} MfsShape;

typedef struct {
    MfsDtype dtype;
    MfsShape shape;
    MfsData data;
} MfsTensor;

/* Elements times `width`. Fails past the limit on rank, or past what a file can hold. */
bool mfs_shape_size(MfsShape shape, size_t width, uint64_t *size, GError **error);
/* The number of elements, or 0 if mfs_shape_size() would fail. */
uint64_t mfs_shape_count(MfsShape shape);
bool mfs_shape_equal(MfsShape a, MfsShape b);
/* The same shape, with dimensions that live as long as `arena`. */
MfsShape mfs_shape_copy(MfsShape shape, MfsArena *arena);
/* Appends "[3,4]", "[]" or "null". */
void mfs_shape_append(GString *out, MfsShape shape);

/* The bytes that a tensor of this type and shape takes; 0 where the type does not say. */
bool mfs_tensor_size(MfsDtype dtype, MfsShape shape, uint64_t *size, GError **error);
/* Appends one element of a string tensor as it reads: escaped, and ended by a newline. */
void mfs_tensor_append_string(GString *out, const char *element, size_t size);
/* The bytes of one number in an element: all of them, or half if it is complex. */
size_t mfs_tensor_swap_unit(MfsDtype dtype);
/* Changes the byte order: reverses each `unit` of `bytes`. A unit of 0 or 1 changes nothing. */
void mfs_tensor_swap_bytes(void *bytes, size_t size, size_t unit);
