/* What renames.c and splice.c share. */
#pragma once

#include "renames.h"

/* A TensorFlowOpLayer puts this before the `config.name` that it is given. */
#define MFS_KERAS_OP_PREFIX "tf_op_layer_"

/* The renames that undo these. `old_name` is that of the layer for which they stand. */
MfsKerasRenames *mfs_keras_renames_invert(const MfsKerasRenames *renames, const char *old_name);
