/* Reading the values of a parsed document. */
#include "document.h"

#include <string.h>

const MfsJsonValue *mfs_json_root(const MfsJson *json)
{
    return json ? json->values : NULL;
}

bool mfs_json_is(const MfsJsonValue *value, MfsJsonType type)
{
    return value && value->type == type;
}

const char *mfs_json_span(const MfsJsonValue *value, size_t *size)
{
    *size = value ? value->size : 0;
    return value ? value->text : NULL;
}

char *mfs_json_text(const MfsJsonValue *value)
{
    return value ? g_strndup(value->text, value->size) : NULL;
}

bool mfs_json_text_is(const MfsJsonValue *value, const char *json_text)
{
    return value && value->size == strlen(json_text) &&
           memcmp(value->text, json_text, value->size) == 0;
}

bool mfs_json_same_text(const MfsJsonValue *a, const MfsJsonValue *b)
{
    if (!a || !b)
        return a == b;
    return a->size == b->size && memcmp(a->text, b->text, a->size) == 0;
}

size_t mfs_json_count(const MfsJsonValue *container)
{
    size_t count = 0;
    MFS_JSON_FOREACH (item, container)
        count++;
    return count;
}

const MfsJsonValue *mfs_json_first(const MfsJsonValue *container)
{
    if (!mfs_json_is(container, MFS_JSON_ARRAY) && !mfs_json_is(container, MFS_JSON_OBJECT))
        return NULL;
    return container->extent > 1 ? container + 1 : NULL;
}

const MfsJsonValue *mfs_json_next(const MfsJsonValue *item_or_key)
{
    return item_or_key && !item_or_key->is_last ? item_or_key + item_or_key->extent : NULL;
}

const MfsJsonValue *mfs_json_value_of(const MfsJsonValue *key)
{
    return key && key->is_key ? key + 1 : NULL;
}

const MfsJsonValue *mfs_json_key(const MfsJsonValue *object, const char *key)
{
    if (!mfs_json_is(object, MFS_JSON_OBJECT))
        return NULL;
    const MfsJsonValue *found = NULL;
    MFS_JSON_FOREACH (candidate, object) {
        if (mfs_json_equals(candidate, key))
            found = candidate;
    }
    return found;
}

const MfsJsonValue *mfs_json_get(const MfsJsonValue *object, const char *key)
{
    return mfs_json_value_of(mfs_json_key(object, key));
}

const MfsJsonValue *mfs_json_at(const MfsJsonValue *array, size_t index)
{
    if (!mfs_json_is(array, MFS_JSON_ARRAY))
        return NULL;
    MFS_JSON_FOREACH (item, array) {
        if (index-- == 0)
            return item;
    }
    return NULL;
}

static gunichar code_unit(const char *hex)
{
    gunichar unit = 0;
    for (int i = 0; i < 4; i++)
        unit = unit * 16 + (gunichar)g_ascii_xdigit_value(hex[i]);
    return unit;
}

/* Decodes the escape at `*at`, and steps over it. A lone surrogate stays one, as in Python. */
static gunichar take_escape(const char **at)
{
    static const char letters[] = "bfnrt";
    char letter = (*at)[1];
    *at += 2;
    if (letter != 'u') {
        const char *control = strchr(letters, letter);
        return (gunichar)(control ? "\b\f\n\r\t"[control - letters] : letter);
    }
    gunichar high = code_unit(*at);
    *at += 4;
    if ((high & 0xFC00) != 0xD800 || (*at)[0] != '\\' || (*at)[1] != 'u')
        return high;
    gunichar low = code_unit(*at + 2);
    if ((low & 0xFC00) != 0xDC00)
        return high;
    *at += 6;
    return 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF);
}

char *mfs_json_string(const MfsJsonValue *value, size_t *size)
{
    if (size)
        *size = 0;
    if (!mfs_json_is(value, MFS_JSON_STRING))
        return NULL;
    char *text = g_malloc(value->size); /* no escape is shorter than what it stands for */
    char *out = text;
    const char *end = value->text + value->size - 1;
    for (const char *at = value->text + 1; at < end;) {
        if (*at == '\\')
            out += g_unichar_to_utf8(take_escape(&at), out);
        else
            *out++ = *at++;
    }
    *out = '\0';
    if (size)
        *size = (size_t)(out - text);
    return text;
}

bool mfs_json_equals(const MfsJsonValue *value, const char *text)
{
    if (!text || !mfs_json_is(value, MFS_JSON_STRING))
        return false;
    const char *end = value->text + value->size - 1;
    for (const char *at = value->text + 1; at < end;) {
        if (*at != '\\') {
            if (*at++ != *text++) /* a string holds no bare NUL, so this stops at that of `text` */
                return false;
            continue;
        }
        char decoded[6];
        int size = g_unichar_to_utf8(take_escape(&at), decoded);
        for (int i = 0; i < size; i++, text++) {
            if (*text == '\0' || *text != decoded[i])
                return false;
        }
    }
    return *text == '\0';
}

bool mfs_json_is_true(const MfsJsonValue *value)
{
    return mfs_json_is(value, MFS_JSON_BOOLEAN) && value->text[0] == 't';
}

bool mfs_json_integer(const MfsJsonValue *value, int64_t *integer)
{
    if (!mfs_json_is(value, MFS_JSON_NUMBER))
        return false;
    bool negative = value->text[0] == '-';
    int64_t sum = 0;
    for (size_t i = negative; i < value->size; i++) {
        int digit = g_ascii_digit_value(value->text[i]);
        if (digit < 0 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return false;
    }
    *integer = sum;
    return true;
}
