/* Which TensorFlow model a file belongs to. */
#pragma once

#include "modelfs/formats/format.h"

#define MFS_INDEX_SUFFIX ".index"

typedef enum {
    MFS_ANCHOR_NONE,
    MFS_ANCHOR_SAVED_MODEL,
    MFS_ANCHOR_SAVED_MODEL_TEXT,
    MFS_ANCHOR_INDEX,
    MFS_ANCHOR_V1,
} MfsAnchorKind;

/* What `file` is, if it is the main file of a model. */
MfsAnchorKind mfs_tensorflow_anchor_kind(MfsFile *file);
/* MfsFormat.claim */
bool mfs_tensorflow_claim(MfsFolder *folder, MfsFile *file, GBytes *head, MfsClaim *claim,
                          GError **error);
