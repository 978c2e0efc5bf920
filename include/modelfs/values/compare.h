/* Compares tensors element by element, in bounded memory on all cores. */
#pragma once

#include "modelfs/model/tensor.h"

/* As in numpy.isclose: a and b are equal if |a - b| <= absolute + relative * |b|. */
typedef struct {
    double absolute;
    double relative;
} MfsTolerance;

typedef struct {
    const MfsTensor *a;
    const MfsTensor *b;
    /* The results. What is not numbers is compared as bytes, and has only `differs`. */
    bool differs;
    bool has_figures;
    uint64_t elements;
    uint64_t differing;
    uint64_t non_finite; /* of those that differ, how many involve a NaN or an infinity */
    double max_absolute; /* over the finite pairs */
    double max_relative; /* to |b|, over the finite pairs in which b is not zero */
    GError *error;       /* why one of them could not be read; the caller frees it */
    bool error_is_in_b;
} MfsComparison;

/* Whether both are floating-point, so that a tolerance lets them be equal despite their types. */
bool mfs_compare_are_floats(MfsDtype a, MfsDtype b);
/* Whether their elements can be set side by side, whatever the shapes. */
bool mfs_compare_is_possible(const MfsTensor *a, const MfsTensor *b);

/*
 * Fills in the results of each MfsComparison, which must be possible. Any NaN equals any other.
 * With no tolerance, -0 differs from 0. Counts progress in bytes of `a`, and fails only if that is
 * cancelled.
 */
bool mfs_compare(const GPtrArray *pairs, const MfsTolerance *tolerance, GError **error);
