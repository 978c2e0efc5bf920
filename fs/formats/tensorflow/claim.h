/* Which TensorFlow model a file belongs to. */
#pragma once

#include "modelfs/formats/format.h"

#define MFS_INDEX_SUFFIX ".index"
#define MFS_CHUNKED_SUFFIX ".cpb" /* of a SavedModel's graph that is split to pass 2 GiB */

typedef enum {
    MFS_TF_ANCHOR_NONE,
    MFS_TF_ANCHOR_SAVED_MODEL,
    MFS_TF_ANCHOR_SAVED_MODEL_TEXT,
    MFS_TF_ANCHOR_INDEX,
    MFS_TF_ANCHOR_V1,
} MfsTfAnchorKind;

/* What `file` is, if it is the main file of a model. */
MfsTfAnchorKind mfs_tensorflow_anchor_kind(MfsFile *file);
/*
 * If the checkpoint `anchor` is the variables/ of a SavedModel: the name of the graph's file in the
 * folder above, which the caller frees. Otherwise NULL.
 */
char *mfs_tensorflow_graph_above(MfsFolder *folder, const char *anchor);
/* MfsFormat.claim */
bool mfs_tensorflow_claim(MfsFolder *folder, MfsFile *file, GBytes *head, MfsClaim *claim,
                          GError **error);
