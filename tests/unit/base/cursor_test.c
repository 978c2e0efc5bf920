#include "modelfs/base/cursor.h"

#include <criterion/criterion.h>

Test(cursor, reads_little_endian_and_varints)
{
    MfsCursor cursor = mfs_cursor("\x01\x02\x03\xac\x02", 5);
    cr_assert_eq(mfs_cursor_uint(&cursor, 3), 0x030201);
    cr_assert_eq(mfs_cursor_varint(&cursor), 300);
    cr_assert(cursor.left == 0 && !cursor.failed);
}

Test(cursor, stays_failed_after_the_end)
{
    MfsCursor cursor = mfs_cursor("abc", 3);
    cr_assert_null(mfs_cursor_take(&cursor, UINT64_MAX));
    cr_assert_eq(mfs_cursor_uint(&cursor, 1), 0);
    cr_assert(cursor.failed);
}

Test(cursor, takes_a_varint_of_64_bits_and_no_more)
{
    MfsCursor largest = mfs_cursor("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 10);
    cr_assert_eq(mfs_cursor_varint(&largest), UINT64_MAX);
    MfsCursor too_large = mfs_cursor("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", 10);
    MfsCursor cut_off = mfs_cursor("\x80", 1);
    cr_assert(mfs_cursor_varint(&too_large) == 0 && too_large.failed);
    cr_assert(mfs_cursor_varint(&cut_off) == 0 && cut_off.failed);
}
