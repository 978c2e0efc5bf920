/* Parses the header of one file. */
#include "gguf.h"

#include "modelfs/base/limits.h"

#include <inttypes.h>
#include <string.h>

enum { FIRST_READ = 1 << 16, DEFAULT_ALIGNMENT = 32, NEWEST_VERSION = 3 };

void mfs_gguf_part_free(MfsGgufPart *part)
{
    g_array_unref(part->pairs);
    g_array_unref(part->records);
    g_free(part->header);
    g_free(part);
}

/* Nothing marks a big-endian file, but that its version looks huge. */
static bool parse_version(MfsGgufPart *part, MfsGgufReader *reader, GError **error)
{
    const uint8_t *magic = mfs_cursor_take(&reader->cursor, strlen(MFS_GGUF_MAGIC));
    if (magic && memcmp(magic, MFS_GGUF_MAGIC, strlen(MFS_GGUF_MAGIC)) != 0)
        return mfs_damaged(error, "not a GGUF file");
    uint32_t version = mfs_cursor_uint(&reader->cursor, 4);
    bool is_big_endian = (version & 0xFFFF) == 0;
    part->version = is_big_endian ? GUINT32_SWAP_LE_BE(version) : version;
    part->encoding = reader->encoding =
        (MfsGgufEncoding){is_big_endian, part->version == 1 ? 4 : 8};
    return reader->cursor.failed || (part->version >= 1 && part->version <= NEWEST_VERSION) ||
           mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                    "it is of GGUF version %" PRIu32 ", and modelfs reads versions 1 to %d",
                    part->version, NEWEST_VERSION);
}

static bool parse_pairs(MfsGgufPart *part, MfsGgufReader *reader, uint64_t count, GError **error)
{
    for (uint64_t i = 0; i < count && !reader->cursor.failed; i++) {
        MfsGgufPair pair;
        if (!mfs_gguf_read_pair(reader, &pair, error))
            return false;
        if (!mfs_gguf_span_is(pair.key, MFS_GGUF_FILLER))
            g_array_append_val(part->pairs, pair);
    }
    return true;
}

static bool parse_records(MfsGgufPart *part, MfsGgufReader *reader, uint64_t count, GError **error)
{
    for (uint64_t i = 0; i < count && !reader->cursor.failed; i++) {
        MfsGgufRecord record = {.name = mfs_gguf_read_string(reader)};
        MfsCursor start = reader->cursor;
        uint64_t rank = mfs_gguf_read_uint(reader, 4);
        if (rank > MFS_MAX_RANK)
            return mfs_fail(error, MFS_ERROR_LIMIT,
                            "%.*s: its rank is %" PRIu64 ", and the limit is %d",
                            (int)MIN(record.name.size, 200), record.name.bytes, rank, MFS_MAX_RANK);
        mfs_cursor_take(&reader->cursor, rank * part->encoding.length_width);
        record.type_code = mfs_gguf_read_uint(reader, 4);
        record.description =
            (MfsGgufSpan){(const char *)start.at, start.left - reader->cursor.left};
        record.offset = mfs_gguf_read_uint(reader, 8);
        g_array_append_val(part->records, record);
    }
    return true;
}

static bool parse(MfsGgufPart *part, MfsGgufReader *reader, GError **error)
{
    g_array_set_size(part->pairs, 0);
    g_array_set_size(part->records, 0);
    if (!parse_version(part, reader, error))
        return false;
    uint64_t tensors = mfs_gguf_read_length(reader);
    uint64_t keys = mfs_gguf_read_length(reader);
    if (tensors > MFS_MAX_TENSORS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "it has more than the limit of %d tensors",
                        MFS_MAX_TENSORS);
    if (keys > MFS_GGUF_MAX_KEYS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "it has more than the limit of %d keys",
                        MFS_GGUF_MAX_KEYS);
    return parse_pairs(part, reader, keys, error) && parse_records(part, reader, tensors, error);
}

static bool locate_data(MfsGgufPart *part, uint64_t header_size, GError **error)
{
    part->alignment = mfs_gguf_find_integer(part->pairs, MFS_GGUF_ALIGNMENT, DEFAULT_ALIGNMENT);
    if (part->alignment == 0 || part->alignment > UINT32_MAX)
        return mfs_damaged(error, "%s: its " MFS_GGUF_ALIGNMENT " of %" PRId64 " is impossible",
                           mfs_file_name(part->file), (int64_t)part->alignment);
    part->data_offset = mfs_gguf_pad(part, header_size);
    return true;
}

/* A header does not give its own size, so ever more of the file is read until the header fits. */
static bool read_header(MfsGgufPart *part, GError **error)
{
    const char *name = mfs_file_name(part->file);
    size_t most = mfs_file_size_up_to(part->file, MFS_GGUF_MAX_HEADER_BYTES);
    for (size_t loaded = 0; loaded < most;) {
        size_t size = MIN(MAX(2 * loaded, FIRST_READ), most);
        part->header = g_realloc(part->header, size);
        if (!mfs_file_read(part->file, loaded, part->header + loaded, size - loaded, error))
            return false;
        loaded = size;
        MfsGgufReader reader = {mfs_cursor(part->header, size)};
        if (!parse(part, &reader, error))
            return mfs_fail_within(error, "%s: ", name);
        if (!reader.cursor.failed)
            return locate_data(part, size - reader.cursor.left, error);
    }
    if (most == MFS_GGUF_MAX_HEADER_BYTES)
        return mfs_fail(error, MFS_ERROR_LIMIT, "%s: its header is past the limit of %d bytes",
                        name, MFS_GGUF_MAX_HEADER_BYTES);
    return mfs_damaged(error, "%s is cut off: its %zu bytes end within its header", name, most);
}

MfsGgufPart *mfs_gguf_part_read(MfsFile *file, GError **error)
{
    g_autoptr(MfsGgufPart) part = g_new0(MfsGgufPart, 1);
    part->file = file;
    part->pairs = g_array_new(false, false, sizeof(MfsGgufPair));
    part->records = g_array_new(false, false, sizeof(MfsGgufRecord));
    return read_header(part, error) ? g_steal_pointer(&part) : NULL;
}
