/* Turns the end state that a batch describes into edits that the worker can make one by one. */
#pragma once

#include "internal.h"
#include "modelfs/containers/hdf5/batch.h"

typedef struct {
    GByteArray *edit; /* all but the offset of the values */
    MfsData values;
    const char *path; /* of a new dataset; where an old one was */
} MfsHdf5Write;

struct MfsHdf5Batch {
    MfsHdf5 *hdf5;
    GStringChunk *paths;
    GHashTable *moves;   /* MfsHdf5Node to path */
    GHashTable *removed; /* MfsHdf5Node */
    GPtrArray *groups;   /* the paths of those that must exist */
    GByteArray *attribute_removals;
    GByteArray *attribute_settings;
    GArray *writes;       /* MfsHdf5Write */
    uint64_t added_bytes; /* the values of new datasets */
};

typedef struct {
    GByteArray *edits;           /* the request that edits the links and the attributes */
    GPtrArray *removed_datasets; /* the MfsHdf5Nodes of the datasets that lose their link */
} MfsHdf5LinkSteps;

/* Clear the steps in any case. */
bool mfs_hdf5_link_steps_make(const MfsHdf5Batch *batch, MfsHdf5LinkSteps *steps, GError **error);
void mfs_hdf5_link_steps_clear(MfsHdf5LinkSteps *steps);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsHdf5LinkSteps, mfs_hdf5_link_steps_clear)
