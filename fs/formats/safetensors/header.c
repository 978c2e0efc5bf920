/* Reads one file's header, with the checks that the reference library makes. */
#include "safetensors.h"

#include "modelfs/base/cursor.h"
#include "modelfs/base/limits.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    MfsModel *model;
    MfsShard *shard;
    uint64_t data_start;
    GString *name;
} Reader;

/* The format has no magic number: a file starts with a length, which is not text, and a "{". */
bool mfs_safetensors_is_file(MfsFile *file)
{
    char bytes[64];
    size_t size = mfs_file_size_up_to(file, sizeof bytes);
    if (size <= LENGTH_BYTES || !mfs_file_read(file, 0, bytes, size, NULL) ||
        g_utf8_validate_len(bytes, LENGTH_BYTES, NULL))
        return false;
    size_t at = LENGTH_BYTES;
    while (at < size - 1 && g_ascii_isspace(bytes[at]))
        at++;
    if (bytes[at++] != '{')
        return false;
    return at == size || bytes[at] == '"' || bytes[at] == '}' || g_ascii_isspace(bytes[at]);
}

static MfsJson *load_header(MfsFile *file, uint64_t *data_start, GError **error)
{
    uint8_t prefix[LENGTH_BYTES];
    if (!mfs_file_read(file, 0, prefix, sizeof prefix, error))
        return NULL;
    MfsCursor cursor = mfs_cursor(prefix, sizeof prefix);
    uint64_t length = mfs_cursor_uint(&cursor, LENGTH_BYTES);
    if (length > MFS_MAX_JSON_BYTES) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_LIMIT,
                    "%s: a header of %" PRIu64 " bytes, past the limit of %d", mfs_file_name(file),
                    length, MFS_MAX_JSON_BYTES);
        return NULL;
    }
    *data_start = LENGTH_BYTES + length;
    g_autoptr(GBytes) text = mfs_file_load(file, LENGTH_BYTES, length, error);
    if (!text)
        return NULL;
    MfsJson *header = mfs_json_parse(text, error);
    if (!header)
        g_prefix_error(error, "%s: header: ", mfs_file_name(file));
    return header;
}

/* An escape can stand for half a surrogate pair, so it is the decoded text that must be valid. */
static bool is_unicode_string(const MfsJsonValue *value)
{
    size_t size;
    g_autofree char *text = mfs_json_string(value, &size);
    if (!text)
        return false;
    for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
        if (!g_utf8_validate(text + at, -1, NULL))
            return false;
    }
    return true;
}

bool mfs_safetensors_check_metadata(const MfsJsonValue *metadata, MfsErrorCode code, GError **error)
{
    if (!mfs_json_is(metadata, MFS_JSON_OBJECT))
        return mfs_fail(error, code, METADATA_KEY " is not an object");
    MFS_JSON_FOREACH (key, metadata) {
        if (!is_unicode_string(key) || !is_unicode_string(mfs_json_value_of(key))) {
            g_autofree char *name = mfs_json_string(key, NULL);
            return mfs_fail(error, code, METADATA_KEY ": \"%s\" is not a UTF-8 string", name);
        }
    }
    return true;
}

static bool read_metadata(MfsShard *shard, const MfsJsonValue *metadata, GError **error)
{
    if (mfs_json_is(metadata, MFS_JSON_NULL))
        return true;
    if (shard->state)
        return mfs_damaged(error, "the header has " METADATA_KEY " twice");
    if (!mfs_safetensors_check_metadata(metadata, MFS_ERROR_DAMAGED, error))
        return false;
    size_t size;
    const char *text = mfs_json_span(metadata, &size);
    shard->state = g_bytes_new(text, size);
    return true;
}

/* Gives the number of items, or -1 unless `array` is an array of sizes. Stores at most `room`. */
static int read_sizes(const MfsJsonValue *array, uint64_t *sizes, int room)
{
    if (!mfs_json_is(array, MFS_JSON_ARRAY))
        return -1;
    int count = 0;
    MFS_JSON_FOREACH (item, array) {
        int64_t size;
        if (!mfs_json_integer(item, &size) || size < 0)
            return -1;
        if (count < room)
            sizes[count] = (uint64_t)size;
        count++;
    }
    return count;
}

static bool check_size(MfsShape shape, unsigned bits, uint64_t stored, GError **error)
{
    uint64_t total_bits;
    if (!mfs_shape_size(shape, bits, &total_bits, error))
        return false;
    if (total_bits % 8 != 0)
        return mfs_damaged(error, "its elements do not fill whole bytes");
    if (total_bits / 8 != stored)
        return mfs_damaged(error,
                           "dtype and shape need %" PRIu64 " bytes, but data_offsets span %" PRIu64,
                           total_bits / 8, stored);
    return true;
}

static bool read_tensor(const Reader *reader, const MfsJsonValue *info, MfsTensor *tensor,
                        uint64_t *dims, GError **error)
{
    const MfsJsonValue *code = mfs_json_get(info, "dtype");
    if (!mfs_json_is(code, MFS_JSON_STRING))
        return mfs_damaged(error, "it has no dtype");
    unsigned bits = mfs_safetensors_parse_dtype(code, &tensor->dtype);
    if (bits == 0) {
        g_autofree char *text = mfs_json_string(code, NULL);
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "unknown dtype \"%s\"", text);
    }
    tensor->shape = (MfsShape){read_sizes(mfs_json_get(info, "shape"), dims, MFS_MAX_RANK), dims};
    if (tensor->shape.rank < 0)
        return mfs_damaged(error, "its shape is not a list of sizes");
    uint64_t range[2];
    if (read_sizes(mfs_json_get(info, "data_offsets"), range, 2) != 2 || range[1] < range[0])
        return mfs_damaged(error, "its data_offsets are not a start and an end");
    tensor->data =
        mfs_data_of_range(reader->shard->file, reader->data_start + range[0], range[1] - range[0]);
    return check_size(tensor->shape, bits, tensor->data.size, error);
}

static const char *extra_fields(MfsCatalogue *catalogue, const MfsJsonValue *info)
{
    if (mfs_json_count(info) == 3)
        return "";
    g_autoptr(GString) fields = g_string_new(NULL);
    MFS_JSON_FOREACH (key, info) {
        if (mfs_json_equals(key, "dtype") || mfs_json_equals(key, "shape") ||
            mfs_json_equals(key, "data_offsets"))
            continue;
        size_t size;
        const char *start = mfs_json_span(key, &size);
        const char *value = mfs_json_span(mfs_json_value_of(key), &size);
        g_string_append_c(fields, ',');
        g_string_append_len(fields, start, value + size - start);
    }
    return mfs_catalogue_printf(catalogue, "%s", fields->str);
}

static bool add_tensor(const Reader *reader, const MfsJsonValue *key, GError **error)
{
    MfsCatalogue *catalogue = reader->model->catalogue;
    size_t size;
    g_autofree char *text = mfs_json_string(key, &size);
    if (!mfs_safetensors_name(reader->model, key, reader->name))
        return mfs_damaged(error, "tensor %s: its key is not UTF-8", text);
    uint64_t dims[MFS_MAX_RANK];
    MfsEntry entry = {
        .kind = MFS_ENTRY_TENSOR,
        .name = reader->name->str,
        .key = mfs_catalogue_key(catalogue, text, size),
        .duplicate_harm = "loaders refuse the model, or keep only one of them",
        .origin = (void *)extra_fields(catalogue, mfs_json_value_of(key)),
    };
    if (!read_tensor(reader, mfs_json_value_of(key), &entry.tensor, dims, error))
        return mfs_fail_within(error, "tensor %s: ", text);
    MfsEntry *added = mfs_catalogue_add(catalogue, &entry, error);
    if (added)
        g_ptr_array_add(reader->shard->entries, added);
    return added != NULL;
}

static int by_range(const void *left, const void *right)
{
    const MfsData *a = &(*(const MfsEntry *const *)left)->tensor.data;
    const MfsData *b = &(*(const MfsEntry *const *)right)->tensor.data;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

/* The reference library sees only the last of a repeated key, so it accepts two on one range. */
static bool is_repeat(const MfsEntry *a, const MfsEntry *b)
{
    return by_range(&a, &b) == 0 && strcmp(a->key, b->key) == 0;
}

/* The tensors must follow one another from the header's end. Gives where the last one ends. */
static bool check_tiling(const Reader *reader, uint64_t *end, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_copy(reader->shard->entries, NULL, NULL);
    g_ptr_array_sort(entries, by_range);
    const MfsEntry *previous = NULL;
    *end = reader->data_start;
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        const MfsData *data = &entry->tensor.data;
        if (data->offset > *end)
            return mfs_damaged(error, "tensor %s: a gap of %" PRIu64 " bytes comes before it",
                               entry->key, data->offset - *end);
        if (previous && data->offset < *end && !is_repeat(previous, entry))
            return mfs_damaged(error, "tensor %s: it overlaps %s", entry->key, previous->key);
        *end = data->offset + data->size;
        previous = entry;
    }
    return true;
}

static bool read_members(const Reader *reader, const MfsJsonValue *header, GError **error)
{
    if (!mfs_json_is(header, MFS_JSON_OBJECT))
        return mfs_damaged(error, "the header is not an object");
    MFS_JSON_FOREACH (key, header) {
        bool is_read = mfs_json_equals(key, METADATA_KEY)
                           ? read_metadata(reader->shard, mfs_json_value_of(key), error)
                           : add_tensor(reader, key, error);
        if (!is_read)
            return false;
    }
    return true;
}

bool mfs_safetensors_read_header(void *model, MfsShard *shard, GError **error)
{
    if (!mfs_safetensors_is_file(shard->file))
        return mfs_damaged(error, "%s: not a safetensors file", shard->name);
    g_autoptr(GString) name = g_string_new(NULL);
    Reader reader = {.model = model, .shard = shard, .name = name};
    g_autoptr(MfsJson) header = load_header(shard->file, &reader.data_start, error);
    if (!header)
        return false;
    uint64_t end;
    if (!read_members(&reader, mfs_json_root(header), error) || !check_tiling(&reader, &end, error))
        return mfs_fail_within(error, "%s: ", shard->name);
    if (end < mfs_file_size(shard->file))
        return mfs_damaged(error, "%s: %" PRIu64 " bytes follow the last tensor", shard->name,
                           mfs_file_size(shard->file) - end);
    return mfs_file_check_range(shard->file, 0, end, error);
}
