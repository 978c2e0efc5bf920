#include "modelfs/base/text.h"
#include "modelfs/containers/pickle/pickle.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MAX_KEY_BYTES = 1000, MAX_INTEGER_BYTES = 255 };

bool mfs_pickle_is(const MfsPickleValue *value, MfsPickleType type)
{
    return value && value->type == type;
}

bool mfs_pickle_has_items(const MfsPickleValue *value)
{
    return value && value->type >= MFS_PICKLE_TUPLE;
}

bool mfs_pickle_is_dict(const MfsPickleValue *value)
{
    if (!mfs_pickle_is(value, MFS_PICKLE_OBJECT))
        return mfs_pickle_is(value, MFS_PICKLE_DICT);
    if (value->count > 0)
        return value->items[0].key != NULL;
    return g_str_equal(mfs_pickle_callee(value), "collections.OrderedDict") &&
           !mfs_pickle_at(mfs_pickle_argument(value, 0), 0);
}

bool mfs_pickle_equals(const MfsPickleValue *value, const char *text)
{
    return mfs_pickle_is(value, MFS_PICKLE_STRING) && value->count == strlen(text) &&
           memcmp(value->bytes, text, value->count) == 0;
}

bool mfs_pickle_is_true(const MfsPickleValue *value)
{
    return mfs_pickle_is(value, MFS_PICKLE_BOOLEAN) && value->integer;
}

bool mfs_pickle_size(const MfsPickleValue *value, uint64_t *size)
{
    bool is_size = mfs_pickle_is(value, MFS_PICKLE_INTEGER) && value->integer >= 0;
    *size = is_size ? (uint64_t)value->integer : 0;
    return is_size;
}

const MfsPickleValue *mfs_pickle_at(const MfsPickleValue *container, size_t index)
{
    return mfs_pickle_has_items(container) && index < container->count
               ? container->items[index].value
               : NULL;
}

const MfsPickleValue *mfs_pickle_get(const MfsPickleValue *dict, const char *key)
{
    for (size_t i = mfs_pickle_is_dict(dict) ? dict->count : 0; i-- > 0;)
        if (mfs_pickle_equals(dict->items[i].key, key))
            return dict->items[i].value;
    return NULL;
}

const char *mfs_pickle_global(const MfsPickleValue *value)
{
    return mfs_pickle_is(value, MFS_PICKLE_GLOBAL) ? value->bytes : "";
}

const char *mfs_pickle_callee(const MfsPickleValue *object)
{
    return mfs_pickle_global(object && object->call ? object->call->callee : NULL);
}

const MfsPickleValue *mfs_pickle_argument(const MfsPickleValue *object, size_t index)
{
    return object && object->call ? mfs_pickle_at(object->call->arguments, index) : NULL;
}

const MfsPickleValue *mfs_pickle_state(const MfsPickleValue *object)
{
    return object && object->call ? object->call->state : NULL;
}

static GBytes *encode_latin1(const MfsPickleValue *text)
{
    size_t size;
    char *bytes = g_convert(text->bytes, text->count, "ISO-8859-1", "UTF-8", NULL, &size, NULL);
    return bytes ? g_bytes_new_take(bytes, size) : NULL;
}

GBytes *mfs_pickle_bytes(const MfsPickleValue *value, size_t limit)
{
    if (mfs_pickle_is(value, MFS_PICKLE_BYTES) || mfs_pickle_is(value, MFS_PICKLE_STRING))
        return value->count <= limit ? g_bytes_new_static(value->bytes, value->count) : NULL;
    /* Protocol 2 has no opcode for bytes, so Python 3 writes these two calls. */
    const MfsPickleValue *text = mfs_pickle_argument(value, 0);
    if (g_str_equal(mfs_pickle_callee(value), "__builtin__.bytes") && !text)
        return g_bytes_new_static("", 0);
    bool is_encoded = g_str_equal(mfs_pickle_callee(value), "_codecs.encode") &&
                      mfs_pickle_is(text, MFS_PICKLE_STRING) &&
                      mfs_pickle_equals(mfs_pickle_argument(value, 1), "latin1");
    /* Python shares no such text but single letters. A long one would be encoded over and over. */
    if (is_encoded && (text->is_shared || value->call->arguments->is_shared))
        limit = MIN(limit, 2);
    return is_encoded && text->count <= limit ? encode_latin1(text) : NULL;
}

/* As Python prints it. */
static void append_float(GString *out, double real)
{
    if (!isfinite(real)) {
        g_string_append(out, isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity");
        return;
    }
    size_t start = out->len;
    mfs_text_append_real(out, real, false);
    if (!strpbrk(out->str + start, ".e"))
        g_string_append(out, ".0");
}

static void append_big_integer(GString *out, const uint8_t *bytes, size_t size)
{
    bool is_negative = bytes[size - 1] >> 7;
    g_string_append(out, is_negative ? "-" : "");
    if (size > MAX_INTEGER_BYTES) {
        g_string_append(out, "Infinity");
        return;
    }
    uint8_t magnitude[MAX_INTEGER_BYTES];
    for (size_t i = 0, carry = is_negative; i < size; i++, carry >>= 8) {
        carry += is_negative ? (uint8_t)~bytes[i] : bytes[i];
        magnitude[i] = (uint8_t)carry;
    }
    size_t start = out->len;
    while (size > 0) {
        unsigned remainder = 0;
        for (size_t i = size; i-- > 0; remainder %= 10) {
            remainder = remainder << 8 | magnitude[i];
            magnitude[i] = remainder / 10;
        }
        g_string_insert_c(out, (gssize)start, (char)('0' + remainder));
        while (size > 0 && magnitude[size - 1] == 0)
            size--;
    }
}

void mfs_pickle_append_number(GString *out, const MfsPickleValue *number)
{
    if (number->type == MFS_PICKLE_FLOAT)
        append_float(out, number->real);
    else if (number->type == MFS_PICKLE_BIG_INTEGER)
        append_big_integer(out, (const uint8_t *)number->bytes, number->count);
    else
        g_string_append_printf(out, "%" PRId64, number->integer);
}

/* Stops once `out` is `limit` long, which bounds the depth too. */
static void append_repr(GString *out, const MfsPickleValue *value, size_t limit)
{
    switch (value->type) {
    case MFS_PICKLE_NONE:
        g_string_append(out, "None");
        break;
    case MFS_PICKLE_BOOLEAN:
        g_string_append(out, value->integer ? "True" : "False");
        break;
    case MFS_PICKLE_INTEGER:
    case MFS_PICKLE_FLOAT:
    case MFS_PICKLE_BIG_INTEGER:
        mfs_pickle_append_number(out, value);
        break;
    case MFS_PICKLE_STRING:
    case MFS_PICKLE_BYTES:
        g_string_append_printf(out, "%s'%.*s'", value->type == MFS_PICKLE_BYTES ? "b" : "",
                               (int)MIN(value->count, MAX_KEY_BYTES), value->bytes);
        break;
    case MFS_PICKLE_TUPLE:
        g_string_append_c(out, '(');
        for (size_t i = 0; i < value->count && out->len < limit; i++)
            append_repr(g_string_append(out, i > 0 ? ", " : ""), value->items[i].value, limit);
        g_string_append(out, value->count == 1 ? ",)" : ")");
        break;
    default:
        g_string_append_printf(out, "<%s%s>", mfs_pickle_global(value), mfs_pickle_callee(value));
    }
}

void mfs_pickle_append_key(GString *out, const MfsPickleValue *key)
{
    if (key->type == MFS_PICKLE_STRING)
        g_string_append_len(out, key->bytes, key->count);
    else
        append_repr(out, key, out->len + MAX_KEY_BYTES);
}
