/*
 * Undoes HDF5's three common filters. Done here and not in the worker, that is faster than
 * libhdf5, runs in several threads, and takes bounded memory.
 */
#pragma once

#include "blob.h"
#include "protocol.h"

typedef struct {
    size_t count;
    MfsHdf5Filter filters[MFS_HDF5_MAX_OWN_FILTERS]; /* in the order in which they were applied */
    size_t width;                                    /* of an element */
    uint64_t chunk_size;
} MfsHdf5Pipeline;

/* Replaces a stored chunk by its elements. `skipped` has a bit for each filter that it lacks. */
bool mfs_hdf5_unfilter(const MfsHdf5Pipeline *pipeline, uint64_t skipped, MfsBlob *chunk,
                       GError **error);
