/* The types of 16 bits or fewer that C lacks. Every value of theirs is a float. */
#pragma once

#include "modelfs/model/dtype.h"

#include <stdint.h>

/* The value of each code. Not for bfloat16, which is just the top of a float. */
const float *mfs_narrow_table(MfsDtype dtype);

void mfs_narrow_decode(MfsDtype dtype, const void *codes, size_t count, float *values);
/*
 * Rounds to the nearest, ties to even, and overflows as ml_dtypes does. Gives how many it did,
 * which is fewer than `count` if the type has nothing to stand for the next value.
 */
size_t mfs_narrow_encode(MfsDtype dtype, const float *values, size_t count, void *codes);
