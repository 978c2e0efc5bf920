#include "filename.h"

#include "modelfs/base/escape.h"
#include "modelfs/model/name.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { HASH_DIGITS = 16, CUT_LENGTH = 200, MAX_MARK_DIGITS = 9 };

/* Where a final "~N" begins, or NULL. */
static const char *duplicate_mark(const char *text)
{
    const char *tilde = strrchr(text, '~');
    return tilde && tilde[1] && !tilde[1 + strspn(tilde + 1, "0123456789")] ? tilde : NULL;
}

static void escape_at(GString *text, size_t at)
{
    char code[4];
    g_snprintf(code, sizeof code, "%%%02X", text->str[at]);
    g_string_erase(text, (gssize)at, 1);
    g_string_insert(text, (gssize)at, code);
}

static GString *escape(const char *component)
{
    /* A component has its '%' and '/' escaped already. */
    GString *text = g_string_new(NULL);
    mfs_escape_append(text, component, strlen(component), "");
    if (g_str_equal(text->str, ".."))
        escape_at(text, 1);
    if (g_str_equal(component, ".") || g_str_equal(component, "..") ||
        g_str_equal(component, ".modelfs") || g_str_equal(component, ".shapes"))
        escape_at(text, 0);
    const char *mark = duplicate_mark(text->str);
    if (mark || g_str_has_suffix(text->str, "@"))
        escape_at(text, mark ? (size_t)(mark - text->str) : text->len - 1);
    return text;
}

/* No escaped text holds "%-", so a name that was cut cannot pass for a whole one. */
static void cut(GString *text)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
    size_t length = (size_t)(g_utf8_find_prev_char(text->str, text->str + CUT_LENGTH) - text->str);
    const char *split_escape = memchr(text->str + length - 2, '%', 2);
    g_string_truncate(text, split_escape ? (size_t)(split_escape - text->str) : length);
    g_string_append_printf(text, "%%-%.*s", HASH_DIGITS, hash);
}

char *mfs_filename_of(const char *component, MfsMarks marks)
{
    char suffix[16] = "";
    if (marks.duplicate > 1)
        g_snprintf(suffix, sizeof suffix, "~%u", marks.duplicate);
    if (marks.scope)
        g_strlcat(suffix, "@", sizeof suffix);
    GString *text = escape(component);
    if (text->len + strlen(suffix) > NAME_MAX)
        cut(text);
    return g_string_free(g_string_append(text, suffix), FALSE);
}

char *mfs_filename_path_of(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    for (char **part = parts; *part; part++) {
        g_autofree char *component = *part;
        *part = mfs_filename_of(component, (MfsMarks){0});
    }
    return g_strjoinv("/", parts);
}

char *mfs_filename_tidy_path(const char *typed)
{
    g_auto(GStrv) parts = g_strsplit(typed, "/", -1);
    GString *path = g_string_new(NULL);
    for (char **part = parts; *part; part++)
        if (**part && !g_str_equal(*part, "."))
            g_string_append_printf(path, "%s%s", path->len > 0 ? "/" : "", *part);
    return g_string_free(path, FALSE);
}

char *mfs_filename_stem(const char *filename, MfsMarks *marks)
{
    *marks = (MfsMarks){.scope = g_str_has_suffix(filename, "@")};
    char *stem = g_strndup(filename, strlen(filename) - marks->scope);
    char *mark = (char *)duplicate_mark(stem);
    if (mark && mark[1] != '0' && strlen(mark + 1) <= MAX_MARK_DIGITS && !g_str_equal(mark, "~1")) {
        marks->duplicate = (unsigned)strtoul(mark + 1, NULL, 10);
        *mark = '\0';
    }
    return stem;
}

static bool check_spelling(const char *stem, const char *component, GError **error)
{
    if (!*stem)
        return mfs_refuse(error, "a name is missing; an empty one is written %%");
    if (g_str_has_suffix(stem, "~"))
        return mfs_refuse(error, "%s ends in ~, like an editor's backup; choose another name",
                          stem);
    g_autoptr(GString) shown = escape(component);
    if (shown->len > NAME_MAX)
        return mfs_refuse(error, "a new name can have at most %d bytes", NAME_MAX);
    return g_str_equal(shown->str, stem) ||
           mfs_refuse(error, "the name %s would show as %s; write it that way", stem, shown->str);
}

char *mfs_filename_to_component(const char *stem, GError **error)
{
    g_autoptr(GString) raw = mfs_name_to_key(stem, '/');
    g_autoptr(GString) component = g_string_new(NULL);
    mfs_name_append(component, raw->str, raw->len);
    return check_spelling(stem, component->str, error) ? g_strdup(component->str) : NULL;
}
