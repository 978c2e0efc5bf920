/* Models whose variables are known by the objects that hold them: those of TensorFlow 2. */
#pragma once

#include "../bundle/bundle.h"

/* Both take over `bundle`, even if they fail. */

bool mfs_tf2_open_checkpoint(MfsModel *model, MfsBundle *bundle, const char *prefix,
                             GError **error);
/* `graphs` are the object graphs of saved_model.pb, or NULL for a saved_model.pbtxt. */
bool mfs_tf2_open_saved_model(MfsModel *model, MfsBundle *bundle, const GPtrArray *graphs,
                              GError **error);
