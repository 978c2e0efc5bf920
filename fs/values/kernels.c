#include "kernels.h"

#include <math.h>
#include <string.h>

#ifdef __AVX2__
enum { WIDTH = 4 };
#else
enum { WIDTH = 2 };
#endif

/* Each step takes LANES values, however many vectors that needs. */
enum { LANES = 8, VECTORS = LANES / WIDTH };

typedef double Vector __attribute__((vector_size(WIDTH * sizeof(double))));
typedef int64_t Mask __attribute__((vector_size(WIDTH * sizeof(double)))); /* -1 for true */

static inline Vector load(const double *values)
{
    Vector vector;
    memcpy(&vector, values, sizeof vector);
    return vector;
}

static inline Vector splat(double value)
{
    return value - (Vector){0};
}

static inline Vector choose(Mask mask, Vector yes, Vector no)
{
    return (Vector)((mask & (Mask)yes) | (~mask & (Mask)no));
}

static inline Vector smaller(Vector a, Vector b)
{
    return choose((Mask)(a < b), a, b);
}

static inline Vector larger(Vector a, Vector b)
{
    return choose((Mask)(a > b), a, b);
}

static inline Vector magnitude(Vector vector)
{
    return (Vector)((Mask)vector & INT64_MAX);
}

/* The LANES values from `at`: in place, or else in `spare`, filled up with `filler`. */
static inline const double *step_at(const double *values, size_t count, size_t at, double filler,
                                    double *spare)
{
    if (G_LIKELY(at + LANES <= count))
        return values + at;
    for (size_t i = 0; i < LANES; i++)
        spare[i] = at + i < count ? values[at + i] : filler;
    return spare;
}

#define WIDEN(Type)                                                                                \
    for (size_t i = 0; i < count; i++)                                                             \
        values[i] = (double)((const Type *)scalars)[i];                                            \
    break

static void widen(MfsScalar kind, const void *restrict scalars, size_t count,
                  double *restrict values)
{
    switch (kind) {
    case MFS_SCALAR_I8:
        WIDEN(int8_t);
    case MFS_SCALAR_I16:
        WIDEN(int16_t);
    case MFS_SCALAR_I32:
        WIDEN(int32_t);
    case MFS_SCALAR_I64:
        WIDEN(int64_t);
    case MFS_SCALAR_U8:
        WIDEN(uint8_t);
    case MFS_SCALAR_U16:
        WIDEN(uint16_t);
    case MFS_SCALAR_U32:
        WIDEN(uint32_t);
    case MFS_SCALAR_U64:
        WIDEN(uint64_t);
    case MFS_SCALAR_F32:
        WIDEN(float);
    case MFS_SCALAR_F64:
        WIDEN(double);
    case MFS_SCALAR_NONE:
        g_assert_not_reached();
    }
}

static MfsRange range(const double *values, size_t count)
{
    Vector low[VECTORS], high[VECTORS], sum[VECTORS];
    Mask zeros = {0};
    for (size_t v = 0; v < VECTORS; v++) {
        low[v] = high[v] = splat(values[0]);
        sum[v] = splat(0);
    }
    size_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        for (size_t v = 0; v < VECTORS; v++) {
            Vector next = load(values + at + v * WIDTH);
            low[v] = smaller(low[v], next);
            high[v] = larger(high[v], next);
            sum[v] += next;
            zeros -= (Mask)(next == splat(0));
        }
    }
    MfsRange result = {.min = values[0], .max = values[0]};
    for (size_t i = 0; i < LANES; i++) {
        result.min = MIN(result.min, low[i / WIDTH][i % WIDTH]);
        result.max = MAX(result.max, high[i / WIDTH][i % WIDTH]);
        result.sum += sum[i / WIDTH][i % WIDTH];
        result.zeros += i < WIDTH ? (uint64_t)zeros[i] : 0;
    }
    for (; at < count; at++) {
        result.min = MIN(result.min, values[at]);
        result.max = MAX(result.max, values[at]);
        result.sum += values[at];
        result.zeros += values[at] == 0;
    }
    return result;
}

static MfsDeviations deviations(const double *values, size_t count, double origin)
{
    Vector sum[VECTORS] = {0}, squares[VECTORS] = {0};
    double spare[LANES];
    for (size_t at = 0; at < count; at += LANES) {
        const double *step = step_at(values, count, at, origin, spare);
        for (size_t v = 0; v < VECTORS; v++) {
            Vector deviation = load(step + v * WIDTH) - origin;
            sum[v] += deviation;
            squares[v] += deviation * deviation;
        }
    }
    MfsDeviations result = {0};
    for (size_t i = 0; i < LANES; i++) {
        result.sum += sum[i / WIDTH][i % WIDTH];
        result.squares += squares[i / WIDTH][i % WIDTH];
    }
    return result;
}

static bool distance(const double *a, const double *b, size_t count, const MfsTolerance *tolerance,
                     MfsDistance *result)
{
    Vector absolute = {0}, relative = {0};
    Mask differing = {0}, not_finite = {0};
    double spare_a[LANES], spare_b[LANES];
    for (size_t at = 0; at < count; at += LANES) {
        const double *step_a = step_at(a, count, at, 0, spare_a);
        const double *step_b = step_at(b, count, at, 0, spare_b);
        for (size_t i = 0; i < LANES; i += WIDTH) {
            Vector x = load(step_a + i), y = load(step_b + i);
            Vector gap = magnitude(x - y), size = magnitude(y);
            differing -= tolerance ? (Mask)(gap > tolerance->absolute + tolerance->relative * size)
                                   : (Mask)((Mask)x != (Mask)y);
            not_finite |= ~(Mask)(gap < splat(INFINITY));
            absolute = larger(absolute, gap);
            relative = larger(relative, (Vector)((Mask)(gap / size) & (Mask)(size > splat(0))));
        }
    }
    *result = (MfsDistance){0};
    for (size_t i = 0; i < WIDTH; i++) {
        if (not_finite[i])
            return false;
        result->differing += (uint64_t)differing[i];
        result->max_absolute = MAX(result->max_absolute, absolute[i]);
        result->max_relative = MAX(result->max_relative, relative[i]);
    }
    return true;
}

static MfsSquares squares(const double *a, const double *b, size_t count)
{
    Vector of_a[VECTORS] = {0}, of_b[VECTORS] = {0}, of_gap[VECTORS] = {0};
    double spare_a[LANES], spare_b[LANES];
    for (size_t at = 0; at < count; at += LANES) {
        const double *step_a = step_at(a, count, at, 0, spare_a);
        const double *step_b = step_at(b, count, at, 0, spare_b);
        for (size_t v = 0; v < VECTORS; v++) {
            Vector x = load(step_a + v * WIDTH), y = load(step_b + v * WIDTH);
            of_a[v] += x * x;
            of_b[v] += y * y;
            of_gap[v] += (y - x) * (y - x);
        }
    }
    double sum_a = 0, sum_b = 0, sum_gap = 0;
    for (size_t i = 0; i < LANES; i++) {
        sum_a += of_a[i / WIDTH][i % WIDTH];
        sum_b += of_b[i / WIDTH][i % WIDTH];
        sum_gap += of_gap[i / WIDTH][i % WIDTH];
    }
    return (MfsSquares){sum_a, sum_b, sum_gap};
}

static bool reaches(const float *values, size_t count, float limit)
{
    int found = 0;
    for (size_t i = 0; i < count; i++)
        found |= fabsf(values[i]) >= limit;
    return found;
}

const MfsKernels KERNELS_NAME = {widen, range, deviations, distance, squares, reaches};
