/* The running figures of some values. Tallies of the parts merge into that of the whole. */
#pragma once

#include "number.h"

#include "modelfs/values/stats.h"

/* Starts zeroed. */
typedef struct {
    long double min, max;
    long double origin;  /* near the values, so that a small spread keeps its digits */
    long double offset;  /* of the mean, from the origin */
    long double squares; /* of the deviations from the mean */
    uint64_t finite, zeros, nan, inf;
} MfsTally;

void mfs_tally_add(MfsTally *tally, const MfsDtypeInfo *type, const void *elements, size_t count);
void mfs_tally_merge(MfsTally *tally, const MfsTally *part);
void mfs_tally_finish(const MfsTally *tally, MfsStats *stats);

/* Counts elements into `bins`, which divide the range that `stats` gives. */
void mfs_tally_add_to_bins(uint64_t *bins, const MfsStats *stats, const MfsDtypeInfo *type,
                           const void *elements, size_t count);
