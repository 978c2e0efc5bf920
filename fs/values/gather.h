/* Moves a box of elements between strided storage and memory, with few reads. */
#pragma once

#include "modelfs/values/box.h"

/* The shape has at least one axis, and no axis is empty. Strides and offset are in bytes. */
typedef struct {
    MfsData stored;
    uint64_t offset;
    size_t width;
    MfsShape shape;
    const uint64_t *strides;
} MfsStridedArray;

/* Fills `order` with the array's axes, from the shortest stride to the longest. */
void mfs_sort_axes_by_stride(const MfsStridedArray *array, int *order);
/* Fills `elements` with the box, in C order. */
bool mfs_gather(const MfsStridedArray *array, const MfsBox *box, char *elements, GError **error);
/* The reverse. The array's `stored` must be a range of a writable file. */
bool mfs_scatter(const MfsStridedArray *array, const MfsBox *box, const char *elements,
                 GError **error);
