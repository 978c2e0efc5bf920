/* Spreads the reading of many tensors, or of one large one, over the cores. */
#pragma once

#include "number.h"

enum {
    MFS_PIECE = 1 << 15,              /* elements a read: they stay in the second-level cache */
    MFS_PIECE_BYTES = MFS_PIECE * 16, /* enough for the widest type */
    MFS_SLICE = 1 << 24,              /* elements a job; fixed, so that figures are too */
};

/* A run of one tensor's elements. */
typedef struct {
    size_t item; /* the tensor, or the pair */
    uint64_t first;
    uint64_t end;
    GError *error;
} MfsJob;

/* `job` is an element of the array. `buffer` has room for two pieces. */
typedef void (*MfsJobRunner)(void *context, void *job, void *buffer);

/* An array of structs of `size` bytes that each start with an MfsJob. */
GArray *mfs_jobs_new(size_t size);
/* Adds copies of `job` that between them cover `count` elements: one at least. */
void mfs_jobs_add_slices(GArray *jobs, MfsJob *job, uint64_t count);
/* Runs them all. Fails only if the progress was cancelled. */
bool mfs_jobs_run(GArray *jobs, MfsJobRunner run, void *context, GError **error);
