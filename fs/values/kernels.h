/*
 * The inner loops. kernels.c is compiled once for each instruction set, and every version adds in
 * the same order, so that all machines give the same figures.
 */
#pragma once

#include "number.h"

#include "modelfs/values/compare.h"

/* Elements a step: two arrays of so many doubles fit the first-level cache, and every dtype's
 * block size divides it. */
enum { MFS_BLOCK = 1024 };

typedef struct {
    double min, max;
    double sum; /* not finite if any value is not */
    uint64_t zeros;
} MfsRange;

typedef struct {
    double sum;
    double squares;
} MfsDeviations;

typedef struct {
    uint64_t differing;
    double max_absolute;
    double max_relative;
} MfsDistance;

/* Where there is a `count` of doubles, it is not 0. */
typedef struct {
    void (*widen)(MfsScalar scalar, const void *scalars, size_t count, double *values);
    MfsRange (*range)(const double *values, size_t count);
    MfsDeviations (*deviations)(const double *values, size_t count, double origin);
    /* False, and no use, unless every difference is finite. */
    bool (*distance)(const double *a, const double *b, size_t count, const MfsTolerance *tolerance,
                     MfsDistance *distance);
    MfsSquares (*squares)(const double *a, const double *b, size_t count);
    /* Whether any magnitude is `limit` or more. */
    bool (*reaches)(const float *values, size_t count, float limit);
} MfsKernels;

extern const MfsKernels mfs_kernels_baseline;
extern const MfsKernels mfs_kernels_avx2;

/* The best that this processor runs. */
static inline const MfsKernels *mfs_kernels(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return &mfs_kernels_avx2;
#endif
    return &mfs_kernels_baseline;
}
