/* How the tensors of one model differ from those of another. */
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
    MfsDeltaKind kind;
    const char *path_a;   /* NULL if it was added */
    const char *path_b;   /* NULL if it was removed */
    MfsComparison values; /* has results only if the two could be compared */
} MfsDelta;

/*
 * An MfsDelta for every tensor of the MfsNamedTensors `a` and `b`, whose paths are unique, sorted
 * by path. A tensor that is only in `a` is renamed if one that is only in `b` has its type, shape
 * and bytes. Shows its progress, and fails only if that is cancelled.
 */
GArray *mfs_diff_tensors(const GArray *a, const GArray *b, const MfsTolerance *tolerance,
                         GError **error);

/* The path in `a`, or else in `b`. */
const char *mfs_delta_path(const MfsDelta *delta);
