#include "formats/tensorflow/bundle/checksum.h"
#include "formats/tensorflow/bundle/table.h"

#include <criterion/criterion.h>

enum { ROW_COUNT = 3000, VALUE_SIZE = 300 }; /* several blocks */

Test(table, the_checksum_is_castagnolis)
{
    uint32_t crc = mfs_crc32c(mfs_crc32c(0, "1234", 4), "56789", 5);
    cr_expect_eq(crc, 0xe3069283);
    cr_expect_eq(mfs_crc32c_mask(crc), 0xc78ab0e5);
}

static bool expect_next(void *context, const MfsTfTableRow *row, GError **error G_GNUC_UNUSED)
{
    const MfsTfTableRow *expected = (*(const MfsTfTableRow **)context)++;
    cr_assert_eq(
        mfs_tf_table_compare_keys(row->key, row->key_size, expected->key, expected->key_size), 0);
    cr_assert_eq(row->value_size, expected->value_size);
    cr_assert_arr_eq(row->value, expected->value, row->value_size);
    return true;
}

Test(table, rows_are_found_across_blocks)
{
    static char texts[ROW_COUNT][VALUE_SIZE];
    static MfsTfTableRow rows[ROW_COUNT];
    for (int i = 0; i < ROW_COUNT; i++) {
        int size = g_snprintf(texts[i], VALUE_SIZE, "layer%c%05d", 0, i);
        rows[i] = (MfsTfTableRow){texts[i], (size_t)size, (const uint8_t *)texts[i], VALUE_SIZE};
    }
    g_autoptr(MfsFile) file = mfs_file_new_scratch(NULL);
    cr_assert(mfs_tf_table_write(file, rows, ROW_COUNT, NULL));
    g_autoptr(MfsTfTable) table = mfs_tf_table_open(file, NULL);
    cr_assert(table);

    const MfsTfTableRow *next = rows;
    cr_assert(mfs_tf_table_scan(table, expect_next, (void *)&next, NULL));
    cr_expect_eq(next, rows + ROW_COUNT);
    for (int i = 0; i < ROW_COUNT; i += 421) {
        g_autoptr(GBytes) value = mfs_tf_table_get(table, rows[i].key, rows[i].key_size, NULL);
        cr_expect_arr_eq(g_bytes_get_data(value, NULL), texts[i], VALUE_SIZE);
    }
    g_autoptr(GError) error = NULL;
    cr_expect_null(mfs_tf_table_get(table, "other", 5, &error));
    cr_expect(g_str_has_suffix(error->message, "lacks a row that it refers to"));
}

Test(table, values_of_a_large_block_are_found_in_place_and_verified)
{
    enum { LARGE = 2 << 20, HEAD_SIZE = 16 }; /* the first row, and the second's lengths and key */
    g_autofree uint8_t *large = g_malloc0(LARGE);
    large[0] = large[LARGE - 1] = 1;
    const MfsTfTableRow rows[] = {{"a", 1, (const uint8_t *)"small", 5}, {"b", 1, large, LARGE}};
    g_autoptr(MfsFile) file = mfs_file_new_scratch(NULL);
    cr_assert(mfs_tf_table_write(file, rows, G_N_ELEMENTS(rows), NULL));
    g_autoptr(MfsTfTable) table = mfs_tf_table_open(file, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        MfsData range = {0};
        cr_assert(mfs_tf_table_find_range(table, rows[i].key, 1, &range, NULL));
        cr_assert_eq(range.size, rows[i].value_size);
        g_autoptr(GBytes) value = mfs_data_load(&range, LARGE, NULL);
        cr_expect_arr_eq(g_bytes_get_data(value, NULL), rows[i].value, rows[i].value_size);
    }

    for (uint64_t bit = 0; bit < (uint64_t)HEAD_SIZE * CHAR_BIT; bit++) {
        uint8_t sound;
        cr_assert(mfs_file_read(file, bit / CHAR_BIT, &sound, 1, NULL));
        uint8_t flipped = sound ^ 1U << bit % CHAR_BIT;
        cr_assert(mfs_file_write(file, bit / CHAR_BIT, &flipped, 1, NULL));
        g_autoptr(GError) error = NULL;
        cr_expect_null(mfs_tf_table_get(table, "b", 1, &error));
        cr_expect(g_error_matches(error, MFS_ERROR, MFS_ERROR_CHECKSUM));
        cr_assert(mfs_file_write(file, bit / CHAR_BIT, &sound, 1, NULL));
    }
}
