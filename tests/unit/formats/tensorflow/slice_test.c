#include "formats/tensorflow/bundle/slice.h"

#include <criterion/criterion.h>

static void expect_key(int64_t start, int64_t length, const char *expected, size_t size)
{
    Tf__Slice__Extent extent = TF__SLICE__EXTENT__INIT;
    extent.start = start;
    extent.length = length;
    extent.has_length = length >= 0;
    Tf__Slice__Extent *extents[] = {&extent};
    Tf__Slice slice = TF__SLICE__INIT;
    slice.extent = extents;
    slice.n_extent = 1;
    g_autoptr(GString) key = g_string_new(NULL);
    mfs_slice_append_extents(key, &slice);
    cr_assert_eq(key->len, size);
    cr_expect_arr_eq(key->str, expected, size);
}

Test(slice, numbers_take_as_many_bytes_as_they_need)
{
    expect_key(0, -1, "\1\1\x80\x7f", 4);
    expect_key(63, 64, "\1\1\xbf\xc0\x40", 5);
    expect_key(67, 8192, "\1\1\xc0\x43\xe0\x20\x00", 7);
    expect_key(0, INT64_MAX, "\1\1\x80\xff\xc0\x7f\xff\xff\xff\xff\xff\xff\xff", 13);
}

Test(slice, a_name_cannot_pass_for_its_own_end)
{
    g_autoptr(GString) key = g_string_new(NULL);
    mfs_slice_append_name(key, "a\0\xff", 3);
    cr_assert_eq(key->len, 8);
    cr_expect_arr_eq(key->str, "\0a\0\xff\xff\0\0\1", 8);
}

static bool holds(const MfsSlice *slice, uint64_t offset)
{
    uint64_t index = offset / slice->width;
    for (int i = slice->shape.rank - 1; i >= 0; index /= slice->shape.dims[i--])
        if (index % slice->shape.dims[i] - slice->start[i] >= slice->length[i])
            return false;
    return true;
}

static void expect_mapping(const MfsSlice *slice, uint64_t size)
{
    uint64_t position = 0;
    for (uint64_t offset = 0; offset <= size; offset++) {
        cr_assert_eq(mfs_slice_bytes_before(slice, offset), position);
        if (offset == size || !holds(slice, offset))
            continue;
        uint64_t run = 0;
        cr_assert_eq(mfs_slice_locate(slice, position++, &run), offset);
        cr_assert_gt(run, 0);
        for (uint64_t i = 0; i < MIN(run, size - offset); i++)
            cr_assert(holds(slice, offset + i));
    }
}

Test(slice, random_boxes_map_as_counting_byte_by_byte_does)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        uint64_t dims[3];
        uint64_t start[3];
        uint64_t length[3];
        MfsSlice slice = {{1 + round % 3, dims}, 2, start, length};
        uint64_t size = slice.width;
        for (int i = 0; i < slice.shape.rank; i++) {
            dims[i] = (uint64_t)g_rand_int_range(random, 1, 5);
            start[i] = g_rand_int(random) % dims[i];
            length[i] = 1 + g_rand_int(random) % (dims[i] - start[i]);
            size *= dims[i];
        }
        expect_mapping(&slice, size);
    }
}
