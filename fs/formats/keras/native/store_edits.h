/* What a set of edits comes to in each of the model's HDF5 files. */
#pragma once

#include "native.h"

#include "modelfs/containers/hdf5/batch.h"
#include "modelfs/formats/format.h"

typedef struct {
    GPtrArray *batches; /* an MfsHdf5Batch for each store; NULL for a shard that is dropped */
    GHashTable *groups; /* of variables, from the old path to the new one, or to NULL */
    uint64_t removed_bytes;
} MfsKerasStoreEdits;

MfsKerasStoreEdits *mfs_keras_store_edits_new(const MfsModel *model, const MfsEdits *edits);
void mfs_keras_store_edits_free(MfsKerasStoreEdits *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsKerasStoreEdits, mfs_keras_store_edits_free)
