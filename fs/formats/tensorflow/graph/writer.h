/* The TensorFlow that wrote a graph. */
#pragma once

#include "modelfs/base/file.h"

/* "TensorFlow 2.15.0". `file` is a saved_model.pb, a .meta file or NULL. The caller frees it. */
char *mfs_tf_describe_writer(MfsFile *file, bool is_saved_model);
