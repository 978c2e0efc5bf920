#include "diff_prefix.h"

#include "modelfs/base/escape.h"

#include <string.h>

enum { MOST_COMPONENTS = 4 }; /* of a prefix; "_orig_mod/base_model/model/" has three */

/* "" and the first few folders of the middle path. A prefix of most sorted paths is among those. */
static GPtrArray *likely_prefixes(const GPtrArray *paths)
{
    GPtrArray *prefixes = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(prefixes, g_strdup(""));
    const char *path = paths->pdata[paths->len / 2];
    for (const char *slash = strchr(path, '/'); slash && prefixes->len <= MOST_COMPONENTS;
         slash = strchr(slash + 1, '/'))
        g_ptr_array_add(prefixes, g_strndup(path, (size_t)(slash + 1 - path)));
    return prefixes;
}

/* How many of `added` are among `removed` once their `from` is replaced by `to`. */
static guint count_pairs(const GPtrArray *added, GHashTable *removed, const char *from,
                         const char *to)
{
    guint count = 0;
    g_autoptr(GString) renamed = g_string_new(NULL);
    for (guint i = 0; i < added->len; i++) {
        const char *path = added->pdata[i];
        if (!g_str_has_prefix(path, from))
            continue;
        g_string_append(g_string_assign(renamed, to), path + strlen(from));
        count += g_hash_table_contains(removed, renamed->str);
    }
    return count;
}

static char *describe(const char *from, const char *to, guint count)
{
    g_autofree char *pattern = g_regex_escape_string(from, -1);
    g_autoptr(GString) expression = g_string_new(NULL);
    g_string_printf(expression, "s|^%s|", pattern);
    for (; *to; to++)
        g_string_append_printf(expression, "%s%c", strchr("\\&$|", *to) ? "\\" : "", *to);
    g_autofree char *word = mfs_shell_word(g_string_append_c(expression, '|')->str);
    return g_strdup_printf("%u paths differ only by a prefix; --rename %s pairs them", count, word);
}

char *mfs_diff_prefix_hint(const GArray *deltas)
{
    g_autoptr(GPtrArray) removed = g_ptr_array_new();
    g_autoptr(GPtrArray) added = g_ptr_array_new();
    g_autoptr(GHashTable) removed_set = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < deltas->len; i++) {
        const MfsDelta *delta = &g_array_index(deltas, MfsDelta, i);
        if (mfs_delta_is_unpaired(delta))
            g_ptr_array_add(delta->path_a ? removed : added, (void *)mfs_delta_path(delta));
        if (delta->kind == MFS_DELTA_REMOVED)
            g_hash_table_add(removed_set, (void *)delta->path_a);
    }
    /* A prefix must explain most of the unpaired, and more than are paired already. */
    guint paired = deltas->len - removed->len - added->len;
    guint possible = MIN(removed->len, added->len);
    guint best = MAX(MAX(paired, possible / 2), 1);
    if (possible <= best)
        return NULL;
    g_autoptr(GPtrArray) in_a = likely_prefixes(removed);
    g_autoptr(GPtrArray) in_b = likely_prefixes(added);
    char *hint = NULL;
    for (guint i = 0; i < in_a->len * in_b->len && best < possible; i++) {
        const char *to = in_a->pdata[i / in_b->len], *from = in_b->pdata[i % in_b->len];
        guint count = count_pairs(added, removed_set, from, to);
        if (count > best) {
            best = count;
            g_free(hint);
            hint = describe(from, to, count);
        }
    }
    return hint;
}
