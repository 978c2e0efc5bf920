#include "match.h"

#include "modelfs/base/escape.h"
#include "modelfs/model/name.h"
#include "modelfs/tree/naming.h"

#include <string.h>

#define KEY_SEPARATORS "./:" /* model.norm.weight, dense/kernel:0 */

static bool is_shown(const MfsNode *node)
{
    return node->parent && !node->hidden && mfs_node_is_of_model(node);
}

static const char *key_of(const MfsNode *node)
{
    return is_shown(node) && node->entry ? node->entry->key : NULL;
}

/* The node after all that lies below `node`, as mfs_node_walk() would reach it. */
static const MfsNode *skip_below(const MfsNode *node)
{
    while (node->parent && !mfs_node_next_sibling(node))
        node = node->parent;
    return node->parent ? node->next : NULL;
}

/* Undoes the %XX of a key, also of one that is typed as listings print it. */
static void set_unescaped(GString *out, const char *key)
{
    mfs_unescape_append(g_string_truncate(out, 0), key, strlen(key));
}

static char *name_of_key(const char *key, const char *separators)
{
    GString *name = g_string_new(NULL);
    g_auto(GStrv) parts = g_strsplit_set(key, separators, -1);
    g_autoptr(GString) raw = g_string_new(NULL);
    for (char **part = parts; *part; part++) {
        set_unescaped(raw, *part);
        mfs_name_append(name, raw->str, raw->len);
    }
    return g_string_free(name, FALSE);
}

/* The same for a key that a user typed: a prefix may end in its separator. */
static char *name_of_typed_key(const char *key, const char *separators)
{
    size_t length = strlen(key);
    g_autofree char *bare =
        g_strndup(key, length - (length > 0 && strchr(separators, key[length - 1])));
    return name_of_key(bare, separators);
}

char *mfs_match_path_of_key(const char *key, const char *separators)
{
    g_autofree char *name = name_of_typed_key(key, separators);
    return mfs_filename_path_of(name);
}

/* The separators at which the entry's key splits into its name, or NULL if there are none. */
static const char *separators_of(const MfsEntry *entry)
{
    static const char *const choices[] = {".", "/", "./"};
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        g_autofree char *name = name_of_key(entry->key, choices[i]);
        if (g_str_equal(name, entry->name))
            return choices[i];
    }
    return NULL;
}

static bool is_separator(char byte)
{
    return byte && strchr(KEY_SEPARATORS, byte);
}

static bool key_matches(const GString *key, const GString *wanted, bool as_prefix)
{
    if (!as_prefix)
        return g_string_equal(key, wanted);
    return key->len > wanted->len && memcmp(key->str, wanted->str, wanted->len) == 0 &&
           (is_separator(key->str[wanted->len]) || is_separator(wanted->str[wanted->len - 1]));
}

/* Adds the topmost nodes whose keys match to `nodes`. */
static void collect_by_key(const MfsNode *root, const GString *wanted, bool as_prefix,
                           GPtrArray *nodes)
{
    g_autoptr(GString) key = g_string_new(NULL);
    for (const MfsNode *node = root; node;) {
        set_unescaped(key, key_of(node) ? key_of(node) : "");
        bool matches = key_matches(key, wanted, as_prefix);
        if (matches)
            g_ptr_array_add(nodes, (void *)node);
        node = matches ? skip_below(node) : mfs_node_walk(root, node);
    }
}

static size_t count_tensors(const MfsNode *top)
{
    size_t count = 0;
    for (const MfsNode *node = top; node; node = mfs_node_walk(top, node))
        count += mfs_node_is_shown_tensor(node);
    return count;
}

/* The folder that a key's prefix stands for, where a name is its key. */
static const MfsNode *folder_of_prefix(const MfsNode *node, const char *prefix,
                                       const char *separators)
{
    g_autofree char *scope = name_of_typed_key(prefix, separators);
    for (; node->parent; node = node->parent) {
        g_autofree char *name = mfs_node_name(node);
        if (g_str_equal(name, scope))
            return node;
    }
    return NULL;
}

/* Replaces what a prefix has matched by the one folder that holds exactly that, if there is one. */
static void merge_into_folder(MfsMatch *match, const char *prefix)
{
    GPtrArray *nodes = match->nodes;
    const MfsNode *folder = nodes->pdata[0];
    if (match->key_separators)
        folder = folder_of_prefix(folder, prefix, match->key_separators);
    size_t matched = 0;
    for (guint i = 0; folder && i < nodes->len; i++) {
        while (!mfs_node_holds(folder, nodes->pdata[i]))
            folder = folder->parent;
        matched += count_tensors(nodes->pdata[i]);
    }
    if (folder && folder->parent && count_tensors(folder) == matched) {
        g_ptr_array_set_size(nodes, 1);
        nodes->pdata[0] = (void *)folder;
    }
}

static void match_key(const MfsNode *root, const char *typed, MfsMatch *match)
{
    g_autoptr(GString) wanted = g_string_new(NULL);
    set_unescaped(wanted, typed);
    collect_by_key(root, wanted, false, match->nodes);
    bool is_prefix = match->nodes->len == 0;
    if (is_prefix)
        collect_by_key(root, wanted, true, match->nodes);
    if (match->nodes->len == 0)
        return;
    match->key_separators = separators_of(((const MfsNode *)match->nodes->pdata[0])->entry);
    if (is_prefix)
        merge_into_folder(match, typed);
}

GRegex *mfs_naming_glob(const char *glob, GError **error)
{
    g_autoptr(GString) pattern = g_string_new("\\A");
    while (*glob == '/' || g_str_has_prefix(glob, "./"))
        glob++;
    for (const char *at = glob; *at;) {
        size_t stars = strspn(at, "*");
        bool is_any_folders = stars > 1 && at[stars] == '/' && (at == glob || at[-1] == '/');
        if (stars == 0)
            g_string_append_printf(pattern, "\\x%02x", (unsigned char)*at);
        else
            g_string_append(pattern, is_any_folders ? "(?:.*/)?" : stars > 1 ? ".*" : "[^/]*");
        at += MAX(stars, 1) + is_any_folders;
    }
    return g_regex_new(g_string_append(pattern, "\\z")->str, G_REGEX_RAW | G_REGEX_DOTALL, 0,
                       error);
}

static bool match_glob(const MfsNode *root, const char *typed, GPtrArray *nodes, GError **error)
{
    bool folders_only = g_str_has_suffix(typed, "/");
    g_autofree char *bare = g_strndup(typed, strlen(typed) - folders_only);
    g_autoptr(GRegex) glob = mfs_naming_glob(bare, error);
    if (!glob)
        return false;
    const char *matching_key = NULL;
    for (const MfsNode *node = root; node;) {
        g_autofree char *path = mfs_node_path(node);
        bool matches = is_shown(node) && (!folders_only || node->kind == MFS_NODE_FOLDER) &&
                       g_regex_match(glob, path, 0, NULL);
        if (matches)
            g_ptr_array_add(nodes, (void *)node);
        else if (!matching_key && key_of(node) && g_regex_match(glob, key_of(node), 0, NULL))
            matching_key = key_of(node);
        node = matches ? skip_below(node) : mfs_node_walk(root, node);
    }
    return nodes->len > 0 || !matching_key ||
           mfs_refuse(error,
                      "'%s' matches no path, though it matches the key %s; write a glob for the "
                      "paths that modelfs ls prints",
                      typed, matching_key);
}

bool mfs_match(const MfsSession *session, const char *typed, MfsMatch *match, GError **error)
{
    *match = (MfsMatch){g_ptr_array_new()};
    const MfsNode *root = session->tree.root;
    const MfsNode *node = mfs_tree_find(&session->tree, typed);
    if (node && is_shown(node))
        g_ptr_array_add(match->nodes, (void *)node);
    else if (node != root)
        match_key(root, typed, match);
    if (match->nodes->len == 0 && strchr(typed, '*') &&
        !match_glob(root, typed, match->nodes, error))
        return false;
    return match->nodes->len > 0 ||
           mfs_refuse(error, "there is no tensor or folder '%s'; modelfs ls shows the paths",
                      typed);
}

bool mfs_match_one(const MfsSession *session, const char *typed, MfsMatch *match, GError **error)
{
    if (!mfs_match(session, typed, match, error))
        return false;
    if (match->nodes->len == 1)
        return true;
    g_autofree char *first = mfs_node_path(match->nodes->pdata[0]);
    g_autofree char *second = mfs_node_path(match->nodes->pdata[1]);
    return mfs_refuse(error, "'%s' matches %u paths (%s, %s%s); name one of them", typed,
                      match->nodes->len, first, second, match->nodes->len > 2 ? ", ..." : "");
}

void mfs_match_clear(MfsMatch *match)
{
    g_clear_pointer(&match->nodes, g_ptr_array_unref);
}

static char *path_with_slash(const MfsNode *node)
{
    g_autofree char *path = mfs_node_path(node);
    return g_strconcat(path, node->kind == MFS_NODE_FOLDER ? "/" : "", NULL);
}

GPtrArray *mfs_naming_find(MfsSession *session, const char *typed, GError **error)
{
    g_auto(MfsMatch) match = {0};
    if (!mfs_match(session, typed, &match, error))
        return NULL;
    GPtrArray *paths = g_ptr_array_new_full(match.nodes->len, g_free);
    for (guint i = 0; i < match.nodes->len; i++)
        g_ptr_array_add(paths, path_with_slash(match.nodes->pdata[i]));
    return paths;
}

char *mfs_naming_find_one(MfsSession *session, const char *typed, GError **error)
{
    g_auto(MfsMatch) match = {0};
    return mfs_match_one(session, typed, &match, error) ? path_with_slash(match.nodes->pdata[0])
                                                        : NULL;
}
