/* What a set of edits comes to in each of the model's HDF5 files. */
#pragma once

#include "native.h"

#include "modelfs/containers/hdf5/batch.h"
#include "modelfs/formats/format.h"

typedef struct {
    GPtrArray *batches; /* an MfsHdf5Batch for each store; NULL for a shard that is dropped */
    GHashTable *groups; /* of variables, from the old path to the new one, or to NULL */
    uint64_t removed_bytes;
} MfsKerasPlan;

/* Refuses to remove part of an optimizer. */
MfsKerasPlan *mfs_keras_plan_new(const MfsModel *model, const MfsEdits *edits, GError **error);
void mfs_keras_plan_free(MfsKerasPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsKerasPlan, mfs_keras_plan_free)
