#include "modelfs/base/text.h"

#include <float.h>
#include <string.h>

char *mfs_text_of_bytes(GBytes *bytes)
{
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    return g_strndup(text ? text : "", size);
}

char *mfs_text_base_name(const char *path)
{
    g_autofree char *slashed = g_strdelimit(g_strdup(path), "\\", '/');
    return g_path_get_basename(slashed);
}

char *mfs_text_suffix(const char *path)
{
    const char *dot = strrchr(path, '.');
    return g_ascii_strdown(dot && !strchr(dot, '/') ? dot : "", -1);
}

size_t mfs_text_size_without_number(const char *text, size_t size)
{
    size_t at = size;
    while (at > 0 && g_ascii_isdigit(text[at - 1]))
        at--;
    return at < size && at > 1 && text[at - 1] == '_' ? at - 1 : size;
}

GBytes *mfs_text_without_byte_order_mark(GBytes *text)
{
    static const char mark[] = "\xEF\xBB\xBF";
    size_t size;
    const char *bytes = g_bytes_get_data(text, &size);
    if (size < strlen(mark) || memcmp(bytes, mark, strlen(mark)) != 0)
        return g_bytes_ref(text);
    return g_bytes_new_from_bytes(text, strlen(mark), size - strlen(mark));
}

void mfs_text_append_real(GString *out, double value, bool is_float)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        char format[sizeof "%.17g"];
        g_snprintf(format, sizeof format, "%%.%dg", digits);
        double read = g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, value), NULL);
        if (is_float ? (float)read == (float)value : read == value)
            break;
    }
    g_string_append(out, text);
}

bool mfs_text_is_one_of(const char *word, const char *words)
{
    size_t size = strlen(word);
    for (const char *at = words; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (length == size && memcmp(at, word, size) == 0)
            return true;
        at += length;
    }
    return false;
}

int mfs_text_compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
