/* A recursive descent that records where each value lies in the text. */
#include "document.h"
#include "modelfs/base/limits.h"

#include <errno.h>
#include <string.h>

/* Two bytes of text can be a value, which takes 16 here. A million tensors need fewer values. */
enum { MAX_VALUES = 20000000 };

typedef struct {
    const char *text;
    size_t size;
    size_t at;
    MfsJsonValue *values;
    size_t count;
    size_t capacity;
    GError **error;
} Parser;

static bool expected(const Parser *parser, const char *what)
{
    if (parser->at >= parser->size)
        return mfs_damaged(parser->error,
                           "invalid JSON: expected %s, but the text ends; it may be cut off", what);
    size_t line = 1;
    size_t line_start = 0;
    for (size_t i = 0; i < parser->at; i++) {
        if (parser->text[i] == '\n') {
            line++;
            line_start = i + 1;
        }
    }
    return mfs_damaged(parser->error, "invalid JSON: expected %s at line %zu, column %zu", what,
                       line, parser->at - line_start + 1);
}

/* Skips white space, and gives the next byte, or NUL at the end. */
static char peek(Parser *parser)
{
    for (; parser->at < parser->size; parser->at++) {
        char byte = parser->text[parser->at];
        if (byte != ' ' && byte != '\n' && byte != '\t' && byte != '\r')
            return byte;
    }
    return '\0';
}

static bool accept(Parser *parser, char byte)
{
    if (peek(parser) != byte)
        return false;
    parser->at++;
    return true;
}

static bool is_word(const char *text, size_t size, const char *word)
{
    return size == strlen(word) && memcmp(text, word, size) == 0;
}

static bool skip_digits(const char **at, const char *end)
{
    const char *start = *at;
    while (*at < end && g_ascii_isdigit(**at))
        (*at)++;
    return *at > start;
}

static bool skip_one_of(const char **at, const char *end, char one, char other)
{
    if (*at == end || (**at != one && **at != other))
        return false;
    (*at)++;
    return true;
}

static bool is_number(const char *at, size_t size)
{
    const char *end = at + size;
    if (is_word(at, size, "NaN"))
        return true;
    skip_one_of(&at, end, '-', '-');
    if (is_word(at, (size_t)(end - at), "Infinity"))
        return true;
    if (!skip_one_of(&at, end, '0', '0') && !skip_digits(&at, end))
        return false;
    if (skip_one_of(&at, end, '.', '.') && !skip_digits(&at, end))
        return false;
    if (skip_one_of(&at, end, 'e', 'E')) {
        skip_one_of(&at, end, '+', '-');
        if (!skip_digits(&at, end))
            return false;
    }
    return at == end;
}

static bool parse_primitive(Parser *parser, MfsJsonValue *value)
{
    size_t size = 0;
    while (parser->at + size < parser->size && !strchr(" \t\r\n,:]}", value->text[size]))
        size++;
    if (is_number(value->text, size))
        value->type = MFS_JSON_NUMBER;
    else if (is_word(value->text, size, "true") || is_word(value->text, size, "false"))
        value->type = MFS_JSON_BOOLEAN;
    else if (is_word(value->text, size, "null"))
        value->type = MFS_JSON_NULL;
    else
        return expected(parser, "a value");
    parser->at += size;
    return true;
}

/* The size of the escape whose backslash is at `at`, or 0 if it is not valid. */
static size_t escape_size(const char *at, const char *end)
{
    if (end - at < 2 || !at[1] || !strchr("\"\\/bfnrtu", at[1]))
        return 0;
    if (at[1] != 'u')
        return 2;
    for (int i = 2; i < 6; i++)
        if (at + i == end || !g_ascii_isxdigit(at[i]))
            return 0;
    return 6;
}

static bool parse_string(Parser *parser, MfsJsonValue *value)
{
    value->type = MFS_JSON_STRING;
    const char *end = parser->text + parser->size;
    const char *at = value->text + 1;
    for (size_t step = 1; step > 0 && at < end && *at != '"' && (uint8_t)*at >= ' '; at += step)
        step = *at == '\\' ? escape_size(at, end) : 1;
    if (at == end)
        parser->at = parser->size;
    if (at == end || *at == '\\')
        return expected(parser, "a closed string with valid escapes");
    parser->at = (size_t)(at - parser->text);
    if (*at != '"')
        return expected(parser, "an escape instead of a control character");
    parser->at++;
    return true;
}

static bool parse_value(Parser *parser, int depth);

static bool parse_member(Parser *parser, int depth)
{
    MfsJsonValue *key = &parser->values[parser->count];
    if (peek(parser) != '"')
        return expected(parser, "a key");
    if (!parse_value(parser, depth))
        return false;
    if (!accept(parser, ':'))
        return expected(parser, "':'");
    if (!parse_value(parser, depth))
        return false;
    key->is_key = true;
    key->extent += key[1].extent;
    return true;
}

static bool parse_container(Parser *parser, MfsJsonValue *container, bool is_object, int depth)
{
    if (depth > MFS_MAX_NESTING)
        return mfs_fail(parser->error, MFS_ERROR_LIMIT, "JSON nested more than %d deep",
                        MFS_MAX_NESTING);
    char closer = is_object ? '}' : ']';
    container->type = is_object ? MFS_JSON_OBJECT : MFS_JSON_ARRAY;
    parser->at++;
    if (accept(parser, closer))
        return true;
    MfsJsonValue *item;
    do {
        item = &parser->values[parser->count];
        if (!(is_object ? parse_member(parser, depth) : parse_value(parser, depth)))
            return false;
        item->is_last = false;
    } while (accept(parser, ','));
    item->is_last = true;
    return accept(parser, closer) || expected(parser, is_object ? "',' or '}'" : "',' or ']'");
}

static bool parse_value(Parser *parser, int depth)
{
    char first = peek(parser);
    size_t start = parser->at;
    size_t index = parser->count;
    if (index == MAX_VALUES)
        return mfs_fail(parser->error, MFS_ERROR_LIMIT,
                        "JSON with more than the limit of %d values", MAX_VALUES);
    if (index == parser->capacity || first == '\0')
        return expected(parser, "a value");

    MfsJsonValue *value = &parser->values[parser->count++];
    *value = (MfsJsonValue){.text = parser->text + start, .is_last = true};
    bool parsed;
    if (first == '"')
        parsed = parse_string(parser, value);
    else if (first == '{' || first == '[')
        parsed = parse_container(parser, value, first == '{', depth + 1);
    else
        parsed = parse_primitive(parser, value);
    value->size = parser->at - start;
    value->extent = parser->count - index;
    return parsed;
}

/* In valid text, one of these bytes comes before each value but the first. */
static size_t most_values(const char *text, size_t size)
{
    static const uint8_t leads[UINT8_MAX + 1] = {[','] = 1, [':'] = 1, ['['] = 1, ['{'] = 1};
    size_t count = 1;
    for (size_t i = 0; i < size; i++)
        count += leads[(uint8_t)text[i]];
    return MIN(count, MAX_VALUES);
}

static bool parse_document(Parser *parser)
{
    if (!parse_value(parser, 0))
        return false;
    peek(parser);
    return parser->at == parser->size || expected(parser, "the end of the text");
}

MfsJson *mfs_json_parse(GBytes *text, GError **error)
{
    Parser parser = {.error = error};
    parser.text = g_bytes_get_data(text, &parser.size);
    if (parser.size > MFS_MAX_JSON_BYTES) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_LIMIT, "%zu bytes of JSON, past the limit of %d",
                    parser.size, MFS_MAX_JSON_BYTES);
        return NULL;
    }
    parser.capacity = most_values(parser.text, parser.size);
    g_autofree MfsJsonValue *values = parser.values = g_try_new(MfsJsonValue, parser.capacity);
    if (!values) {
        mfs_error_set_errno(error, ENOMEM, "cannot parse %zu bytes of JSON", parser.size);
        return NULL;
    }
    if (!parse_document(&parser))
        return NULL;

    MfsJson *json = g_new(MfsJson, 1);
    *json = (MfsJson){.text = g_bytes_ref(text), .values = g_steal_pointer(&values)};
    return json;
}

void mfs_json_free(MfsJson *json)
{
    if (!json)
        return;
    g_bytes_unref(json->text);
    g_free(json->values);
    g_free(json);
}
