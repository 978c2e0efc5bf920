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
    bool has_figures;                       /* false if it is not numbers, or unreadable */
    GError *error;                          /* why the tensor could not be read */
} MfsStats;

/*
 * An MfsStats for each MfsTensor of `tensors`. Counts progress, and fails only if that is
 * cancelled. The figures do not depend on the machine's cores or instructions.
 */
GArray *mfs_stats_gather(const GPtrArray *tensors, MfsStatsWanted wanted, GError **error);
/* The same as a task of its own, whose progress is shown under the name `task`. */
GArray *mfs_stats_gather_with_progress(const GPtrArray *tensors, MfsStatsWanted wanted,
                                       const char *task, GError **error);

typedef enum {
    MFS_FIGURE_MIN,
    MFS_FIGURE_MAX,
    MFS_FIGURE_MEAN,
    MFS_FIGURE_STD,
    MFS_FIGURE_ZEROS, /* this and the rest are counts */
    MFS_FIGURE_NAN,
    MFS_FIGURE_INF,
    MFS_FIGURES,
} MfsFigure;

const char *mfs_figure_name(MfsFigure figure);
long double mfs_stats_figure(const MfsStats *stats, MfsFigure figure);
/* Appends a figure of a `dtype` tensor with enough digits to round-trip, or "-" if it has none. */
void mfs_stats_append_figure(GString *out, const MfsStats *stats, MfsDtype dtype, MfsFigure figure);
