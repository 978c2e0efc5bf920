/* Equal bytes are skipped at the speed of memcmp; only blocks that differ are counted through. */
#include "modelfs/values/compare.h"

#include "jobs.h"
#include "kernels.h"

#include "modelfs/base/progress.h"

#include <math.h>
#include <string.h>

typedef struct {
    MfsJob job;
    const MfsDtypeInfo *type_a, *type_b;
    MfsDistance distance;
    MfsSquares squares;
    MfsCompareWanted wanted;
    uint64_t non_finite;
    bool error_is_in_b;
} CompareJob;

typedef struct {
    const GPtrArray *pairs;
    const MfsTolerance *tolerance;
} Batch;

typedef struct {
    long double real, imaginary;
} Value;

/* The elements of one step, as doubles and as stored. */
typedef struct {
    _Alignas(64) double values[2 * MFS_BLOCK];
    const MfsDtypeInfo *type;
    const void *elements;
} Block;

bool mfs_compare_are_floats(MfsDtype a, MfsDtype b)
{
    if (!mfs_number_is_decoded(a) || !mfs_number_is_decoded(b))
        return false;
    return (mfs_dtype_is_real(a) && mfs_dtype_is_real(b)) ||
           (mfs_dtype_info(a)->kind == MFS_KIND_COMPLEX &&
            mfs_dtype_info(b)->kind == MFS_KIND_COMPLEX);
}

bool mfs_compare_is_possible(const MfsTensor *a, const MfsTensor *b)
{
    const MfsDtypeInfo *type_a = mfs_number_type(a);
    const MfsDtypeInfo *type_b = mfs_number_type(b);
    if (!type_a || !type_b)
        return a->dtype == b->dtype;
    return (type_a->kind == MFS_KIND_COMPLEX) == (type_b->kind == MFS_KIND_COMPLEX) &&
           mfs_shape_count(a->shape) == mfs_shape_count(b->shape);
}

static void add_distance(MfsDistance *total, MfsDistance part)
{
    total->differing += part.differing;
    total->max_absolute = MAX(total->max_absolute, part.max_absolute);
    total->max_relative = MAX(total->max_relative, part.max_relative);
}

static Value value_in(const Block *block, size_t index)
{
    if (block->type->kind == MFS_KIND_COMPLEX)
        return (Value){block->values[2 * index], block->values[2 * index + 1]};
    return (Value){mfs_number_is_wide(block->type)
                       ? mfs_number_wide_at(block->type, block->elements, index)
                       : block->values[index]};
}

static bool is_nan(Value value)
{
    return isnan(value.real) || isnan(value.imaginary);
}

static bool is_finite(Value value)
{
    return isfinite(value.real) && isfinite(value.imaginary);
}

static bool is_identical(long double a, long double b)
{
    return a == b && !signbit(a) == !signbit(b);
}

static long double magnitude(long double real, long double imaginary)
{
    return imaginary == 0 ? fabsl(real) : hypotl(real, imaginary);
}

static bool is_same_non_finite(Value a, Value b)
{
    return (is_nan(a) && is_nan(b)) || (a.real == b.real && a.imaginary == b.imaginary);
}

/* The rule in full, for what the kernel cannot do: NaN, infinities, complex and wide types. */
static void compare_values(CompareJob *slice, Value a, Value b, const MfsTolerance *tolerance)
{
    if (!is_finite(a) || !is_finite(b)) {
        bool differs = !is_same_non_finite(a, b);
        slice->distance.differing += differs;
        slice->non_finite += differs;
        return;
    }
    long double gap = magnitude(a.real - b.real, a.imaginary - b.imaginary);
    long double size = magnitude(b.real, b.imaginary);
    bool differs = tolerance
                       ? gap > tolerance->absolute + tolerance->relative * size
                       : !is_identical(a.real, b.real) || !is_identical(a.imaginary, b.imaginary);
    add_distance(&slice->distance,
                 (MfsDistance){differs, (double)gap, size > 0 ? (double)(gap / size) : 0});
}

static bool fits_kernel(const MfsDtypeInfo *type)
{
    return type->kind != MFS_KIND_COMPLEX && !mfs_number_is_wide(type);
}

static void count_differences(CompareJob *slice, const Block *a, const Block *b, size_t count,
                              const MfsTolerance *tolerance)
{
    MfsDistance distance;
    if (fits_kernel(a->type) && fits_kernel(b->type) &&
        mfs_kernels()->distance(a->values, b->values, count, tolerance, &distance)) {
        add_distance(&slice->distance, distance);
        return;
    }
    for (size_t i = 0; i < count; i++)
        compare_values(slice, value_in(a, i), value_in(b, i), tolerance);
}

static long double square(long double real, long double imaginary)
{
    return real * real + imaginary * imaginary;
}

static MfsSquares squares_of(Value a, Value b)
{
    if (!is_finite(a) || !is_finite(b))
        return (MfsSquares){.gap = is_same_non_finite(a, b) ? 0 : NAN};
    return (MfsSquares){square(a.real, a.imaginary), square(b.real, b.imaginary),
                        square(b.real - a.real, b.imaginary - a.imaginary)};
}

/* The square of a float64 can overflow or underflow a double. That of a narrower type cannot. */
static bool is_trustworthy(MfsSquares sums, const Block *a, const Block *b)
{
    bool has_doubles = a->type->scalar == MFS_SCALAR_F64 || b->type->scalar == MFS_SCALAR_F64;
    return isfinite(sums.a + sums.b + sums.gap) && !(has_doubles && MIN(sums.a, sums.b) < 1e-200);
}

static void add_squares(CompareJob *slice, const Block *a, const Block *b, size_t count)
{
    if (fits_kernel(a->type) && fits_kernel(b->type)) {
        MfsSquares sums = mfs_kernels()->squares(a->values, b->values, count);
        if (is_trustworthy(sums, a, b)) {
            mfs_squares_add(&slice->squares, sums);
            return;
        }
    }
    for (size_t i = 0; i < count; i++)
        mfs_squares_add(&slice->squares, squares_of(value_in(a, i), value_in(b, i)));
}

static void widen_block(Block *block, const MfsDtypeInfo *type, const void *elements, size_t count)
{
    block->type = type;
    block->elements = elements;
    mfs_number_widen(type, elements, count, block->values);
}

static void compare_block(CompareJob *slice, const void *a, const void *b, size_t count,
                          const MfsTolerance *tolerance)
{
    bool is_equal = slice->type_a == slice->type_b &&
                    memcmp(a, b, mfs_dtype_size(slice->type_a->dtype, count)) == 0;
    if (is_equal && slice->wanted == MFS_COMPARE_COUNTS)
        return;
    Block block_a, block_b;
    widen_block(&block_a, slice->type_a, a, count);
    if (!is_equal)
        widen_block(&block_b, slice->type_b, b, count);
    if (slice->wanted != MFS_COMPARE_COUNTS)
        add_squares(slice, &block_a, is_equal ? &block_a : &block_b, count);
    if (!is_equal && (slice->wanted != MFS_COMPARE_SQUARES || slice->distance.differing == 0))
        count_differences(slice, &block_a, &block_b, count, tolerance);
}

static void run_job(void *context, void *pointer, void *buffer)
{
    const Batch *batch = context;
    CompareJob *slice = pointer;
    MfsJob *job = &slice->job;
    const MfsComparison *pair = batch->pairs->pdata[job->item];
    char *a = buffer;
    char *b = a + MFS_PIECE_BYTES;
    for (uint64_t at = job->first; at < job->end; at += MFS_PIECE) {
        size_t count = MIN(job->end - at, MFS_PIECE);
        if (!mfs_progress_advance(mfs_dtype_size(slice->type_a->dtype, count), &job->error) ||
            !mfs_number_read(slice->type_a, &pair->a->data, at, count, a, &job->error))
            return;
        if (!mfs_number_read(slice->type_b, &pair->b->data, at, count, b, &job->error)) {
            slice->error_is_in_b = true;
            return;
        }
        for (size_t i = 0; i < count; i += MFS_BLOCK)
            compare_block(slice, a + mfs_dtype_size(slice->type_a->dtype, i),
                          b + mfs_dtype_size(slice->type_b->dtype, i), MIN(count - i, MFS_BLOCK),
                          pair->has_figures ? batch->tolerance : NULL);
    }
}

static void plan_pair(GArray *jobs, size_t item, MfsComparison *pair)
{
    if (!mfs_data_check_scannable(&pair->a->data, &pair->error))
        return;
    pair->error_is_in_b = !mfs_data_check_scannable(&pair->b->data, &pair->error);
    if (pair->error_is_in_b)
        return;
    CompareJob slice = {{item}, mfs_number_type(pair->a), mfs_number_type(pair->b)};
    pair->has_figures = slice.type_a && slice.type_b;
    if (pair->has_figures) {
        pair->elements = mfs_shape_count(pair->a->shape);
        slice.wanted = pair->wanted;
    } else {
        slice.type_a = slice.type_b = mfs_dtype_info(MFS_DTYPE_UINT8);
        pair->elements = mfs_data_size(&pair->a->data);
        pair->differs = pair->elements != mfs_data_size(&pair->b->data);
    }
    if (!pair->differs)
        mfs_jobs_add_slices(jobs, &slice.job, pair->elements);
}

static void collect(MfsComparison *pair, CompareJob *slice)
{
    if (slice->job.error && !pair->error) {
        pair->error = g_steal_pointer(&slice->job.error);
        pair->error_is_in_b = slice->error_is_in_b;
    }
    pair->differing += slice->distance.differing;
    pair->differs = pair->differing > 0;
    pair->non_finite += slice->non_finite;
    mfs_squares_add(&pair->squares, slice->squares);
    pair->max_absolute = MAX(pair->max_absolute, slice->distance.max_absolute);
    pair->max_relative = MAX(pair->max_relative, slice->distance.max_relative);
}

bool mfs_compare(const GPtrArray *pairs, const MfsTolerance *tolerance, GError **error)
{
    g_autoptr(GArray) jobs = mfs_jobs_new(sizeof(CompareJob));
    for (guint i = 0; i < pairs->len; i++)
        plan_pair(jobs, i, pairs->pdata[i]);
    Batch batch = {pairs, tolerance};
    if (!mfs_jobs_run(jobs, run_job, &batch, error))
        return false;
    for (guint i = 0; i < jobs->len; i++) {
        CompareJob *slice = &g_array_index(jobs, CompareJob, i);
        collect(pairs->pdata[slice->job.item], slice);
    }
    return true;
}

bool mfs_compare_pair(const MfsTensor *a, const MfsTensor *b, bool *differs, GError **error)
{
    MfsComparison pair = {a, b};
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    g_ptr_array_add(pairs, &pair);
    bool is_done = mfs_compare(pairs, NULL, error);
    *differs = pair.differs;
    if (pair.error)
        g_propagate_error(is_done ? error : NULL, pair.error);
    return is_done && !pair.error;
}
