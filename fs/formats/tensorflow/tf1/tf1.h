/* Models whose variables are known by name: those of TensorFlow 1. */
#pragma once

#include "../bundle/bundle.h"

/* Both take over `bundle`, even if they fail. */

/* The graph is `prefix`.meta, if there is such a file. */
bool mfs_tf1_open_checkpoint(MfsModel *model, MfsBundle *bundle, const char *prefix,
                             GError **error);
/*
 * The anchor is a saved_model.pb with no object graph, or a saved_model.pbtxt. `bundle` is NULL
 * if there are no variables. The caller lists the assets.
 */
bool mfs_tf1_open_saved_model(MfsModel *model, MfsBundle *bundle, GError **error);

/* The anchor is a checkpoint in the V1 format, or one of its shards, PREFIX-00000-of-00002. */
bool mfs_tf1_open_v1(MfsModel *model, GError **error);
