/* How the tensors of one model differ from those of another. */
#pragma once

#include "modelfs/model/compare.h"

typedef struct {
    const char *path;
    const MfsTensor *tensor;
} MfsNamedTensor;

/* A tensor that differs in several ways has the last kind that applies. */
typedef enum {
    MFS_CHANGE_NONE,
    MFS_CHANGE_VALUES,
    MFS_CHANGE_RETYPED,
    MFS_CHANGE_RESHAPED,
    MFS_CHANGE_RENAMED,
    MFS_CHANGE_ADDED,
    MFS_CHANGE_REMOVED,
    MFS_CHANGE_UNREADABLE,
    MFS_CHANGE_KINDS,
} MfsChangeKind;

typedef struct {
    MfsChangeKind kind;
    const char *path_a;   /* NULL if it was added */
    const char *path_b;   /* NULL if it was removed */
    MfsComparison values; /* has results only if the two could be compared */
} MfsChange;

/*
 * An MfsChange for every tensor of the MfsNamedTensors `a` and `b`, whose paths are unique, sorted
 * by path. A tensor that is only in `a` is renamed if one that is only in `b` has its type, shape
 * and bytes. Shows its progress, and fails only if that is cancelled.
 */
GArray *mfs_diff_tensors(const GArray *a, const GArray *b, const MfsTolerance *tolerance,
                         GError **error);

/* The path in `a`, or else in `b`. */
const char *mfs_change_path(const MfsChange *change);
