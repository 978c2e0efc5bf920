/* Finds the object graphs in saved_model.pb without parsing the far larger dataflow graph. */
#pragma once

#include "modelfs/containers/protobuf/reader.h"

enum {
    MFS_FIELD_META_GRAPHS = 2,  /* of SavedModel */
    MFS_FIELD_OBJECT_GRAPH = 7, /* of MetaGraph */
    MFS_FIELD_NODES = 1,        /* of both kinds of object graph, and of KerasMetadata */
    MFS_FIELD_FUNCTIONS = 2,    /* of ObjectGraph */
};

typedef bool (*MfsTf2ObjectGraphVisitor)(void *context, MfsProtoReader *reader,
                                         const MfsProtoField *graph, GError **error);
/* Visits each meta graph's object graph, unless that is empty. */
bool mfs_saved_file_visit_object_graphs(MfsFile *file, MfsTf2ObjectGraphVisitor visit,
                                        void *context, GError **error);
/* The GBytes of each meta graph's object graph. Reads little else. None means TensorFlow 1. */
GPtrArray *mfs_saved_file_object_graphs(MfsFile *file, GError **error);
