/* Where a tensor's first NaN or infinity is. */
#pragma once

#include "modelfs/model/tensor.h"

/*
 * Gives the number of elements before it in C order: all of them, if there is none. The tensor
 * must be one that has figures (see stats.h).
 */
bool mfs_find_not_finite(const MfsTensor *tensor, uint64_t *position, GError **error);
