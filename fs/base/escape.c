#include "modelfs/base/escape.h"

#include <string.h>

/* Besides C0 and C1, the characters that reorder or break a line on screen. */
static bool is_control(gunichar c)
{
    return c < 0xa0 || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* The length of the character at `bytes`, or 0 if its first byte must be escaped. */
static size_t plain_length(const char *bytes, size_t size, const char *also)
{
    if ((guchar)*bytes < 0x80)
        return g_ascii_isprint(*bytes) && !strchr(also, *bytes);
    gunichar c = g_utf8_get_char_validated(bytes, (gssize)MIN(size, 4));
    return g_unichar_validate(c) && !is_control(c) ? (size_t)g_unichar_to_utf8(c, NULL) : 0;
}

void mfs_escape_append(GString *out, const char *bytes, size_t size, const char *also)
{
    size_t start = 0;
    for (size_t at = 0; at < size;) {
        size_t length = plain_length(bytes + at, size - at, also);
        if (length > 0) {
            at += length;
            continue;
        }
        g_string_append_len(out, bytes + start, (gssize)(at - start));
        g_string_append_printf(out, "%%%02X", (guchar)bytes[at]);
        start = ++at;
    }
    if (start < size)
        g_string_append_len(out, bytes + start, (gssize)(size - start));
}

void mfs_unescape_append(GString *out, const char *text, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        if (text[at] == '%' && size - at > 2 && g_ascii_isxdigit(text[at + 1]) &&
            g_ascii_isxdigit(text[at + 2])) {
            int byte = g_ascii_xdigit_value(text[at + 1]) * 16 + g_ascii_xdigit_value(text[at + 2]);
            g_string_append_c(out, (char)byte);
            at += 2;
        } else {
            g_string_append_c(out, text[at]);
        }
    }
}

char *mfs_printable(const char *text)
{
    GString *out = g_string_new(NULL);
    mfs_escape_append(out, text, strlen(text), "");
    return g_string_free(out, FALSE);
}

char *mfs_shell_word(const char *word)
{
    bool plain = *word && *word != '~';
    for (const char *c = word; plain && *c; c++)
        plain = g_ascii_isalnum(*c) || strchr("_-./:@%+,=~", *c);
    return plain ? g_strdup(word) : g_shell_quote(word);
}
