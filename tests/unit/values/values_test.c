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
    for (MfsDtype dtype = 0; dtype < MFS_DTYPE_COUNT; dtype++) {
        const MfsDtypeInfo *type = mfs_dtype_info(dtype);
        uint64_t count = type->kind == MFS_KIND_BLOCK ? 2 * type->block_elements : 9;
        g_autoptr(GBytes) bytes = random_bytes(mfs_dtype_size(dtype, count));
        MfsTensor tensor = {dtype, {1, &count}, mfs_data_of_bytes(bytes)};
        if (mfs_number_type(&tensor)) {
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
    MfsTensor tensor = {MFS_DTYPE_FLOAT32, {1, (uint64_t[]){COUNT}}, mfs_data_of_bytes(bytes)};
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
    uint64_t count = MFS_SLICE / 4 * 5;
    MfsTensor tensor = {MFS_DTYPE_UINT8, {1, &count}, {.size = count, .decoder = &steps}};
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

    MfsTensor retyped = {MFS_DTYPE_FLOAT8_E5M2, tensor.shape, tensor.data};
    MfsComparison pair = {&tensor, &retyped};
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    g_ptr_array_add(pairs, &pair);
    cr_assert(mfs_compare(pairs, NULL, NULL));
    cr_expect(pair.differs && pair.differing == MFS_SLICE / 4);
    cr_expect_eq(pair.max_absolute, 4 - 0x1p-14);
}

static bool cast_one(MfsDtype to, double value, double *result)
{
    uint64_t stored = 0;
    if (!mfs_number_cast(MFS_DTYPE_FLOAT64, &value, 1, to, &stored, NULL))
        return false;
    mfs_number_widen(mfs_dtype_info(to), &stored, 1, result);
    return true;
}

Test(values, a_double_is_rounded_once)
{
    double result;
    cr_expect(cast_one(MFS_DTYPE_FLOAT16, 1 + 0x1p-11 + 0x1p-40, &result) && result == 1 + 0x1p-10);
    cr_expect(cast_one(MFS_DTYPE_FLOAT16, 1 + 0x1p-11, &result) && result == 1);
    cr_expect(cast_one(MFS_DTYPE_BFLOAT16, -1 - 0x3p-8 + 0x1p-40, &result) &&
              result == -1 - 0x1p-7);
    cr_expect(cast_one(MFS_DTYPE_FLOAT16, -INFINITY, &result) && result == -INFINITY);
    cr_expect(!cast_one(MFS_DTYPE_FLOAT32, 1e39, &result));
    cr_expect(!cast_one(MFS_DTYPE_BFLOAT16, 1e300, &result));
}

Test(values, a_cast_refuses_exactly_what_overflows)
{
    for (MfsDtype dtype = 0; dtype < MFS_DTYPE_COUNT; dtype++) {
        const MfsDtypeInfo *type = mfs_dtype_info(dtype);
        if (type->kind != MFS_KIND_FLOAT || !type->encode)
            continue;
        double largest;
        cr_expect(!cast_one(dtype, type->overflow, &largest), "%s", type->name);
        cr_assert(cast_one(dtype, nextafterf(type->overflow, 0), &largest), "%s", type->name);
        cr_expect(largest < type->overflow && largest > type->overflow / 2, "%s", type->name);
        float rounded;
        uint16_t code;
        type->encode(&type->overflow, 1, &code);
        type->decode(&code, 1, &rounded);
        cr_expect(!isfinite(rounded) || dtype == MFS_DTYPE_FLOAT4_E2M1FN, "%s", type->name);
    }
}

Test(values, every_code_survives_decoding_and_encoding)
{
    for (MfsDtype dtype = 0; dtype < MFS_DTYPE_COUNT; dtype++) {
        const MfsDtypeInfo *type = mfs_dtype_info(dtype);
        bool has_spare_bits = dtype == MFS_DTYPE_INT4 || dtype == MFS_DTYPE_UINT4;
        uint32_t codes = has_spare_bits ? 16 : type->block_bytes == 1 ? 1 << 8 : 1 << 16;
        for (uint32_t code = 0; type->encode && code < codes; code++) {
            float values[4];
            uint32_t again = 0;
            type->decode(&code, type->block_elements, values);
            type->encode(values, type->block_elements, &again);
            if (again != code && !isnan(values[0]))
                cr_assert_fail("%s: %#x became %#x", type->name, code, again);
        }
    }
}
