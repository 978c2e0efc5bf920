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
    GArray *writes; /* MfsHdf5Write */
};

typedef struct {
    GByteArray *edits; /* the request that edits the links and the attributes */
    GPtrArray *lost;   /* the MfsHdf5Nodes of the datasets that lose their link */
} MfsHdf5Plan;

/* Clear the plan in any case. */
bool mfs_hdf5_plan(const MfsHdf5Batch *batch, MfsHdf5Plan *plan, GError **error);
void mfs_hdf5_plan_clear(MfsHdf5Plan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsHdf5Plan, mfs_hdf5_plan_clear)
