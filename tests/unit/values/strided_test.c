#include "modelfs/base/limits.h"
#include "modelfs/values/strided.h"

#include <criterion/criterion.h>
#include <string.h>

static MfsFile *random_file(GRand *random, size_t size, char **bytes)
{
    *bytes = g_malloc(size + sizeof(guint32));
    for (size_t at = 0; at < size; at += sizeof(guint32))
        memcpy(*bytes + at, &(guint32){g_rand_int(random)}, sizeof(guint32));
    MfsFile *file = mfs_file_new_scratch(NULL);
    cr_assert(mfs_file_write(file, 0, *bytes, size, NULL));
    return file;
}

static uint64_t offset_of(const MfsStrides *layout, uint64_t element)
{
    uint64_t offset = layout->offset;
    for (int axis = layout->shape.rank - 1; axis >= 0; element /= layout->shape.dims[axis--])
        offset += element % layout->shape.dims[axis] * layout->strides[axis] * layout->width;
    return offset;
}

static char *gather_one_by_one(const MfsStrides *layout, const char *stored, size_t size)
{
    char *bytes = g_malloc(size);
    for (size_t at = 0; at < size; at += layout->width)
        memcpy(bytes + at, stored + offset_of(layout, at / layout->width), layout->width);
    mfs_tensor_swap_bytes(bytes, size, layout->swap);
    return bytes;
}

static void expect_file(MfsFile *file, const char *wanted, size_t size)
{
    g_autoptr(GBytes) found = mfs_file_load(file, 0, mfs_file_size(file), NULL);
    cr_assert_eq(g_bytes_get_size(found), size);
    cr_assert_eq(memcmp(g_bytes_get_data(found, NULL), wanted, size), 0);
}

static void expect_view(GRand *random, const MfsStrides *layout, bool also_store)
{
    uint64_t size;
    cr_assert(mfs_shape_size(layout->shape, layout->width, &size, NULL));
    uint64_t stored_size = offset_of(layout, size / layout->width - 1) + layout->width;
    g_autofree char *stored = NULL;
    g_autoptr(MfsFile) file = random_file(random, stored_size, &stored);
    MfsData range = mfs_data_of_range(file, 0, stored_size - 1);
    cr_assert_null(mfs_strided_new(&range, layout, NULL));
    range.size++;
    g_autoptr(MfsStrided) view = mfs_strided_new(&range, layout, NULL);
    MfsData data = mfs_strided_data(view);
    g_autofree char *wanted = gather_one_by_one(layout, stored, size);

    g_autofree char *found = g_malloc(size);
    for (size_t at = 0, taken; at < size; at += taken) {
        taken = 1 + g_rand_int(random) % (size - at);
        cr_assert(mfs_data_read(&data, at, found + at, taken, NULL));
    }
    cr_assert_eq(memcmp(found, wanted, size), 0);
    g_autoptr(MfsFile) copy = mfs_file_new_scratch(NULL);
    cr_assert(mfs_data_copy(&data, copy, 0, NULL));
    expect_file(copy, wanted, size);
    if (!also_store)
        return;

    g_autofree char *target_bytes = NULL;
    g_autoptr(MfsFile) target = random_file(random, stored_size, &target_bytes);
    cr_assert(mfs_strided_store(view, &data, target, 0, NULL));
    for (uint64_t i = 0; i < size / layout->width; i++)
        memcpy(target_bytes + offset_of(layout, i), stored + offset_of(layout, i), layout->width);
    expect_file(target, target_bytes, stored_size);
}

Test(strided, random_views_give_what_indexing_each_element_gives)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static const uint64_t choices[] = {0, 1, 1, 2, 3, 7, 12, 60, 700, 3001};
    for (int round = 0; round < 600; round++) {
        uint64_t dims[4];
        uint64_t strides[4];
        size_t width = (size_t)1 << round % 4;
        MfsStrides layout = {{round % 5, dims}, strides, round % 7, width, round % 3 ? 0 : width};
        for (int axis = 0; axis < layout.shape.rank; axis++) {
            dims[axis] = 1 + g_rand_int(random) % 9;
            strides[axis] = choices[g_rand_int(random) % G_N_ELEMENTS(choices)];
        }
        expect_view(random, &layout, true);
    }
}

Test(strided, transpositions_cross_tiles_and_bands)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    expect_view(random, &(MfsStrides){{2, (uint64_t[]){1100, 1030}}, (uint64_t[]){1, 1100}, 0, 8},
                true);
    MfsStrides kernel = {{3, (uint64_t[]){300, 170, 3}}, (uint64_t[]){1, 300, 51000}, 2, 2, 2};
    expect_view(random, &kernel, false);
}

Test(strided, elements_in_c_order_are_a_plain_range)
{
    g_autoptr(MfsFile) file = mfs_file_new_scratch(NULL);
    MfsData stored = mfs_data_of_range(file, 100, 64);
    MfsStrides layout = {{3, (uint64_t[]){2, 1, 3}}, (uint64_t[]){3, UINT64_MAX, 1}, 8, 4};
    g_autoptr(MfsStrided) view = mfs_strided_new(&stored, &layout, NULL);
    MfsData data = mfs_strided_data(view);
    cr_assert(mfs_data_is_range(&data));
    cr_assert_eq(data.offset, 108);
    cr_assert_eq(data.size, 24);
}
