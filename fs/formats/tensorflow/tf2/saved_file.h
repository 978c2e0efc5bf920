/* The object graphs within saved_model.pb, reached without parsing the far larger dataflow graph.
 */
#pragma once

#include "modelfs/base/file.h"

enum {
    MFS_FIELD_META_GRAPHS = 2,  /* of SavedModel */
    MFS_FIELD_OBJECT_GRAPH = 7, /* of MetaGraph */
    MFS_FIELD_NODES = 1,        /* of both kinds of object graph, and of KerasMetadata */
    MFS_FIELD_FUNCTIONS = 2,    /* of ObjectGraph */
};

/* The GBytes of each meta graph's object graph. Reads little else. None means TensorFlow 1. */
GPtrArray *mfs_saved_file_object_graphs(MfsFile *file, GError **error);
