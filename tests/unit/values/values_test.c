/* What NumPy cannot judge through a mount: each instruction set, every offset, several slices. */
#include "modelfs/values/stats.h"
#include "modelfs/values/view.h"

#include "values/jobs.h"
#include "values/kernels.h"

#include <criterion/criterion.h>
#include <math.h>

static GBytes *random_bytes(size_t size)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint8_t *bytes = g_malloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)g_rand_int(random);
    return g_bytes_new_take(bytes, size);
}

static char *read_all(const MfsView *view, const MfsTensor *tensor)
{
    char *text = g_malloc0(view->size(tensor) + 1);
    cr_assert(view->read(tensor, 0, text, view->size(tensor), NULL));
    return text;
}

static void expect_same_figures(const MfsKernels *one, const MfsKernels *other, const double *a,
                                const double *b, size_t count)
{
    MfsRange ranges[] = {one->range(a, count), other->range(a, count)};
    cr_expect_arr_eq(&ranges[0], &ranges[1], sizeof *ranges);
    MfsDeviations deviations[] = {one->deviations(a, count, 0.1), other->deviations(a, count, 0.1)};
    cr_expect_arr_eq(&deviations[0], &deviations[1], sizeof *deviations);
    MfsDistance distances[2];
    cr_assert(one->distance(a, b, count, &(MfsTolerance){0.3, 0.2}, &distances[0]));
    cr_assert(other->distance(a, b, count, &(MfsTolerance){0.3, 0.2}, &distances[1]));
    cr_expect_arr_eq(&distances[0], &distances[1], sizeof *distances);
}

Test(values, every_instruction_set_gives_the_same_figures)
{
    double values[200];
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        values[i] = i % 7 ? sin((double)i) : 0;
    for (size_t count = 1; count <= 100; count++)
        expect_same_figures(&mfs_kernels_baseline, mfs_kernels(), values, values + 100, count);
}

static void expect_any_range_reads_alone(const MfsView *view, const MfsTensor *tensor)
{
    g_autofree char *whole = read_all(view, tensor);
    uint64_t total = view->size(tensor);
    for (uint64_t offset = 0; offset < total; offset++) {
        size_t size = MIN(1 + offset % 23, total - offset);
        g_autofree char *part = g_malloc(size);
        cr_assert(view->read(tensor, offset, part, size, NULL));
        cr_assert(memcmp(part, whole + offset, size) == 0, "%s of %s at %d", view->name,
                  mfs_dtype_name(tensor->dtype), (int)offset);
    }
}

Test(values, any_range_of_a_view_reads_alone)
{
    g_autoptr(GBytes) bytes = random_bytes(32);
    for (MfsDtype dtype = 0; dtype < MFS_DTYPE_COUNT; dtype++) {
        MfsTensor tensor = {dtype, {0}, mfs_data_of_bytes(bytes)};
        if (mfs_view_npy.shows(&tensor)) {
            expect_any_range_reads_alone(&mfs_view_npy, &tensor);
            expect_any_range_reads_alone(&mfs_view_text, &tensor);
        }
    }
}

Test(values, float_text_is_what_printf_gives)
{
    enum { COUNT = 100000, LINE = 16 };
    g_autoptr(GBytes) bytes = random_bytes(COUNT * sizeof(float));
    float *values = (float *)g_bytes_get_data(bytes, NULL);
    for (int i = 0; i < 84; i++) {
        values[i] = (float)pow(10, i - 45);
        values[84 + i] = nextafterf(values[i], 0);
    }
    MfsTensor tensor = {MFS_DTYPE_FLOAT32, {0}, mfs_data_of_bytes(bytes)};
    g_autofree char *text = read_all(&mfs_view_text, &tensor);
    for (size_t i = 0; i < COUNT; i++) {
        char line[LINE + 1];
        g_snprintf(line, sizeof line, "%15.8e\n", values[i]);
        if (memcmp(line, text + i * LINE, LINE) != 0)
            cr_assert_fail("%.15s should be %s", text + i * LINE, line);
    }
}

/* Bytes that are 0 in the first slice, and 4 after it. */
static bool read_steps(void *source G_GNUC_UNUSED, uint64_t offset, void *buffer, size_t size,
                       GError **error G_GNUC_UNUSED)
{
    memset(buffer, offset < MFS_SLICE ? 0 : 4, size);
    return true;
}

static const MfsDecoder steps = {.read = read_steps};

Test(values, slices_add_up)
{
    MfsTensor tensor = {MFS_DTYPE_UINT8, {0}, {.size = MFS_SLICE / 4 * 5, .decoder = &steps}};
    MfsTensor opaque = {MFS_DTYPE_OPAQUE, {0}, tensor.data};
    g_autoptr(GPtrArray) tensors = g_ptr_array_new();
    g_ptr_array_add(tensors, &tensor);
    g_ptr_array_add(tensors, &opaque);
    g_autoptr(GArray) results =
        mfs_stats_gather(tensors, MFS_STATS_FIGURES | MFS_STATS_HASH | MFS_STATS_HISTOGRAM, NULL);
    const MfsStats *stats = &g_array_index(results, MfsStats, 0);
    cr_expect(stats->min == 0 && stats->max == 4 && stats->zeros == MFS_SLICE);
    cr_expect_float_eq(stats->mean, 0.8, 1e-15);
    cr_expect_float_eq(stats->std, 1.6, 1e-15);
    cr_expect_eq(stats->histogram[0], MFS_SLICE);
    cr_expect_eq(stats->histogram[MFS_HISTOGRAM_BINS - 1], MFS_SLICE / 4);
    cr_expect(!stats[1].has_figures && stats[1].xxh3 == stats->xxh3 && stats->xxh3 != 0);

    MfsTensor retyped = {MFS_DTYPE_FLOAT8_E5M2, {0}, tensor.data};
    MfsComparison pair = {&tensor, &retyped};
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    g_ptr_array_add(pairs, &pair);
    cr_assert(mfs_compare(pairs, NULL, NULL));
    cr_expect(pair.differs && pair.differing == MFS_SLICE / 4);
    cr_expect_eq(pair.max_absolute, 4 - 0x1p-14);
}
