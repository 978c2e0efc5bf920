#include "substitution.h"

#include "terminal.h"

#include <string.h>

typedef struct {
    char *expression;
    GRegex *regex;
    char *replacement; /* still escaped */
    bool global;
    bool has_matched;
} MfsSubstitution;

/* The text up to the next unescaped `delimiter`, past which `*at` then points. */
static char *take_part(const char **at, char delimiter)
{
    const char *start = *at;
    const char *end = start;
    while (*end && *end != delimiter)
        end += end[0] == '\\' && end[1] ? 2 : 1;
    if (!*end)
        return NULL;
    *at = end + 1;
    return g_strndup(start, (size_t)(end - start));
}

/* The group that "&", "\1" or "$1" at `text` stands for, or -1. */
static int group_at(const char *text)
{
    if (*text == '&')
        return 0;
    return (*text == '\\' || *text == '$') && g_ascii_isdigit(text[1]) ? text[1] - '0' : -1;
}

static size_t token_length(const char *text)
{
    return (*text == '\\' && text[1]) || (*text == '$' && group_at(text) >= 0) ? 2 : 1;
}

static bool check_groups(const GRegex *regex, const char *replacement, GError **error)
{
    for (const char *at = replacement; *at; at += token_length(at))
        if (group_at(at) > g_regex_get_capture_count(regex))
            return mfs_fail(error, MFS_ERROR_USAGE,
                            "there is no group %d; a group is written (...), with no backslashes",
                            group_at(at));
    return true;
}

static MfsSubstitution *parse(const char *expression, GError **error)
{
    bool begins_well = expression[0] == 's' && g_ascii_ispunct(expression[1]) &&
                       expression[1] != '\\' && g_utf8_validate(expression, -1, NULL);
    const char *flags = begins_well ? expression + 2 : "";
    g_autofree char *pattern = begins_well ? take_part(&flags, expression[1]) : NULL;
    g_autofree char *replacement = pattern ? take_part(&flags, expression[1]) : NULL;
    if (!replacement || flags[strspn(flags, "giI")]) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_USAGE,
                    "expected s/REGEX/NEW/, then at most the flags g and i; for paths, s,a/b,c/d, "
                    "saves escaping the slashes");
        return NULL;
    }
    g_autoptr(GRegex) regex =
        g_regex_new(pattern, strpbrk(flags, "iI") ? G_REGEX_CASELESS : 0, 0, error);
    if (!regex || !check_groups(regex, replacement, error))
        return NULL;
    MfsSubstitution *substitution = g_new(MfsSubstitution, 1);
    *substitution = (MfsSubstitution){g_strdup(expression), g_steal_pointer(&regex),
                                      g_steal_pointer(&replacement), strchr(flags, 'g')};
    return substitution;
}

static void free_substitution(void *pointer)
{
    MfsSubstitution *substitution = pointer;
    g_free(substitution->expression);
    g_regex_unref(substitution->regex);
    g_free(substitution->replacement);
    g_free(substitution);
}

GPtrArray *mfs_substitutions_parse(char *const *expressions, GError **error)
{
    g_autoptr(GPtrArray) substitutions = g_ptr_array_new_with_free_func(free_substitution);
    for (; *expressions; expressions++) {
        MfsSubstitution *substitution = parse(*expressions, error);
        if (!substitution) {
            g_prefix_error(error, "%s: ", *expressions);
            return NULL;
        }
        g_ptr_array_add(substitutions, substitution);
    }
    return g_steal_pointer(&substitutions);
}

static gboolean expand(const GMatchInfo *match, GString *out, void *context)
{
    MfsSubstitution *substitution = context;
    substitution->has_matched = true;
    for (const char *at = substitution->replacement; *at; at += token_length(at)) {
        g_autofree char *group = group_at(at) >= 0 ? g_match_info_fetch(match, group_at(at)) : NULL;
        if (group)
            g_string_append(out, group);
        else if (group_at(at) < 0)
            g_string_append_c(out, at[token_length(at) - 1]);
    }
    return !substitution->global;
}

char *mfs_substitutions_apply(void *substitutions, const char *path)
{
    const GPtrArray *all = substitutions;
    char *result = g_strdup(path);
    for (guint i = 0; i < all->len; i++) {
        MfsSubstitution *substitution = all->pdata[i];
        char *next =
            g_regex_replace_eval(substitution->regex, result, -1, 0, 0, expand, substitution, NULL);
        if (next) {
            g_free(result);
            result = next;
        }
    }
    return result;
}

static const MfsEntry *find_matching_key(const GRegex *regex, const GPtrArray *entries)
{
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        if (entry->key && g_utf8_validate(entry->key, -1, NULL) &&
            g_regex_match(regex, entry->key, 0, NULL))
            return entry;
    }
    return NULL;
}

void mfs_substitutions_warn_of_unused(const GPtrArray *substitutions, const MfsSession *session)
{
    for (guint i = 0; i < substitutions->len; i++) {
        const MfsSubstitution *substitution = substitutions->pdata[i];
        if (substitution->has_matched)
            continue;
        const MfsEntry *entry =
            session ? find_matching_key(substitution->regex,
                                        mfs_session_model(session)->catalogue->entries)
                    : NULL;
        if (entry)
            mfs_complain("warning: %s matches no path; it matches the key %s, but expressions "
                         "apply to paths, such as %s",
                         substitution->expression, entry->key, entry->name);
        else
            mfs_complain("warning: %s matches no path", substitution->expression);
    }
}
