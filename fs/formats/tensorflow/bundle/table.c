#include "table.h"

#include "checksum.h"
#include "table_layout.h"

#include "modelfs/base/cursor.h"
#include "modelfs/base/limits.h"

#include <inttypes.h>
#include <snappy-c.h>
#include <string.h>

enum {
    WINDOW_SIZE = 2 * BLOCK_TARGET_SIZE,
    /* The most that a block may expand, by Snappy or by keys that share their prefixes. */
    MAX_EXPANSION = 64,
};

typedef struct {
    uint64_t offset;
    uint64_t size;
} Handle;

typedef struct {
    Handle handle;
    GString *bound; /* at or above its last key, and below the next block's first */
} Block;

struct MfsTfTable {
    MfsFile *file;
    GArray *blocks;
};

int mfs_tf_table_compare_keys(const char *a, size_t a_size, const char *b, size_t b_size)
{
    int order = memcmp(a, b, MIN(a_size, b_size));
    return order ? order : (a_size > b_size) - (a_size < b_size);
}

static bool damaged_block(const MfsTfTable *table, Handle handle, const char *problem,
                          GError **error)
{
    return mfs_damaged(error, "%s: the block at byte %" PRIu64 " %s", mfs_file_name(table->file),
                       handle.offset, problem);
}

static GBytes *uncompress(const char *bytes, size_t size)
{
    size_t plain_size = 0;
    if (snappy_uncompressed_length(bytes, size, &plain_size) != SNAPPY_OK ||
        plain_size / MAX_EXPANSION > size)
        return NULL;
    g_autofree char *plain = g_malloc(plain_size + 1);
    if (snappy_uncompress(bytes, size, plain, &plain_size) != SNAPPY_OK)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&plain), plain_size);
}

/* `crc` is of the block and its type. */
static bool check_crc(const MfsTfTable *table, Handle handle, uint32_t crc, const void *trailer,
                      GError **error)
{
    MfsCursor stored = mfs_cursor((const char *)trailer + 1, 4);
    return mfs_cursor_uint(&stored, 4) == mfs_crc32c_mask(crc) ||
           mfs_fail(error, MFS_ERROR_CHECKSUM,
                    "%s: the block at byte %" PRIu64 " does not match its checksum",
                    mfs_file_name(table->file), handle.offset);
}

static GBytes *load_block(const MfsTfTable *table, Handle handle, GError **error)
{
    if (handle.size > MFS_MAX_PROTOBUF_BYTES) {
        damaged_block(table, handle, "is larger than 2 GiB", error);
        return NULL;
    }
    g_autoptr(GBytes) stored =
        mfs_file_load(table->file, handle.offset, handle.size + TRAILER_SIZE, error);
    if (!stored)
        return NULL;
    const char *bytes = g_bytes_get_data(stored, NULL);
    if (!check_crc(table, handle, mfs_crc32c(0, bytes, handle.size + 1), bytes + handle.size,
                   error))
        return NULL;
    char type = bytes[handle.size];
    if (type == BLOCK_PLAIN)
        return g_bytes_new_from_bytes(stored, 0, handle.size);
    GBytes *plain = type == BLOCK_SNAPPY ? uncompress(bytes, handle.size) : NULL;
    if (!plain)
        damaged_block(table, handle, "cannot be decompressed", error);
    return plain;
}

/* A block's rows, less the list of restarts at its end, which serves only binary search. */
static MfsCursor rows_of(GBytes *block)
{
    size_t size = 0;
    const uint8_t *bytes = g_bytes_get_data(block, &size);
    if (size < 4)
        return (MfsCursor){.failed = true};
    MfsCursor count = mfs_cursor(bytes + size - 4, 4);
    uint64_t restarts_size = 4 * (mfs_cursor_uint(&count, 4) + 1);
    if (restarts_size > size)
        return (MfsCursor){.failed = true};
    return mfs_cursor(bytes, size - restarts_size);
}

typedef struct {
    const MfsTfTable *table;
    MfsTfTableVisitor visit;
    void *context;
    GString *key; /* the last one visited; NULL before the first */
} Scan;

static void scan_clear(Scan *scan)
{
    if (scan->key)
        g_string_free(scan->key, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scan, scan_clear)

/* Moves on to a key that shares its start with the last one, unless it is out of order. */
static bool advance_key(Scan *scan, uint64_t shared, const char *rest, size_t rest_size)
{
    bool is_first = !scan->key;
    if (is_first)
        scan->key = g_string_new(NULL);
    GString *key = scan->key;
    if (shared > key->len)
        return false;
    if (!is_first &&
        mfs_tf_table_compare_keys(key->str + shared, key->len - shared, rest, rest_size) >= 0)
        return false;
    g_string_append_len(g_string_truncate(key, shared), rest, (gssize)rest_size);
    return true;
}

typedef struct {
    uint64_t shared; /* bytes of the key before it */
    const char *rest;
    uint64_t rest_size;
    uint64_t value_size;
} RowHead;

static RowHead take_row_head(MfsCursor *rows)
{
    RowHead head = {.shared = mfs_cursor_varint(rows)};
    head.rest_size = mfs_cursor_varint(rows);
    head.value_size = mfs_cursor_varint(rows);
    head.rest = (const char *)mfs_cursor_take(rows, head.rest_size);
    return head;
}

static bool scan_block(Scan *scan, Handle handle, GError **error)
{
    g_autoptr(GBytes) block = load_block(scan->table, handle, error);
    if (!block)
        return false;
    MfsCursor rows = rows_of(block);
    uint64_t key_bytes = 0;
    while (rows.left > 0 || rows.failed) {
        RowHead head = take_row_head(&rows);
        const uint8_t *value = mfs_cursor_take(&rows, head.value_size);
        if (rows.failed)
            return damaged_block(scan->table, handle, "is malformed", error);
        if (!advance_key(scan, head.shared, head.rest, head.rest_size))
            return damaged_block(scan->table, handle, "has keys out of order", error);
        key_bytes += scan->key->len;
        if (key_bytes / MAX_EXPANSION > handle.size)
            return damaged_block(scan->table, handle, "expands too far", error);
        MfsTfTableRow row = {scan->key->str, scan->key->len, value, head.value_size};
        if (!scan->visit(scan->context, &row, error))
            return false;
    }
    return true;
}

static Handle take_handle(MfsCursor *cursor)
{
    Handle handle = {.offset = mfs_cursor_varint(cursor)};
    handle.size = mfs_cursor_varint(cursor);
    return handle;
}

static bool list_block(void *context, const MfsTfTableRow *row, GError **error)
{
    MfsTfTable *table = context;
    MfsCursor value = mfs_cursor(row->value, row->value_size);
    Block block = {.handle = take_handle(&value)};
    Handle last = {0};
    if (table->blocks->len > 0)
        last = g_array_index(table->blocks, Block, table->blocks->len - 1).handle;
    if (value.failed || block.handle.offset < last.offset + last.size)
        return damaged_block(table, block.handle, "is listed out of place", error);
    if (!mfs_file_check_range(table->file, block.handle.offset, block.handle.size, error))
        return false;
    block.bound = g_string_new_len(row->key, (gssize)row->key_size);
    g_array_append_val(table->blocks, block);
    return true;
}

static bool read_footer(MfsFile *file, Handle *index)
{
    uint8_t footer[FOOTER_SIZE];
    uint64_t size = mfs_file_size(file);
    if (size < FOOTER_SIZE || !mfs_file_read(file, size - FOOTER_SIZE, footer, FOOTER_SIZE, NULL))
        return false;
    MfsCursor handles = mfs_cursor(footer, FOOTER_SIZE - MAGIC_SIZE);
    MfsCursor magic = mfs_cursor(footer + handles.left, MAGIC_SIZE);
    take_handle(&handles); /* of the meta block, which TensorFlow leaves empty */
    *index = take_handle(&handles);
    return !handles.failed && mfs_cursor_uint(&magic, MAGIC_SIZE) == MAGIC;
}

bool mfs_tf_table_recognise(MfsFile *file)
{
    Handle index;
    return read_footer(file, &index);
}

static bool read_index(MfsTfTable *table, GError **error)
{
    Handle index;
    if (!read_footer(table->file, &index))
        return mfs_damaged(error, "%s is cut off, or is no TensorFlow table: it lacks the footer",
                           mfs_file_name(table->file));
    g_auto(Scan) scan = {table, list_block, table};
    return scan_block(&scan, index, error);
}

MfsTfTable *mfs_tf_table_open(MfsFile *file, GError **error)
{
    g_autoptr(MfsTfTable) table = g_new0(MfsTfTable, 1);
    table->file = file;
    table->blocks = g_array_new(false, false, sizeof(Block));
    return read_index(table, error) ? g_steal_pointer(&table) : NULL;
}

void mfs_tf_table_free(MfsTfTable *table)
{
    if (!table)
        return;
    for (guint i = 0; i < table->blocks->len; i++)
        g_string_free(g_array_index(table->blocks, Block, i).bound, true);
    g_array_unref(table->blocks);
    g_free(table);
}

bool mfs_tf_table_scan(const MfsTfTable *table, MfsTfTableVisitor visit, void *context,
                       GError **error)
{
    g_auto(Scan) scan = {table, visit, context};
    for (guint i = 0; i < table->blocks->len; i++)
        if (!scan_block(&scan, g_array_index(table->blocks, Block, i).handle, error))
            return false;
    return true;
}

typedef struct {
    const char *key;
    size_t key_size;
    GBytes *value;
} Search;

static bool keep_match(void *context, const MfsTfTableRow *row, G_GNUC_UNUSED GError **error)
{
    Search *search = context;
    if (mfs_tf_table_compare_keys(row->key, row->key_size, search->key, search->key_size) == 0)
        search->value = g_bytes_new(row->value, row->value_size);
    return true;
}

static const Block *block_for(const MfsTfTable *table, const char *key, size_t key_size)
{
    guint low = 0;
    guint high = table->blocks->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        const GString *bound = g_array_index(table->blocks, Block, middle).bound;
        if (mfs_tf_table_compare_keys(bound->str, bound->len, key, key_size) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < table->blocks->len ? &g_array_index(table->blocks, Block, low) : NULL;
}

static bool verify_in_pieces(const MfsTfTable *table, Handle handle, const char *trailer,
                             GError **error)
{
    g_autofree char *window = g_malloc(WINDOW_SIZE);
    uint32_t crc = 0;
    for (uint64_t done = 0; done < handle.size; done += WINDOW_SIZE) {
        size_t size = MIN(handle.size - done, WINDOW_SIZE);
        if (!mfs_file_read(table->file, handle.offset + done, window, size, error))
            return false;
        crc = mfs_crc32c(crc, window, size);
    }
    return check_crc(table, handle, mfs_crc32c(crc, trailer, 1), trailer, error);
}

/* Stops `rows` at the value of `key`, which may run past their end. Gives its size, or else 0. */
static uint64_t seek_value(MfsCursor *rows, const char *key, size_t key_size)
{
    g_auto(Scan) scan = {0};
    for (;;) {
        RowHead head = take_row_head(rows);
        if (rows->failed || !advance_key(&scan, head.shared, head.rest, head.rest_size))
            return 0;
        if (mfs_tf_table_compare_keys(scan.key->str, scan.key->len, key, key_size) == 0)
            return head.value_size;
        mfs_cursor_take(rows, head.value_size);
    }
}

/* A writer ends a block once it passes BLOCK_TARGET_SIZE, so every value starts before that. */
bool mfs_tf_table_find_range(const MfsTfTable *table, const char *key, size_t key_size,
                             MfsData *range, GError **error)
{
    const Block *block = block_for(table, key, key_size);
    /* One past the limit is left for load_block() to refuse. */
    if (!block || block->handle.size <= WINDOW_SIZE || block->handle.size > MFS_MAX_PROTOBUF_BYTES)
        return true;
    Handle handle = block->handle;
    char trailer[TRAILER_SIZE];
    g_autofree char *window = g_malloc(WINDOW_SIZE);
    if (!mfs_file_read(table->file, handle.offset, window, WINDOW_SIZE, error) ||
        !mfs_file_read(table->file, handle.offset + handle.size, trailer, TRAILER_SIZE, error))
        return false;
    MfsCursor rows = mfs_cursor(window, trailer[0] == BLOCK_PLAIN ? WINDOW_SIZE : 0);
    uint64_t size = seek_value(&rows, key, key_size);
    uint64_t start = WINDOW_SIZE - rows.left;
    if (size == 0 || size > handle.size - start)
        return true;
    if (!verify_in_pieces(table, handle, trailer, error))
        return false;
    *range = mfs_data_of_range(table->file, handle.offset + start, size);
    return true;
}

GBytes *mfs_tf_table_get(const MfsTfTable *table, const char *key, size_t key_size, GError **error)
{
    MfsData range = {0};
    if (!mfs_tf_table_find_range(table, key, key_size, &range, error))
        return NULL;
    if (range.file)
        return mfs_data_load(&range, MFS_MAX_PROTOBUF_BYTES, error);
    const Block *block = block_for(table, key, key_size);
    Search search = {key, key_size};
    g_auto(Scan) scan = {table, keep_match, &search};
    if (block && !scan_block(&scan, block->handle, error))
        g_clear_pointer(&search.value, g_bytes_unref);
    else if (!search.value)
        g_set_error(error, MFS_ERROR, MFS_ERROR_DAMAGED, "%s lacks a row that it refers to",
                    mfs_file_name(table->file));
    return search.value;
}
