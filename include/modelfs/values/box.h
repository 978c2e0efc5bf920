/* Arithmetic on boxes within arrays in C order, and the one walk of an index over such a box. */
#pragma once

#include "modelfs/base/limits.h"
#include "modelfs/model/tensor.h"

typedef struct {
    int rank;
    uint64_t start[MFS_MAX_RANK];
    uint64_t count[MFS_MAX_RANK];
} MfsBox;

/*
 * The largest box that is a run of at most `limit` elements from element `first` on. Gives its
 * number of elements. Any run is covered by at most two such boxes an axis.
 */
uint64_t mfs_box_of_run(MfsShape shape, uint64_t first, uint64_t limit, MfsBox *box);
/* The part of `shape` that tile `number` covers, where the tiles are numbered in C order. */
void mfs_box_of_tile(MfsShape shape, const uint64_t *tile, uint64_t number, MfsBox *box);
/* Moves `at` to the next index on the box's first `axes` axes. False after the last. */
bool mfs_box_step(const MfsBox *box, int axes, uint64_t *at);

/* The number of tiles along an axis. */
uint64_t mfs_grid_tiles(uint64_t length, uint64_t tile);
/* The number of the element at `at`. */
uint64_t mfs_grid_element(int rank, const uint64_t *dims, const uint64_t *at);
/* Fills `strides` for C order, in which neighbours on the last axis lie `unit` apart. */
void mfs_grid_strides(MfsShape shape, uint64_t unit, uint64_t *strides);
/* The sum of each index times its stride. */
uint64_t mfs_grid_offset(int rank, const uint64_t *strides, const uint64_t *at);

/* A box of a tensor whose bytes are also kept by themselves, in C order. */
typedef struct {
    MfsShape shape; /* of the tensor */
    size_t width;
    const uint64_t *start; /* NULL for all of the tensor */
    const uint64_t *length;
} MfsSlice;

/*
 * How many of the slice's bytes lie before the tensor's byte `offset`. So what a range of the
 * tensor holds of a slice is one range of that slice.
 */
uint64_t mfs_slice_bytes_before(const MfsSlice *slice, uint64_t offset);
/* Where in the tensor the slice's byte `position` lies, and the `run` of bytes that follow it. */
uint64_t mfs_slice_locate(const MfsSlice *slice, uint64_t position, uint64_t *run);
