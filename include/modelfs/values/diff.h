/*
 * How the tensors of one model differ from those of another. Pair them by path, then pair those
 * that are left in the other ways, and last compare the pairs.
 */
#pragma once

#include "modelfs/values/compare.h"

typedef struct {
    const char *path;
    const MfsTensor *tensor;
} MfsNamedTensor;

/* A tensor that differs in several ways has the last kind that applies. */
typedef enum {
    MFS_DELTA_NONE,
    MFS_DELTA_VALUES,
    MFS_DELTA_RETYPED,
    MFS_DELTA_RESHAPED,
    MFS_DELTA_RENAMED,
    MFS_DELTA_ADDED,
    MFS_DELTA_REMOVED,
    MFS_DELTA_UNREADABLE,
    MFS_DELTA_KINDS,
} MfsDeltaKind;

typedef struct {
    MfsDeltaKind kind;    /* of a pair, final only once it is compared */
    const char *path_a;   /* NULL if it was added */
    const char *path_b;   /* NULL if it was removed */
    MfsComparison values; /* has results only if the two could be compared */
} MfsDelta;

/* An MfsDelta for each path of the MfsNamedTensors `a` and `b`, sorted. Neither repeats a path. */
GArray *mfs_diff_pair_by_path(const GArray *a, const GArray *b);
/*
 * Pairs a removed and an added tensor as renamed if they have the same type, shape and bytes. Shows
 * its progress, and fails only if that is cancelled.
 */
bool mfs_diff_pair_by_content(GArray *deltas, GError **error);
/*
 * Pairs a removed and an added tensor if they, and no other such tensor, have the same alias.
 * `aliases` leads from an MfsTensor to a string, and need not have them all.
 */
void mfs_diff_pair_by_alias(GArray *deltas, GHashTable *aliases);

typedef bool (*MfsDeltaTest)(const MfsDelta *delta, void *context);
/* Drops the deltas that fail `test`. */
void mfs_diff_keep(GArray *deltas, MfsDeltaTest test, void *context);

/* Gives each pair its figures and its kind. Shows its progress, and fails only if cancelled. */
bool mfs_diff_compare(GArray *deltas, const MfsTolerance *tolerance, MfsCompareWanted wanted,
                      GError **error);

/* The path in `a`, or else in `b`. */
static inline const char *mfs_delta_path(const MfsDelta *delta)
{
    return delta->path_a ? delta->path_a : delta->path_b;
}

static inline bool mfs_delta_is_unpaired(const MfsDelta *delta)
{
    return delta->kind == MFS_DELTA_REMOVED || delta->kind == MFS_DELTA_ADDED;
}

/* Whether the two are numbers of one shape, so that their `squares` tell how far one has moved. */
static inline bool mfs_delta_has_squares(const MfsDelta *delta)
{
    return delta->values.has_figures && delta->values.wanted != MFS_COMPARE_COUNTS &&
           delta->kind != MFS_DELTA_RESHAPED && delta->kind != MFS_DELTA_UNREADABLE;
}
