#include "pairs.h"

#include "modelfs/base/encode.h"
#include "modelfs/base/limits.h"

#include <inttypes.h>
#include <string.h>

const MfsGgufTypeInfo mfs_gguf_types[MFS_GGUF_TYPES] = {
    [MFS_GGUF_U8] = {"u8", 1, true},   [MFS_GGUF_I8] = {"i8", 1, true, true},
    [MFS_GGUF_U16] = {"u16", 2, true}, [MFS_GGUF_I16] = {"i16", 2, true, true},
    [MFS_GGUF_U32] = {"u32", 4, true}, [MFS_GGUF_I32] = {"i32", 4, true, true},
    [MFS_GGUF_U64] = {"u64", 8, true}, [MFS_GGUF_I64] = {"i64", 8, true, true},
    [MFS_GGUF_F32] = {"f32", 4},       [MFS_GGUF_F64] = {"f64", 8},
    [MFS_GGUF_BOOL] = {"bool", 1},     [MFS_GGUF_STRING] = {"string"},
    [MFS_GGUF_ARRAY] = {"array"},
};

/* Converts between little-endian and the file's order, in either direction. */
static uint64_t reorder(MfsGgufEncoding encoding, uint64_t value, size_t width)
{
    return encoding.is_big_endian ? GUINT64_SWAP_LE_BE(value) >> (64 - 8 * width) : value;
}

uint64_t mfs_gguf_read_uint(MfsGgufReader *reader, size_t width)
{
    return reorder(reader->encoding, mfs_cursor_uint(&reader->cursor, width), width);
}

uint64_t mfs_gguf_read_integer(MfsGgufReader *reader, MfsGgufType type)
{
    size_t width = mfs_gguf_types[type].width;
    uint64_t sign = mfs_gguf_types[type].is_signed ? (uint64_t)1 << (8 * width - 1) : 0;
    return (mfs_gguf_read_uint(reader, width) ^ sign) - sign;
}

uint64_t mfs_gguf_read_length(MfsGgufReader *reader)
{
    return mfs_gguf_read_uint(reader, reader->encoding.length_width);
}

MfsGgufSpan mfs_gguf_read_string(MfsGgufReader *reader)
{
    uint64_t size = mfs_gguf_read_length(reader);
    const char *bytes = (const char *)mfs_cursor_take(&reader->cursor, size);
    return bytes ? (MfsGgufSpan){bytes, size} : (MfsGgufSpan){""};
}

static bool read_type(MfsGgufReader *reader, MfsGgufType *type, GError **error)
{
    uint64_t code = mfs_gguf_read_uint(reader, 4);
    if (code >= MFS_GGUF_TYPES)
        return mfs_damaged(error, "its value has the unknown type %" PRIu64, code);
    *type = (MfsGgufType)code;
    return true;
}

static bool skip_values(MfsGgufReader *reader, MfsGgufType type, uint64_t count, int depth,
                        GError **error)
{
    size_t width = mfs_gguf_types[type].width;
    if (width > 0) {
        mfs_cursor_take(&reader->cursor, MIN(count, UINT64_MAX / width) * width);
        return true;
    }
    if (type == MFS_GGUF_ARRAY && depth == MFS_MAX_NESTING)
        return mfs_fail(error, MFS_ERROR_LIMIT, "its arrays nest deeper than the limit of %d",
                        MFS_MAX_NESTING);
    for (uint64_t i = 0; i < count && !reader->cursor.failed; i++) {
        MfsGgufType item_type;
        if (type == MFS_GGUF_STRING)
            mfs_gguf_read_string(reader);
        else if (!read_type(reader, &item_type, error) ||
                 !skip_values(reader, item_type, mfs_gguf_read_length(reader), depth + 1, error))
            return false;
    }
    return true;
}

static bool take_value(MfsGgufReader *reader, MfsGgufType type, MfsGgufReader *value,
                       GError **error)
{
    *value = *reader;
    bool is_sound = skip_values(reader, type, 1, 0, error);
    value->cursor.left -= reader->cursor.left;
    return is_sound;
}

MfsGgufReader mfs_gguf_read_value(MfsGgufReader *reader, MfsGgufType type)
{
    MfsGgufReader value;
    take_value(reader, type, &value, NULL);
    return value;
}

bool mfs_gguf_read_pair(MfsGgufReader *reader, MfsGgufPair *pair, GError **error)
{
    MfsCursor start = reader->cursor;
    pair->key = mfs_gguf_read_string(reader);
    if (!read_type(reader, &pair->type, error) ||
        !take_value(reader, pair->type, &pair->value, error))
        return mfs_fail_within(error, "the key %.*s: ", (int)MIN(pair->key.size, 200),
                               pair->key.bytes);
    pair->whole = (MfsGgufSpan){(const char *)start.at, start.left - reader->cursor.left};
    return true;
}

bool mfs_gguf_span_is(MfsGgufSpan span, const char *text)
{
    return span.size == strlen(text) && memcmp(span.bytes, text, span.size) == 0;
}

const MfsGgufPair *mfs_gguf_find(const GArray *pairs, const char *key)
{
    for (guint i = 0; i < pairs->len; i++) {
        if (mfs_gguf_span_is(g_array_index(pairs, MfsGgufPair, i).key, key))
            return &g_array_index(pairs, MfsGgufPair, i);
    }
    return NULL;
}

uint64_t mfs_gguf_find_integer(const GArray *pairs, const char *key, uint64_t fallback)
{
    const MfsGgufPair *pair = mfs_gguf_find(pairs, key);
    if (!pair || !mfs_gguf_types[pair->type].is_integer)
        return fallback;
    MfsGgufReader value = pair->value;
    return mfs_gguf_read_integer(&value, pair->type);
}

MfsGgufSpan mfs_gguf_find_string(const GArray *pairs, const char *key)
{
    const MfsGgufPair *pair = mfs_gguf_find(pairs, key);
    if (!pair || pair->type != MFS_GGUF_STRING)
        return (MfsGgufSpan){""};
    MfsGgufReader value = pair->value;
    return mfs_gguf_read_string(&value);
}

void mfs_gguf_write_uint(MfsGgufWriter writer, uint64_t value, size_t width)
{
    mfs_encode_fixed(writer.out, reorder(writer.encoding, value, width), width);
}

void mfs_gguf_write_length(MfsGgufWriter writer, uint64_t length)
{
    mfs_gguf_write_uint(writer, length, writer.encoding.length_width);
}

void mfs_gguf_write_span(MfsGgufWriter writer, MfsGgufSpan span)
{
    g_string_append_len(writer.out, span.bytes, (gssize)span.size);
}

void mfs_gguf_write_string(MfsGgufWriter writer, MfsGgufSpan text)
{
    mfs_gguf_write_length(writer, text.size);
    mfs_gguf_write_span(writer, text);
}

void mfs_gguf_write_key(MfsGgufWriter writer, const char *key, MfsGgufType type)
{
    mfs_gguf_write_string(writer, (MfsGgufSpan){key, strlen(key)});
    mfs_gguf_write_uint(writer, type, 4);
}
