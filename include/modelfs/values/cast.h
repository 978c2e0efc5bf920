/* Presents a tensor of floats or quantised blocks in another floating-point type, as it is read. */
#pragma once

#include "modelfs/model/tensor.h"

typedef struct {
    const char *name; /* for messages */
    MfsTensor from;   /* mfs_dtype_is_real(), and of the size that its shape calls for */
    MfsDtype to;      /* one of mfs_cast_is_target() */
} MfsCast;

bool mfs_cast_is_target(MfsDtype dtype);
/*
 * Sets `data`, which borrows `cast`. Its values are rounded to the nearest, ties to even, and
 * reading it refuses a finite value that would overflow.
 */
bool mfs_cast_data(const MfsCast *cast, MfsData *data, GError **error);
