/* Turns Fortran order into C order, from one file to another, in bounded memory. */
#pragma once

#include "modelfs/model/tensor.h"

/* Writes to the start of `out`. The shape has a dimension at least, and none that is 0. */
bool mfs_transpose(const MfsData *from, MfsShape shape, size_t width, MfsFile *out, GError **error);
