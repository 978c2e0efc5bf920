#include "modelfs/values/box.h"

#include <criterion/criterion.h>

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
