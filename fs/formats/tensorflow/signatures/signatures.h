/* What a TensorFlow model takes and gives. */
#pragma once

#include "modelfs/base/file.h"

/* For a saved_model.pb of any version: its signatures, and its traced calls or placeholders. */
bool mfs_tf_signatures_of_saved_model(MfsFile *file, GString *out, GError **error);
/* The same for a checkpoint's .meta file. */
bool mfs_tf_signatures_of_meta_graph(MfsFile *file, GString *out, GError **error);
