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
    mfs_tf_slice_append_extents(key, &slice);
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
    mfs_tf_slice_append_name(key, "a\0\xff", 3);
    cr_assert_eq(key->len, 8);
    cr_expect_arr_eq(key->str, "\0a\0\xff\xff\0\0\1", 8);
}
