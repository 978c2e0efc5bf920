/* Making JSON text: the same tokens with other spacing, strings, and splices. */
#include "document.h"

#include <string.h>

static void break_line(GString *out, int depth, int indent)
{
    if (indent == 0)
        return;
    g_string_append_c(out, '\n');
    for (int i = 0; i < depth * indent; i++)
        g_string_append_c(out, ' ');
}

/* The parser has bounded the depth. */
static void append_value(GString *out, const MfsJsonValue *value, int depth, int indent)
{
    if (value->type != MFS_JSON_ARRAY && value->type != MFS_JSON_OBJECT) {
        g_string_append_len(out, value->text, value->size);
        if (value->is_key) {
            g_string_append(out, indent ? ": " : ":");
            append_value(out, mfs_json_value_of(value), depth, indent);
        }
        return;
    }
    g_string_append_c(out, value->text[0]);
    MFS_JSON_FOREACH (item, value) {
        break_line(out, depth + 1, indent);
        append_value(out, item, depth + 1, indent);
        if (item->is_last)
            break_line(out, depth, indent);
        else
            g_string_append_c(out, ',');
    }
    g_string_append_c(out, value->text[value->size - 1]);
}

static GBytes *respace(const MfsJson *json, int indent)
{
    GString *out = g_string_sized_new(json->values->size);
    append_value(out, json->values, 0, indent);
    break_line(out, 0, indent);
    return g_string_free_to_bytes(out);
}

GBytes *mfs_json_indent(const MfsJson *json)
{
    return respace(json, 2);
}

GBytes *mfs_json_compact(const MfsJson *json)
{
    return respace(json, 0);
}

static void append_ascii(GString *out, char byte)
{
    static const char special[] = "\"\\\b\f\n\r\t";
    const char *found = memchr(special, byte, sizeof special - 1);
    if (found)
        g_string_append_printf(out, "\\%c", "\"\\bfnrt"[found - special]);
    else if (g_ascii_iscntrl(byte))
        g_string_append_printf(out, "\\u%04x", (unsigned)byte);
    else
        g_string_append_c(out, byte);
}

void mfs_json_append_string(GString *out, const char *text, size_t size)
{
    g_string_append_c(out, '"');
    for (size_t at = 0; at < size;) {
        if ((unsigned char)text[at] < 0x80) {
            append_ascii(out, text[at++]);
            continue;
        }
        gunichar character = g_utf8_get_char_validated(text + at, (gssize)(size - at));
        bool is_valid = g_unichar_validate(character);
        at += is_valid ? (size_t)g_unichar_to_utf8(character, NULL) : 1;
        if (is_valid && g_unichar_iscntrl(character))
            g_string_append_printf(out, "\\u%04x", character);
        else
            g_string_append_unichar(out, is_valid ? character : 0xFFFD);
    }
    g_string_append_c(out, '"');
}

typedef struct {
    const char *from; /* the range of the document that goes; empty for an insertion */
    const char *to;
    size_t start; /* of the new text, in `texts` */
    size_t size;
    bool takes_comma;
} Replacement;

struct MfsJsonSplice {
    const MfsJson *json;
    GArray *replacements;
    GString *texts;
};

MfsJsonSplice *mfs_json_splice_new(const MfsJson *json)
{
    MfsJsonSplice *splice = g_new(MfsJsonSplice, 1);
    *splice = (MfsJsonSplice){
        .json = json,
        .replacements = g_array_new(false, false, sizeof(Replacement)),
        .texts = g_string_new(NULL),
    };
    return splice;
}

/* Replaces `value` with what `texts` holds from `start` on. */
static void replace(MfsJsonSplice *splice, const MfsJsonValue *value, size_t start)
{
    if (!value)
        return;
    Replacement replacement = {value->text, value->text + value->size, start,
                               splice->texts->len - start};
    g_array_append_val(splice->replacements, replacement);
}

static void insert(MfsJsonSplice *splice, const char *at, const char *text)
{
    Replacement insertion = {at, at, splice->texts->len, strlen(text)};
    g_string_append(splice->texts, text);
    g_array_append_val(splice->replacements, insertion);
}

void mfs_json_splice_surround(MfsJsonSplice *splice, const MfsJsonValue *value, const char *before,
                              const char *after)
{
    if (!value)
        return;
    insert(splice, value->text, before);
    insert(splice, value->text + value->size, after);
}

void mfs_json_splice_unwrap(MfsJsonSplice *splice, const MfsJsonValue *array)
{
    const char *end = array->text + array->size;
    Replacement brackets[] = {{array->text, array->text + 1}, {end - 1, end}};
    g_array_append_vals(splice->replacements, brackets, G_N_ELEMENTS(brackets));
}

void mfs_json_splice_remove(MfsJsonSplice *splice, const MfsJsonValue *key)
{
    const MfsJsonValue *value = mfs_json_value_of(key);
    if (!value)
        return;
    Replacement removal = {key->text, value->text + value->size, .takes_comma = true};
    g_array_append_val(splice->replacements, removal);
}

void mfs_json_splice_raw(MfsJsonSplice *splice, const MfsJsonValue *value, const char *json_text)
{
    size_t start = splice->texts->len;
    g_string_append(splice->texts, json_text);
    replace(splice, value, start);
}

void mfs_json_splice_string(MfsJsonSplice *splice, const MfsJsonValue *value, const char *text)
{
    size_t start = splice->texts->len;
    mfs_json_append_string(splice->texts, text, strlen(text));
    replace(splice, value, start);
}

/* In the order of the text, insertions first. Of two for one value, the later comes first and wins.
 */
static int by_place(const void *left, const void *right)
{
    const Replacement *a = left;
    const Replacement *b = right;
    if (a->from != b->from)
        return a->from < b->from ? -1 : 1;
    if (a->to != b->to)
        return a->to < b->to ? -1 : 1;
    return (a->start < b->start) - (a->start > b->start);
}

/* Drops the comma before a removed member, or else the one after it. Gives where to go on. */
static const char *take_comma(GString *out, const char *rest)
{
    size_t end = out->len;
    while (g_ascii_isspace(out->str[end - 1]))
        end--;
    if (out->str[end - 1] != ',') {
        while (*rest == ',' || g_ascii_isspace(*rest))
            rest++;
        return rest;
    }
    g_string_truncate(out, end - 1);
    return rest;
}

GBytes *mfs_json_splice_apply(MfsJsonSplice *splice)
{
    size_t size;
    const char *text = g_bytes_get_data(splice->json->text, &size);
    const char *at = text;
    GString *out = g_string_sized_new(size + splice->texts->len);
    g_array_sort(splice->replacements, by_place);
    for (guint i = 0; i < splice->replacements->len; i++) {
        const Replacement *next = &g_array_index(splice->replacements, Replacement, i);
        if (next->from < at)
            continue;
        g_string_append_len(out, at, next->from - at);
        g_string_append_len(out, splice->texts->str + next->start, (gssize)next->size);
        at = next->takes_comma ? take_comma(out, next->to) : next->to;
    }
    g_string_append_len(out, at, text + size - at);
    return g_string_free_to_bytes(out);
}

void mfs_json_splice_free(MfsJsonSplice *splice)
{
    if (!splice)
        return;
    g_array_unref(splice->replacements);
    g_string_free(splice->texts, true);
    g_free(splice);
}

void mfs_json_append_text(GString *out, const char *before, const char *text)
{
    g_string_append(out, before);
    if (text)
        mfs_json_append_string(out, text, strlen(text));
    else
        g_string_append(out, "null");
}
