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

static bool expect_next(void *context, const MfsTableRow *row, GError **error G_GNUC_UNUSED)
{
    const MfsTableRow *expected = (*(const MfsTableRow **)context)++;
    cr_assert_eq(mfs_table_compare_keys(row->key, row->key_size, expected->key, expected->key_size),
                 0);
    cr_assert_eq(row->value_size, expected->value_size);
    cr_assert_arr_eq(row->value, expected->value, row->value_size);
    return true;
}

Test(table, rows_are_found_across_blocks)
{
    static char texts[ROW_COUNT][VALUE_SIZE];
    static MfsTableRow rows[ROW_COUNT];
    for (int i = 0; i < ROW_COUNT; i++) {
        int size = g_snprintf(texts[i], VALUE_SIZE, "layer%c%05d", 0, i);
        rows[i] = (MfsTableRow){texts[i], (size_t)size, (const uint8_t *)texts[i], VALUE_SIZE};
    }
    g_autoptr(MfsFile) file = mfs_file_new_scratch(NULL);
    cr_assert(mfs_table_write(file, rows, ROW_COUNT, NULL));
    g_autoptr(MfsTable) table = mfs_table_open(file, NULL);
    cr_assert(table);

    const MfsTableRow *next = rows;
    cr_assert(mfs_table_scan(table, expect_next, (void *)&next, NULL));
    cr_expect_eq(next, rows + ROW_COUNT);
    for (int i = 0; i < ROW_COUNT; i += 421) {
        g_autoptr(GBytes) value = mfs_table_get(table, rows[i].key, rows[i].key_size, NULL);
        cr_expect_arr_eq(g_bytes_get_data(value, NULL), texts[i], VALUE_SIZE);
    }
    g_autoptr(GError) error = NULL;
    cr_expect_null(mfs_table_get(table, "other", 5, &error));
    cr_expect(g_str_has_suffix(error->message, "lacks a row that it refers to"));
}
