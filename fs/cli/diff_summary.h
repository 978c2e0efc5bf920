/* How far each folder has moved: `modelfs diff --summary`. */
#pragma once

#include "modelfs/values/diff.h"

#define MFS_DEPTH_ALL G_MAXUINT

typedef struct {
    char *path; /* "." for the top */
    size_t tensors;
    size_t changed; /* added and removed ones count; those that are only renamed do not */
    bool is_measured;
    MfsSquares squares; /* of the pairs that are measured */
} MfsFolderDelta;

/*
 * An array of MfsFolderDelta, the largest change first. A tensor counts in the folder that holds
 * it, or in that folder's ancestor `depth` components down. Warns of values that were not compared.
 */
GArray *mfs_diff_folders(const GArray *deltas, unsigned depth);
/* A header and a row for each. */
void mfs_diff_folders_print(const GArray *folders, bool with_bars);
