/*
 * Each block is read twice from the cache: for its mean, and for the deviations from that. Blocks
 * are then merged by Chan, Golub and LeVeque's rule, which subtracts no large sums.
 */
#include "tally.h"

#include "kernels.h"

#include <float.h>
#include <math.h>

/* Beyond these, a double cannot hold a block's squares, or every integer. */
#define LARGEST_SQUARABLE 1e140
#define SMALLEST_SQUARABLE 1e-140
#define LARGEST_EXACT_INTEGER 0x1p53

void mfs_tally_merge(MfsTally *tally, const MfsTally *part)
{
    tally->zeros += part->zeros;
    tally->nan += part->nan;
    tally->inf += part->inf;
    if (part->finite == 0)
        return;
    if (tally->finite == 0) {
        tally->min = part->min;
        tally->max = part->max;
        tally->origin = part->origin;
    }
    long double before = (long double)tally->finite;
    tally->finite += part->finite;
    long double share = (long double)part->finite / (long double)tally->finite;
    long double step = (part->origin - tally->origin) + (part->offset - tally->offset);
    tally->offset += step * share;
    tally->squares += part->squares + step * step * before * share;
    tally->min = MIN(tally->min, part->min);
    tally->max = MAX(tally->max, part->max);
}

static double magnitude(double real, double imaginary)
{
    if (isnan(real) || isnan(imaginary))
        return NAN;
    double length = hypot(real, imaginary);
    return isfinite(real) && isfinite(imaginary) ? MIN(length, DBL_MAX) : length;
}

/* `values` has room for twice `count`. */
static void widen_to_reals(const MfsDtypeInfo *type, const void *elements, size_t count,
                           double *values)
{
    mfs_number_widen(type, elements, count, values);
    for (size_t i = 0; type->kind == MFS_KIND_COMPLEX && i < count; i++)
        values[i] = magnitude(values[2 * i], values[2 * i + 1]);
}

/* Counts the others, and moves the finite values to the front. */
static void keep_finite(MfsTally *block, double *values)
{
    size_t count = block->finite;
    block->finite = 0;
    for (size_t i = 0; i < count; i++) {
        if (isfinite(values[i]))
            values[block->finite++] = values[i];
        else if (isnan(values[i]))
            block->nan++;
        else
            block->inf++;
    }
}

static void set_moments(MfsTally *block, long double origin, long double sum, long double squares)
{
    block->origin = origin;
    block->offset = sum / (long double)block->finite;
    block->squares = MAX(squares - sum * block->offset, 0);
}

static void measure_exactly(MfsTally *block, const MfsDtypeInfo *type, const void *elements,
                            const double *values)
{
    long double exact[MFS_BLOCK];
    long double total = 0;
    for (size_t i = 0; i < block->finite; i++) {
        exact[i] = mfs_number_is_wide(type) ? mfs_number_wide_at(type, elements, i) : values[i];
        block->min = i ? MIN(block->min, exact[i]) : exact[i];
        block->max = i ? MAX(block->max, exact[i]) : exact[i];
        total += exact[i];
    }
    long double origin = total / (long double)block->finite;
    long double sum = 0;
    long double squares = 0;
    for (size_t i = 0; i < block->finite; i++) {
        sum += exact[i] - origin;
        squares += (exact[i] - origin) * (exact[i] - origin);
    }
    set_moments(block, origin, sum, squares);
}

static bool fits_doubles(const MfsDtypeInfo *type, const MfsRange *range)
{
    double largest = MAX(-range->min, range->max);
    if (mfs_number_is_wide(type))
        return largest < LARGEST_EXACT_INTEGER;
    return largest == 0 || (largest > SMALLEST_SQUARABLE && largest < LARGEST_SQUARABLE);
}

static MfsTally tally_block(const MfsDtypeInfo *type, const void *elements, size_t count)
{
    const MfsKernels *kernels = mfs_kernels();
    _Alignas(64) double values[2 * MFS_BLOCK];
    MfsTally block = {.finite = count};
    widen_to_reals(type, elements, count, values);
    MfsRange range = kernels->range(values, count);
    if (!isfinite(range.sum)) {
        keep_finite(&block, values);
        if (block.finite == 0)
            return block;
        range = kernels->range(values, block.finite);
    }
    block.zeros = range.zeros;
    if (!fits_doubles(type, &range)) {
        measure_exactly(&block, type, elements, values);
        return block;
    }
    double origin = range.sum / (double)block.finite;
    MfsDeviations deviations = kernels->deviations(values, block.finite, origin);
    block.min = range.min;
    block.max = range.max;
    set_moments(&block, origin, deviations.sum, deviations.squares);
    return block;
}

void mfs_tally_add(MfsTally *tally, const MfsDtypeInfo *type, const void *elements, size_t count)
{
    for (size_t at = 0; at < count; at += MFS_BLOCK) {
        MfsTally block = tally_block(type, (const char *)elements + mfs_dtype_size(type->dtype, at),
                                     MIN(count - at, MFS_BLOCK));
        mfs_tally_merge(tally, &block);
    }
}

void mfs_tally_finish(const MfsTally *tally, MfsStats *stats)
{
    stats->has_figures = true;
    stats->zeros = tally->zeros;
    stats->nan = tally->nan;
    stats->inf = tally->inf;
    if (tally->finite == 0) {
        stats->min = stats->max = stats->mean = stats->std = NAN;
        return;
    }
    /* Adding 0 turns -0 into 0: which of the two a minimum finds depends on the order. */
    stats->min = tally->min + 0;
    stats->max = tally->max + 0;
    stats->mean = (double)(tally->origin + tally->offset);
    stats->std = (double)sqrtl(tally->squares / (long double)tally->finite);
}

void mfs_tally_add_to_bins(uint64_t *bins, const MfsStats *stats, const MfsDtypeInfo *type,
                           const void *elements, size_t count)
{
    /* Halved, so that the span of any two doubles is finite. */
    double start = (double)stats->min / 2;
    double span = (double)stats->max / 2 - start;
    _Alignas(64) double values[2 * MFS_BLOCK];
    for (size_t at = 0; at < count; at += MFS_BLOCK) {
        size_t size = MIN(count - at, MFS_BLOCK);
        widen_to_reals(type, (const char *)elements + mfs_dtype_size(type->dtype, at), size,
                       values);
        for (size_t i = 0; i < size; i++) {
            double place = span > 0 ? (values[i] / 2 - start) / span * MFS_HISTOGRAM_BINS : 0;
            if (isfinite(values[i]))
                bins[(int)CLAMP(place, 0, MFS_HISTOGRAM_BINS - 1)]++;
        }
    }
}
