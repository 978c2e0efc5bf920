/* Shows metadata as JSON. Every number reads back as the value that is stored. */
#include "pairs.h"

#include "modelfs/base/limits.h"
#include "modelfs/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void append_real(GString *out, uint64_t bits, MfsGgufType type)
{
    float narrow;
    double value;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&value, &bits, sizeof value);
    if (type == MFS_GGUF_F32)
        value = narrow;
    if (!isfinite(value)) {
        g_string_append(out, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    size_t start = out->len;
    mfs_text_append_real(out, value, type == MFS_GGUF_F32);
    /* So that the value is still taken for a float if it is copied to a new key. */
    if (!strpbrk(out->str + start, ".e"))
        g_string_append(out, ".0");
}

static void append_array(GString *out, MfsGgufReader *reader)
{
    MfsGgufType type = (MfsGgufType)mfs_gguf_read_uint(reader, 4);
    uint64_t count = mfs_gguf_read_length(reader);
    g_string_append_c(out, '[');
    for (uint64_t i = 0; i < count && out->len <= MFS_MAX_JSON_BYTES; i++) {
        if (i > 0)
            g_string_append_c(out, ',');
        mfs_gguf_append_json(out, reader, type);
    }
    g_string_append_c(out, ']');
}

void mfs_gguf_append_json(GString *out, MfsGgufReader *reader, MfsGgufType type)
{
    const MfsGgufTypeInfo *info = &mfs_gguf_types[type];
    if (type == MFS_GGUF_ARRAY) {
        append_array(out, reader);
    } else if (type == MFS_GGUF_STRING) {
        MfsGgufSpan text = mfs_gguf_read_string(reader);
        mfs_json_append_string(out, text.bytes, text.size);
    } else if (type == MFS_GGUF_BOOL) {
        g_string_append(out, mfs_gguf_read_uint(reader, 1) ? "true" : "false");
    } else if (info->is_signed) {
        g_string_append_printf(out, "%" PRId64, (int64_t)mfs_gguf_read_integer(reader, type));
    } else if (info->is_integer) {
        g_string_append_printf(out, "%" PRIu64, mfs_gguf_read_integer(reader, type));
    } else {
        append_real(out, mfs_gguf_read_uint(reader, info->width), type);
    }
}

GBytes *mfs_gguf_pairs_to_json(const GArray *pairs, GError **error)
{
    g_autoptr(GString) out = g_string_new("{");
    for (guint i = 0; i < pairs->len && out->len <= MFS_MAX_JSON_BYTES; i++) {
        MfsGgufPair pair = g_array_index(pairs, MfsGgufPair, i);
        if (i > 0)
            g_string_append_c(out, ',');
        mfs_json_append_string(out, pair.key.bytes, pair.key.size);
        g_string_append_c(out, ':');
        mfs_gguf_append_json(out, &pair.value, pair.type);
    }
    g_string_append_c(out, '}');
    if (out->len <= MFS_MAX_JSON_BYTES)
        return g_string_free_to_bytes(g_steal_pointer(&out));
    g_set_error(error, MFS_ERROR, MFS_ERROR_LIMIT,
                "the metadata is past the limit of %d bytes of JSON", MFS_MAX_JSON_BYTES);
    return NULL;
}
