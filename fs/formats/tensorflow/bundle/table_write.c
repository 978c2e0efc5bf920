#include "table.h"

#include "checksum.h"
#include "table_layout.h"

#include "modelfs/base/encode.h"

enum { RESTART_INTERVAL = 16 };

static void append_block(GString *out, const MfsTfTableRow *rows, size_t count, size_t interval,
                         GString *handle)
{
    size_t start = out->len;
    g_autoptr(GString) restarts = g_string_new(NULL);
    mfs_encode_fixed(restarts, 0, 4);
    for (size_t i = 0; i < count; i++) {
        const MfsTfTableRow *row = &rows[i];
        size_t shared = 0;
        if (i % interval != 0)
            while (shared < MIN(row->key_size, row[-1].key_size) &&
                   row->key[shared] == row[-1].key[shared])
                shared++;
        else if (i > 0)
            mfs_encode_fixed(restarts, out->len - start, 4);
        mfs_encode_varint(out, shared);
        mfs_encode_varint(out, row->key_size - shared);
        mfs_encode_varint(out, row->value_size);
        g_string_append_len(out, row->key + shared, (gssize)(row->key_size - shared));
        g_string_append_len(out, (const char *)row->value, (gssize)row->value_size);
    }
    g_string_append_len(out, restarts->str, (gssize)restarts->len);
    mfs_encode_fixed(out, restarts->len / 4, 4);
    mfs_encode_varint(handle, start);
    mfs_encode_varint(handle, out->len - start);
    g_string_append_c(out, BLOCK_PLAIN);
    uint32_t crc = mfs_crc32c(0, out->str + start, out->len - start);
    mfs_encode_fixed(out, mfs_crc32c_mask(crc), 4);
}

static size_t rows_for_a_block(const MfsTfTableRow *rows, size_t count)
{
    size_t taken = 0;
    for (size_t size = 0; taken < count && size < BLOCK_TARGET_SIZE; taken++)
        size += rows[taken].key_size + rows[taken].value_size;
    return taken;
}

bool mfs_tf_table_write(MfsFile *file, const MfsTfTableRow *rows, size_t count, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GArray) index = g_array_new(false, false, sizeof(MfsTfTableRow));
    g_autoptr(GPtrArray) handles = g_ptr_array_new_with_free_func(g_free);
    for (size_t done = 0; done < count;) {
        size_t taken = rows_for_a_block(rows + done, count - done);
        GString *handle = g_string_new(NULL);
        append_block(out, rows + done, taken, RESTART_INTERVAL, handle);
        done += taken;
        MfsTfTableRow row = {rows[done - 1].key, rows[done - 1].key_size,
                             (const uint8_t *)handle->str, handle->len};
        g_array_append_val(index, row);
        g_ptr_array_add(handles, g_string_free(handle, false));
    }
    g_autoptr(GString) footer = g_string_new(NULL);
    append_block(out, NULL, 0, 1, footer);
    append_block(out, (const void *)index->data, index->len, 1, footer);
    while (footer->len < FOOTER_SIZE - MAGIC_SIZE)
        g_string_append_c(footer, 0);
    mfs_encode_fixed(footer, MAGIC, MAGIC_SIZE);
    g_string_append_len(out, footer->str, (gssize)footer->len);
    return mfs_file_write(file, 0, out->str, out->len, error);
}
