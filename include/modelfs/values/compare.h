/* Compares tensors element by element, in bounded memory on all cores. */
#pragma once

#include "modelfs/model/tensor.h"

/* As in numpy.isclose: a and b are equal if |a - b| <= absolute + relative * |b|. */
typedef struct {
    double absolute;
    double relative;
} MfsTolerance;

/*
 * The sums of a², b² and (b - a)². Elements that are the same NaN or infinity in both tensors are
 * left out; any other NaN or infinity makes `gap` NaN.
 */
typedef struct {
    long double a, b, gap;
} MfsSquares;

void mfs_squares_add(MfsSquares *total, MfsSquares part);
/* ‖b - a‖ / ‖a‖, which is 0 for equal values and infinite if only `a` is all zeros. */
double mfs_squares_relative(MfsSquares squares);
/* Of the angle between a and b. It is 1 for equal values, and 0 if only one is all zeros. */
double mfs_squares_cosine(MfsSquares squares);

/* `differs` is always found. */
typedef enum {
    MFS_COMPARE_COUNTS,  /* the counts and the maxima */
    MFS_COMPARE_SQUARES, /* `squares` in their place, which is quicker where values differ */
    MFS_COMPARE_ALL,
} MfsCompareWanted;

typedef struct {
    const MfsTensor *a;
    const MfsTensor *b;
    MfsCompareWanted wanted;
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
    MfsSquares squares;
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
/* The same for one pair, with no tolerance. Also fails if either tensor cannot be read. */
bool mfs_compare_pair(const MfsTensor *a, const MfsTensor *b, bool *differs, GError **error);
