/* Equal bytes are skipped at the speed of memcmp; only blocks that differ are read as numbers. */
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

static Value value_at(const MfsDtypeInfo *type, const void *elements, const double *values,
                      size_t index)
{
    if (type->kind == MFS_KIND_COMPLEX)
        return (Value){values[2 * index], values[2 * index + 1]};
    return (Value){mfs_number_is_wide(type) ? mfs_number_wide_at(type, elements, index)
                                            : values[index]};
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

/* The rule in full, for what the kernel cannot do: NaN, infinities, complex and wide types. */
static void compare_values(CompareJob *slice, Value a, Value b, const MfsTolerance *tolerance)
{
    if (!is_finite(a) || !is_finite(b)) {
        bool differs =
            !(is_nan(a) && is_nan(b)) && (a.real != b.real || a.imaginary != b.imaginary);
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

static void compare_block(CompareJob *slice, const void *a, const void *b, size_t count,
                          const MfsTolerance *tolerance)
{
    if (slice->type_a == slice->type_b &&
        memcmp(a, b, mfs_dtype_size(slice->type_a->dtype, count)) == 0)
        return;
    _Alignas(64) double values_a[2 * MFS_BLOCK], values_b[2 * MFS_BLOCK];
    mfs_number_widen(slice->type_a, a, count, values_a);
    mfs_number_widen(slice->type_b, b, count, values_b);
    MfsDistance distance;
    if (fits_kernel(slice->type_a) && fits_kernel(slice->type_b) &&
        mfs_kernels()->distance(values_a, values_b, count, tolerance, &distance)) {
        add_distance(&slice->distance, distance);
        return;
    }
    for (size_t i = 0; i < count; i++)
        compare_values(slice, value_at(slice->type_a, a, values_a, i),
                       value_at(slice->type_b, b, values_b, i), tolerance);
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
