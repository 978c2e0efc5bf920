/*
 * Turns edited JSON back into typed pairs. JSON has lost the types, and some bytes too (a NaN's
 * payload, text that is not UTF-8), so each value is written with its old one beside it.
 */
#include "pairs.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

/* The writing of one key's value. */
typedef struct {
    MfsGgufWriter writer;
    bool drops_invalid_text; /* a string that is not UTF-8 was changed or moved */
    bool adds_replacement;   /* a new string has U+FFFD, which is how such bytes are shown */
} Conversion;

static bool write_value(Conversion *conversion, MfsGgufType type, const MfsJsonValue *json,
                        const MfsGgufReader *old, GError **error);

static bool refuse_value(MfsGgufType type, const MfsJsonValue *json, const char *wanted,
                         GError **error)
{
    size_t size;
    const char *text = mfs_json_span(json, &size);
    return mfs_refuse(error, "its type is %s, which cannot hold %.*s; write %s",
                      mfs_gguf_types[type].name, (int)MIN(size, 40), text, wanted);
}

static bool write_integer(MfsGgufWriter writer, MfsGgufType type, const MfsJsonValue *json,
                          GError **error)
{
    const MfsGgufTypeInfo *info = &mfs_gguf_types[type];
    uint64_t most = UINT64_MAX >> (64 - 8 * info->width + info->is_signed);
    int64_t least = info->is_signed ? -(int64_t)most - 1 : 0;
    g_autofree char *text = mfs_json_text(json);
    guint64 value;
    if (info->is_signed
            ? g_ascii_string_to_signed(text, 10, least, (int64_t)most, (gint64 *)&value, NULL)
            : g_ascii_string_to_unsigned(text, 10, 0, most, &value, NULL)) {
        mfs_gguf_write_uint(writer, value, info->width);
        return true;
    }
    g_autofree char *range =
        g_strdup_printf("a whole number from %" PRId64 " to %" PRIu64, least, most);
    return refuse_value(type, json, range, error);
}

static bool write_real(MfsGgufWriter writer, MfsGgufType type, const MfsJsonValue *json,
                       GError **error)
{
    if (!mfs_json_is(json, MFS_JSON_NUMBER))
        return refuse_value(type, json, "a number", error);
    g_autofree char *text = mfs_json_text(json);
    double value = g_ascii_strtod(text, NULL);
    float narrow = (float)value;
    if (isinf(type == MFS_GGUF_F32 ? narrow : value) && !g_str_has_suffix(text, "Infinity"))
        return refuse_value(type, json, "a smaller number", error);
    uint64_t bits = 0;
    if (type == MFS_GGUF_F32)
        memcpy(&bits, &narrow, sizeof narrow);
    else
        memcpy(&bits, &value, sizeof value);
    mfs_gguf_write_uint(writer, bits, mfs_gguf_types[type].width);
    return true;
}

static bool write_string(MfsGgufWriter writer, const MfsJsonValue *json, GError **error)
{
    size_t size;
    g_autofree char *text = mfs_json_string(json, &size);
    if (!text)
        return refuse_value(MFS_GGUF_STRING, json, "text in double quotes", error);
    mfs_gguf_write_string(writer, (MfsGgufSpan){text, size});
    return true;
}

static bool write_scalar(MfsGgufWriter writer, MfsGgufType type, const MfsJsonValue *json,
                         GError **error)
{
    if (type == MFS_GGUF_STRING)
        return write_string(writer, json, error);
    if (mfs_gguf_types[type].is_integer)
        return write_integer(writer, type, json, error);
    if (type != MFS_GGUF_BOOL)
        return write_real(writer, type, json, error);
    mfs_gguf_write_uint(writer, mfs_json_is_true(json), 1);
    return mfs_json_is(json, MFS_JSON_BOOLEAN) || refuse_value(type, json, "true or false", error);
}

/* The type of a new value. What fits no type is then refused as not being a string. */
static MfsGgufType choose_type(const MfsJsonValue *json)
{
    if (mfs_json_is(json, MFS_JSON_ARRAY))
        return MFS_GGUF_ARRAY;
    if (!mfs_json_is(json, MFS_JSON_NUMBER))
        return mfs_json_is(json, MFS_JSON_BOOLEAN) ? MFS_GGUF_BOOL : MFS_GGUF_STRING;
    g_autofree char *text = mfs_json_text(json);
    if (text[strspn(text, "-0123456789")])
        return MFS_GGUF_F32;
    return *text == '-' ? MFS_GGUF_I32 : MFS_GGUF_U32;
}

/* The codes of u32, i32 and f32 ascend, so the greatest is the one that all the numbers fit. */
static MfsGgufType choose_item_type(const MfsJsonValue *array)
{
    MfsGgufType type = MFS_GGUF_U32;
    MFS_JSON_FOREACH (item, array) {
        MfsGgufType own = choose_type(item);
        type = MAX(type, own);
    }
    return type;
}

static void note_dropped(Conversion *conversion, MfsGgufType type, MfsGgufReader old)
{
    if (type != MFS_GGUF_STRING)
        return;
    MfsGgufSpan text = mfs_gguf_read_string(&old);
    conversion->drops_invalid_text |= !g_utf8_validate_len(text.bytes, text.size, NULL);
}

static bool write_array(Conversion *conversion, const MfsJsonValue *json, const MfsGgufReader *old,
                        GError **error)
{
    if (!mfs_json_is(json, MFS_JSON_ARRAY))
        return refuse_value(MFS_GGUF_ARRAY, json, "a list in square brackets", error);
    MfsGgufReader old_items = old ? *old : (MfsGgufReader){0};
    MfsGgufType type =
        old ? (MfsGgufType)mfs_gguf_read_uint(&old_items, 4) : choose_item_type(json);
    uint64_t old_count = old ? mfs_gguf_read_length(&old_items) : 0;
    size_t count = mfs_json_count(json);
    if (type == MFS_GGUF_ARRAY && count > old_count)
        return mfs_refuse(error, "ggml does not read an array within an array; use a flat one");
    mfs_gguf_write_uint(conversion->writer, type, 4);
    mfs_gguf_write_length(conversion->writer, count);
    const MfsJsonValue *item = mfs_json_first(json);
    for (size_t i = 0; i < MAX(count, old_count); i++, item = mfs_json_next(item)) {
        MfsGgufReader old_item = i < old_count ? mfs_gguf_read_value(&old_items, type) : old_items;
        if (!item)
            note_dropped(conversion, type, old_item);
        else if (!write_value(conversion, type, item, i < old_count ? &old_item : NULL, error))
            return mfs_fail_within(error, "item %zu: ", i);
    }
    return true;
}

static bool are_shown_alike(MfsGgufType type, MfsGgufReader a, MfsGgufReader b)
{
    if (a.cursor.left == b.cursor.left && memcmp(a.cursor.at, b.cursor.at, a.cursor.left) == 0)
        return true;
    g_autoptr(GString) json_a = g_string_new(NULL);
    g_autoptr(GString) json_b = g_string_new(NULL);
    mfs_gguf_append_json(json_a, &a, type);
    mfs_gguf_append_json(json_b, &b, type);
    return g_string_equal(json_a, json_b);
}

/* `old` is NULL for a new value. */
static bool write_value(Conversion *conversion, MfsGgufType type, const MfsJsonValue *json,
                        const MfsGgufReader *old, GError **error)
{
    if (type == MFS_GGUF_ARRAY)
        return write_array(conversion, json, old, error);
    GString *out = conversion->writer.out;
    size_t start = out->len;
    if (!write_scalar(conversion->writer, type, json, error))
        return false;
    MfsGgufReader new = {mfs_cursor(out->str + start, out->len - start),
                         conversion->writer.encoding};
    if (old && are_shown_alike(type, *old, new)) {
        g_string_truncate(out, start);
        g_string_append_len(out, (const char *)old->cursor.at, (gssize)old->cursor.left);
        return true;
    }
    if (old)
        note_dropped(conversion, type, *old);
    if (type == MFS_GGUF_STRING && memmem(new.cursor.at, new.cursor.left, REPLACEMENT_CHARACTER, 3))
        conversion->adds_replacement = true;
    return true;
}

/* `old` is NULL for a new key. */
static bool write_pair(MfsGgufWriter writer, MfsGgufSpan key, const MfsJsonValue *json,
                       const MfsGgufPair *old, GError **error)
{
    if (!old && (key.size == 0 || mfs_gguf_span_is(key, MFS_GGUF_FILLER)))
        return mfs_refuse(error, "a key cannot have this name; choose another");
    if (mfs_json_is(json, MFS_JSON_NULL) || mfs_json_is(json, MFS_JSON_OBJECT))
        return mfs_refuse(error, "GGUF has no null and no objects; write a number, text, true, "
                                 "false or a list, or leave the key out");
    MfsGgufType type = old ? old->type : choose_type(json);
    mfs_gguf_write_string(writer, old ? old->key : key);
    mfs_gguf_write_uint(writer, type, 4);
    Conversion conversion = {writer};
    if (!write_value(&conversion, type, json, old ? &old->value : NULL, error))
        return false;
    return !(conversion.drops_invalid_text && conversion.adds_replacement) ||
           mfs_refuse(error, "it has bytes that are not UTF-8, which JSON shows as U+FFFD, and "
                             "they would be lost; leave those strings as and where they are");
}

static char *shown_key(MfsGgufSpan key)
{
    GString *text = g_string_new(NULL);
    mfs_json_append_string(text, key.bytes, key.size);
    return g_string_free(text, false);
}

/* Maps each key, as JSON shows it, to a GQueue of its pairs: a faulty file can repeat a key. */
static GHashTable *index_pairs(const GArray *pairs)
{
    GHashTable *index =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
    for (guint i = 0; i < pairs->len; i++) {
        MfsGgufPair *pair = &g_array_index(pairs, MfsGgufPair, i);
        g_autofree char *key = shown_key(pair->key);
        GQueue *queue = g_hash_table_lookup(index, key);
        if (!queue)
            g_hash_table_insert(index, g_steal_pointer(&key), queue = g_queue_new());
        g_queue_push_tail(queue, pair);
    }
    return index;
}

bool mfs_gguf_pairs_from_json(MfsGgufWriter writer, const MfsJsonValue *object, const GArray *shown,
                              const GArray *stored, GError **error)
{
    if (!mfs_json_is(object, MFS_JSON_OBJECT))
        return mfs_refuse(error, "it is not a JSON object; write one member for each key");
    if (mfs_json_count(object) > MFS_GGUF_MAX_KEYS)
        return mfs_refuse(error, "it has more than the limit of %d keys", MFS_GGUF_MAX_KEYS);
    g_autoptr(GHashTable) known = index_pairs(shown);
    g_autoptr(GHashTable) known_before = index_pairs(stored);
    MFS_JSON_FOREACH (member, object) {
        size_t size;
        g_autofree char *text = mfs_json_string(member, &size);
        g_autofree char *key = shown_key((MfsGgufSpan){text, size});
        GQueue *olds = g_hash_table_lookup(known, key);
        if (!olds)
            olds = g_hash_table_lookup(known_before, key);
        if (olds && g_queue_is_empty(olds))
            return mfs_refuse(error, "%s: ggml refuses a repeated key; write it once", key);
        if (!write_pair(writer, (MfsGgufSpan){text, size}, mfs_json_value_of(member),
                        olds ? g_queue_pop_head(olds) : NULL, error))
            return mfs_fail_within(error, "%s: ", key);
        if (!olds)
            g_hash_table_insert(known, g_steal_pointer(&key), g_queue_new());
    }
    return true;
}
