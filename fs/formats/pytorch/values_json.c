/* meta/values.json: what the pickle holds apart from tensors, as far as JSON can say it. */
#include "pytorch.h"

#include "modelfs/base/json.h"

#include <string.h>

enum {
    /* Together these stay within the limit on the nesting of JSON. */
    MAX_DEPTH = 64,
    MAX_REPEATED_BYTES = 256,
    MAX_SCALAR_BYTES = 8,
};

typedef struct {
    size_t start, end; /* in the output; `end` is 0 while the value is being written */
} Written;

typedef struct {
    GString *out;
    GHashTable *written; /* a value that the pickle uses in several places -> Written */
} Writer;

static void append_value(Writer *writer, const MfsPickleValue *value, int depth);

static void append_text(Writer *writer, const char *text)
{
    mfs_json_append_string(writer->out, text, strlen(text));
}

static bool is_full(const Writer *writer)
{
    return writer->out->len > MFS_MAX_JSON_BYTES;
}

static void separate(Writer *writer)
{
    if (!strchr("{[", writer->out->str[writer->out->len - 1]))
        g_string_append_c(writer->out, ',');
}

static void append_member(Writer *writer, const char *key, size_t size, const MfsPickleValue *value,
                          int depth)
{
    separate(writer);
    mfs_json_append_string(writer->out, key, size);
    g_string_append_c(writer->out, ':');
    append_value(writer, value, depth + 1);
}

/* (scheme, scale, zero point), which a quantized tensor's own file does not show. */
static const MfsPickleValue *quantization_of(const MfsPickleValue *value)
{
    bool is_quantized = g_str_equal(mfs_pickle_callee(value), "torch._utils._rebuild_qtensor");
    return is_quantized ? mfs_pickle_argument(value, 4) : NULL;
}

static void append_members(Writer *writer, const MfsPickleValue *dict, int depth)
{
    for (size_t i = 0; i < dict->count && !is_full(writer); i++) {
        const MfsPickleItem *item = &dict->items[i];
        if (!item->key || (mfs_torch_is_tensor(item->value) && !quantization_of(item->value)))
            continue;
        g_autoptr(GString) key = g_string_new(NULL);
        mfs_pickle_append_key(key, item->key);
        append_member(writer, key->str, key->len, item->value, depth);
    }
}

static void append_list(Writer *writer, const MfsPickleValue *list, int depth)
{
    g_string_append_c(writer->out, '[');
    for (size_t i = 0; i < list->count && !is_full(writer); i++) {
        separate(writer);
        append_value(writer, list->items[i].value, depth + 1);
    }
    g_string_append_c(writer->out, ']');
}

/* False unless `value` is one of NumPy's real numbers. */
static bool append_scalar(Writer *writer, const MfsPickleValue *value)
{
    MfsNpyHeader header;
    g_autoptr(GBytes) bytes = mfs_torch_parse_array(value, &header);
    if (!bytes || g_bytes_get_size(bytes) != header.width || header.width > MAX_SCALAR_BYTES ||
        !header.type->npy || header.type->kind == MFS_KIND_COMPLEX)
        return false;
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } stored = {0};
    memcpy(&stored, g_bytes_get_data(bytes, NULL), header.width);
    mfs_tensor_swap_bytes(&stored, header.width, header.is_big_endian ? header.width : 0);
    MfsPickleValue number = {MFS_PICKLE_FLOAT, .real = stored.wide};
    if (header.type->kind != MFS_KIND_FLOAT) {
        uint64_t sign = header.type->npy[0] == 'i' ? UINT64_C(1) << (8 * header.width - 1) : 0;
        if (!sign) {
            g_string_append_printf(writer->out, "%" G_GUINT64_FORMAT, stored.bits);
            return true;
        }
        number =
            (MfsPickleValue){MFS_PICKLE_INTEGER, .integer = (int64_t)((stored.bits ^ sign) - sign)};
    } else if (header.width < sizeof stored.wide) {
        float narrow = stored.narrow;
        if (header.width < sizeof narrow)
            header.type->decode(&stored, 1, &narrow);
        number.real = narrow;
    }
    mfs_pickle_append_number(writer->out, &number);
    return true;
}

static void append_object(Writer *writer, const MfsPickleValue *object, int depth)
{
    const MfsPickleCall *call = object->call;
    g_string_append_c(writer->out, '{');
    append_member(writer, "__class__", strlen("__class__"), call->callee, depth);
    if (mfs_pickle_at(call->arguments, 0))
        append_member(writer, "__args__", strlen("__args__"), call->arguments, depth);
    if (mfs_pickle_is_dict(call->state))
        append_members(writer, call->state, depth);
    else if (call->state)
        append_member(writer, "__state__", strlen("__state__"), call->state, depth);
    g_string_append_c(writer->out, '}');
}

static void append_container(Writer *writer, const MfsPickleValue *value, int depth)
{
    if (quantization_of(value)) {
        append_value(writer, quantization_of(value), depth + 1);
    } else if (mfs_torch_is_tensor(value)) {
        g_string_append(writer->out, "null");
    } else if (value->type == MFS_PICKLE_PERSISTENT) {
        /* A legacy file names a module's class by ("module", class, file, source). */
        append_value(writer, mfs_pickle_at(mfs_pickle_at(value, 0), 1), depth + 1);
    } else if (mfs_pickle_is_dict(value)) {
        g_string_append_c(writer->out, '{');
        append_members(writer, value, depth);
        g_string_append_c(writer->out, '}');
    } else if (!value->call || value->count > 0) {
        append_list(writer, value, depth);
    } else if (!append_scalar(writer, value)) {
        append_object(writer, value, depth);
    }
}

static void append_anew(Writer *writer, const MfsPickleValue *value, int depth)
{
    GString *out = writer->out;
    g_autoptr(GBytes) bytes = mfs_pickle_bytes(value, UINT32_MAX);
    if (value->type == MFS_PICKLE_STRING || value->type == MFS_PICKLE_GLOBAL)
        mfs_json_append_string(out, value->bytes, value->count);
    else if (bytes)
        g_string_append_printf(out, "\"<%zu bytes>\"", g_bytes_get_size(bytes));
    else if (value->type == MFS_PICKLE_BOOLEAN)
        g_string_append(out, value->integer ? "true" : "false");
    else if (!mfs_pickle_has_items(value))
        mfs_pickle_append_number(out, value);
    else if (depth >= MAX_DEPTH)
        append_text(writer, "<nested too deeply>");
    else
        append_container(writer, value, depth);
}

/* A value that was written before is repeated only if it is short, which bounds the output. */
static void append_value(Writer *writer, const MfsPickleValue *value, int depth)
{
    GString *out = writer->out;
    Written *written =
        value && value->is_shared ? g_hash_table_lookup(writer->written, value) : NULL;
    if (!value || value->type == MFS_PICKLE_NONE) {
        g_string_append(out, "null");
    } else if (written && written->end > 0 && written->end - written->start <= MAX_REPEATED_BYTES) {
        g_string_append_len(out, out->str + written->start,
                            (gssize)(written->end - written->start));
    } else if (written) {
        append_text(writer, "<the same as above>");
    } else if (value->is_shared) {
        written = g_new(Written, 1);
        *written = (Written){out->len};
        g_hash_table_insert(writer->written, (void *)value, written);
        append_anew(writer, value, depth);
        written->end = out->len;
    } else {
        append_anew(writer, value, depth);
    }
}

/* The shards of a model are parts of one dict. */
GBytes *mfs_torch_render_values(const void *context, GError **error)
{
    const MfsShards *shards = context;
    g_autoptr(GString) out = g_string_new(shards->index ? "{" : "");
    g_autoptr(GHashTable) written = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Writer writer = {out, written};
    for (guint i = 0; i < shards->shards->len; i++) {
        const MfsTorchFile *file = ((const MfsShard *)shards->shards->pdata[i])->state;
        if (!shards->index)
            append_value(&writer, file->main.pickle->root, 0);
        else if (file && mfs_pickle_is_dict(file->main.pickle->root))
            append_members(&writer, file->main.pickle->root, 0);
    }
    g_string_append(out, shards->index ? "}" : "");
    if (!is_full(&writer))
        return g_string_free_to_bytes(g_steal_pointer(&out));
    g_set_error(error, MFS_ERROR, MFS_ERROR_LIMIT, "its values pass the limit of %d bytes of JSON",
                MFS_MAX_JSON_BYTES);
    return NULL;
}
