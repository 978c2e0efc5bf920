/* Arithmetic on arrays in C order, for modelfs and its worker alike. */
#pragma once

#include "modelfs/base/limits.h"
#include "modelfs/base/message.h"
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
/* Moves `at` to the next place on the box's first `axes` axes. False after the last. */
bool mfs_box_step(const MfsBox *box, int axes, uint64_t *at);

/* The number of tiles along an axis. */
uint64_t mfs_grid_tiles(uint64_t length, uint64_t tile);
/* The number of the element at `at`. */
uint64_t mfs_grid_element(int rank, const uint64_t *dims, const uint64_t *at);

void mfs_message_add_shape(GByteArray *message, MfsShape shape);
/* The shape points into `dims`, which is MFS_MAX_RANK long. */
MfsShape mfs_message_shape(MfsCursor *message, uint64_t *dims);
