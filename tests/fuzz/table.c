/* Each row of a table that scans can be looked up, and survives being written again. */
#include "fuzz.h"

#include "formats/tensorflow/bundle/table.h"

enum { MAX_LOOKUPS = 8 };

/* Keys and values by turns. */
static bool keep_row(void *kept, const MfsTfTableRow *row, G_GNUC_UNUSED GError **error)
{
    g_ptr_array_add(kept, g_bytes_new(row->key, row->key_size));
    g_ptr_array_add(kept, g_bytes_new(row->value, row->value_size));
    return true;
}

static MfsTfTableRow row_at(const GPtrArray *kept, size_t index)
{
    MfsTfTableRow row;
    row.key = g_bytes_get_data(kept->pdata[2 * index], &row.key_size) ?: "";
    row.value = g_bytes_get_data(kept->pdata[2 * index + 1], &row.value_size) ?: "";
    return row;
}

static GPtrArray *read_table(MfsFile *file, GError **error)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(MfsTfTable) table = mfs_tf_table_open(file, error);
    if (!table || !mfs_tf_table_scan(table, keep_row, kept, error))
        return NULL;
    for (size_t i = 0; i < MIN(kept->len / 2, MAX_LOOKUPS); i++) {
        MfsTfTableRow row = row_at(kept, i);
        /* An index with wrong bounds may hide a row, but cannot change it. */
        g_autoptr(GBytes) value = mfs_tf_table_get(table, row.key, row.key_size, NULL);
        g_assert_true(!value || g_bytes_equal(value, kept->pdata[2 * i + 1]));
    }
    return g_steal_pointer(&kept);
}

void fuzz_table(GBytes *input)
{
    GError *error = NULL;
    g_autoptr(MfsFile) file = fuzz_file(input);
    g_autoptr(GPtrArray) kept = read_table(file, &error);
    if (!fuzz_outcome(kept, &error))
        return;

    size_t count = kept->len / 2;
    g_autofree MfsTfTableRow *rows = g_new(MfsTfTableRow, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = row_at(kept, i);
    g_autoptr(MfsFile) copy = fuzz_file(NULL);
    g_assert_true(mfs_tf_table_write(copy, rows, count, NULL));
    g_autoptr(GPtrArray) again = read_table(copy, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(again->len, ==, kept->len);
    for (guint i = 0; i < kept->len; i++)
        g_assert_true(g_bytes_equal(again->pdata[i], kept->pdata[i]));
}
