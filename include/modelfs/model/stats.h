/* Figures that describe a tensor's values, found in bounded memory on all cores. */
#pragma once

#include "modelfs/model/tensor.h"

#define MFS_HISTOGRAM_BINS 16

typedef enum {
    MFS_STATS_FIGURES = 1 << 0,
    MFS_STATS_HASH = 1 << 1,
    MFS_STATS_HISTOGRAM = 1 << 2, /* needs the figures, and reads the values a second time */
} MfsStatsWanted;

/* Complex values count by their magnitude. */
typedef struct {
    long double min, max; /* like mean and std, over the finite values; NaN if there are none */
    double mean, std;
    uint64_t zeros, nan, inf;
    uint64_t xxh3;                          /* of the tensor's bytes */
    uint64_t histogram[MFS_HISTOGRAM_BINS]; /* equal steps from min to max */
    bool has_figures;                       /* false for what is not numbers */
    GError *error;                          /* why the tensor could not be read */
} MfsStats;

/*
 * An MfsStats for each MfsTensor of `tensors`. Counts progress, and fails only if that is
 * cancelled. The figures do not depend on the machine's cores or instructions.
 */
GArray *mfs_stats_gather(const GPtrArray *tensors, MfsStatsWanted wanted, GError **error);
/* The progress that one reading of them counts. */
uint64_t mfs_stats_bytes_to_read(const GPtrArray *tensors);

/* Appends a value of a `dtype` tensor, such as its min, with enough digits to round-trip. */
void mfs_stats_append_value(GString *out, MfsDtype dtype, long double value);
