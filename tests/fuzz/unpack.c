/*
 * A model of several files as one input. Offsets and lengths that would only get in the fuzzer's
 * way are worked out here. seeds.py writes the same messages:
 *
 *     Model { repeated File file = 1; }
 *     File  { name = 1; content = 2; repeated Row row = 3; json_header = 4; }
 *     Row   { key = 1; value = 2; string = 3; }
 *
 * A file with rows is a table. A row's `string` is a scalar, such as an object graph: it goes to
 * the end of the file before the table, and the row's value says where that is.
 */
#include "fuzz.h"

#include "formats/tensorflow/bundle/table.h"
#include "modelfs/base/encode.h"

#include <string.h>

enum { FILE_NAME = 1, FILE_CONTENT, FILE_ROW, FILE_JSON_HEADER };
enum { ROW_KEY = 1, ROW_VALUE, ROW_STRING };
enum { ENTRY_OFFSET_TAG = 4 << 3, ENTRY_SIZE_TAG = 5 << 3, MAX_FILES = 8 };

/* Its `start` is NULL if there is none. */
static FuzzField field_of(const FuzzField *message, uint64_t number)
{
    MfsCursor cursor = mfs_cursor(message->value, message->size);
    for (FuzzField field; fuzz_next_field(&cursor, &field);)
        if (field.tag == FUZZ_BYTES_TAG(number))
            return field;
    return (FuzzField){.value = message->value};
}

static GString *append_field(GString *out, FuzzField field)
{
    return g_string_append_len(out, (const char *)field.value, (gssize)field.size);
}

static void store_string(FuzzField string, GString *shard, GString *entry)
{
    size_t offset = shard->len;
    mfs_encode_varint(shard, string.size);
    mfs_encode_fixed(shard, 0, 4);
    append_field(shard, string);
    mfs_encode_varint(entry, ENTRY_OFFSET_TAG);
    mfs_encode_varint(entry, offset);
    mfs_encode_varint(entry, ENTRY_SIZE_TAG);
    mfs_encode_varint(entry, shard->len - offset);
}

static int compare_rows(const void *a, const void *b)
{
    const MfsTfTableRow *left = a;
    const MfsTfTableRow *right = b;
    return mfs_tf_table_compare_keys(left->key, left->key_size, right->key, right->key_size);
}

static void append_table(const FuzzField *file, GString *shard, GString *out)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(MfsTfTableRow));
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    MfsCursor cursor = mfs_cursor(file->value, file->size);
    for (FuzzField field; fuzz_next_field(&cursor, &field);) {
        if (field.tag != FUZZ_BYTES_TAG(FILE_ROW))
            continue;
        GString *value = append_field(g_string_new(NULL), field_of(&field, ROW_VALUE));
        if (shard && field_of(&field, ROW_STRING).start)
            store_string(field_of(&field, ROW_STRING), shard, value);
        FuzzField key = field_of(&field, ROW_KEY);
        MfsTfTableRow row = {(const char *)key.value, key.size, (uint8_t *)value->str, value->len};
        g_array_append_val(rows, row);
        g_ptr_array_add(values, g_string_free(value, FALSE));
    }
    g_array_sort(rows, compare_rows);
    g_autoptr(MfsFile) table = fuzz_file(NULL);
    g_assert_true(mfs_tf_table_write(table, (const void *)rows->data, rows->len, NULL));
    g_string_set_size(out, mfs_file_size(table));
    g_assert_true(mfs_file_read(table, 0, out->str, out->len, NULL));
}

static GString *content_of(const FuzzField *file, GString *previous)
{
    GString *content = g_string_new(NULL);
    FuzzField header = field_of(file, FILE_JSON_HEADER);
    if (field_of(file, FILE_ROW).start) {
        append_table(file, previous, content);
    } else if (header.start) {
        mfs_encode_fixed(content, header.size, 8);
        append_field(content, header);
    }
    return append_field(content, field_of(file, FILE_CONTENT));
}

/* Keeps the fuzzer within the working folder. */
static char *name_of(const FuzzField *file)
{
    FuzzField field = field_of(file, FILE_NAME);
    char *name = g_strndup((const char *)field.value, MIN(field.size, 100));
    size_t folder = g_str_has_prefix(name, "variables/") || g_str_has_prefix(name, "assets/")
                        ? strcspn(name, "/") + 1
                        : 0;
    char *leaf = g_strdelimit(name + folder, "/", '_');
    if (!g_strv_contains((const char *[]){"", ".", "..", "variables", "assets", NULL}, leaf))
        return name;
    g_free(name);
    return g_strdup("unnamed");
}

char *fuzz_unpack_model(GBytes *input)
{
    char *names[MAX_FILES];
    GString *contents[MAX_FILES];
    size_t count = 0;
    MfsCursor cursor = mfs_cursor(g_bytes_get_data(input, NULL), g_bytes_get_size(input));
    for (FuzzField file; count < MAX_FILES && fuzz_next_field(&cursor, &file); count++) {
        names[count] = name_of(&file);
        contents[count] = content_of(&file, count > 0 ? contents[count - 1] : NULL);
    }
    char *path = g_build_filename(fuzz_empty_folder(), count > 0 ? names[0] : NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        fuzz_put(names[i], contents[i]->str, contents[i]->len);
        g_string_free(contents[i], TRUE);
        g_free(names[i]);
    }
    return path;
}
