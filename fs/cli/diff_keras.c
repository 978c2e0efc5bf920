#include "diff_keras.h"

#include "modelfs/base/progress.h"
#include "modelfs/storage/model.h"

#include <string.h>

/* What may show two tensors to be one weight, in the order in which they are tried. */
typedef enum { BY_LAYER, BY_KEY, BY_RENUMBERED_LAYER, ALIAS_KINDS } AliasKind;

static bool is_keras(const MfsModel *model)
{
    g_auto(MfsDescription) description = mfs_model_describe(model);
    return description.is_keras;
}

static bool has_kind(const GArray *deltas, MfsDeltaKind kind)
{
    for (guint i = 0; i < deltas->len; i++)
        if (g_array_index(deltas, MfsDelta, i).kind == kind)
            return true;
    return false;
}

/* The length of "dense" in "dense_12", or of a whole name that has no number. */
static size_t stem_length(const char *component)
{
    const char *underscore = strrchr(component, '_');
    bool has_number =
        underscore && underscore[1] && !underscore[1 + strspn(underscore + 1, "0123456789")];
    return has_number ? (size_t)(underscore - component) : strlen(component);
}

/* By stem, and then by number. */
static int compare_layer_names(const void *a, const void *b)
{
    size_t stem_a = stem_length(a), stem_b = stem_length(b);
    int order = strncmp(a, b, MIN(stem_a, stem_b));
    if (order != 0 || stem_a != stem_b)
        return order != 0 ? order : stem_a < stem_b ? -1 : 1;
    return strlen(a) == strlen(b) ? strcmp(a, b) : strlen(a) < strlen(b) ? -1 : 1;
}

/*
 * For each folder's name in `paths`, the name with its rank in place of its number: dense_2 and
 * dense_3 give dense#0 and dense#1, and so do dense and dense_1.
 */
static GHashTable *rank_layer_names(GHashTable *paths)
{
    GHashTable *ranked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GList) all = g_hash_table_get_values(paths);
    for (const GList *path = all; path; path = path->next) {
        g_auto(GStrv) components = g_strsplit(path->data, "/", -1);
        for (char **component = components; *component && component[1]; component++)
            g_hash_table_insert(ranked, g_strdup(*component), NULL);
    }
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(ranked), compare_layer_names);
    size_t rank = 0;
    for (const GList *name = names; name; name = name->next) {
        size_t stem = stem_length(name->data);
        bool follows = name->prev && stem_length(name->prev->data) == stem &&
                       strncmp(name->prev->data, name->data, stem) == 0;
        rank = follows ? rank + 1 : 0;
        g_hash_table_insert(ranked, g_strdup(name->data),
                            g_strdup_printf("%.*s#%zu", (int)stem, (char *)name->data, rank));
    }
    return ranked;
}

/* Rank is the weakest sign, so the shape must agree too. */
static char *renumber(const char *path, GHashTable *ranked, MfsShape shape)
{
    GString *alias = g_string_new(NULL);
    g_auto(GStrv) components = g_strsplit(path, "/", -1);
    for (char **component = components; *component; component++) {
        const char *name = component[1] ? g_hash_table_lookup(ranked, *component) : *component;
        g_string_append_c(g_string_append(alias, name), '/');
    }
    mfs_shape_append(alias, shape);
    return g_string_free(alias, false);
}

static bool is_keyed_tensor(const MfsEntry *entry)
{
    return entry->kind == MFS_ENTRY_TENSOR && entry->key;
}

/* Each tensor's storage key -> its name under layout=layers. */
static GHashTable *load_layer_paths(const MfsModel *model, GError **error)
{
    g_autofree char *path = g_build_filename(mfs_folder_path(model->folder), model->anchor, NULL);
    g_autoptr(MfsModel) layered = mfs_model_load(path, MFS_LAYOUT_LAYERS, MFS_LOCK_TO_READ, error);
    if (!layered)
        return NULL;
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const GPtrArray *entries = layered->catalogue->entries;
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        if (is_keyed_tensor(entry))
            g_hash_table_insert(paths, g_strdup(entry->key), g_strdup(entry->name));
    }
    return paths;
}

static void add_aliases(GHashTable *aliases, const MfsModel *model, GHashTable *paths,
                        AliasKind kind)
{
    g_autoptr(GHashTable) ranked = kind == BY_RENUMBERED_LAYER ? rank_layer_names(paths) : NULL;
    const GPtrArray *entries = model->catalogue->entries;
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        const char *path = is_keyed_tensor(entry) ? g_hash_table_lookup(paths, entry->key) : NULL;
        if (path)
            g_hash_table_insert(aliases, (void *)&entry->tensor,
                                ranked ? renumber(path, ranked, entry->tensor.shape)
                                       : g_strdup(kind == BY_KEY ? entry->key : path));
    }
}

bool mfs_diff_pair_keras(GArray *deltas, const MfsModel *a, const MfsModel *b, GError **error)
{
    if (!has_kind(deltas, MFS_DELTA_REMOVED) || !has_kind(deltas, MFS_DELTA_ADDED) ||
        !is_keras(a) || !is_keras(b))
        return true;
    g_autoptr(GHashTable) paths_a = load_layer_paths(a, error);
    g_autoptr(GHashTable) paths_b = paths_a ? load_layer_paths(b, error) : NULL;
    if (!paths_b)
        return false;
    for (AliasKind kind = BY_LAYER; kind < ALIAS_KINDS; kind++) {
        g_autoptr(GHashTable) aliases = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        add_aliases(aliases, a, paths_a, kind);
        add_aliases(aliases, b, paths_b, kind);
        mfs_diff_pair_by_alias(deltas, aliases);
    }
    return true;
}

void mfs_diff_note_keras_pairs(const GArray *deltas)
{
    const MfsDelta *first = NULL;
    size_t count = 0;
    for (guint i = 0; i < deltas->len; i++) {
        const MfsDelta *delta = &g_array_index(deltas, MfsDelta, i);
        if (delta->kind == MFS_DELTA_NONE && !g_str_equal(delta->path_a, delta->path_b) &&
            count++ == 0)
            first = delta;
    }
    if (count == 1)
        mfs_task_note("%s is compared with %s, as the same Keras weight", first->path_a,
                      first->path_b);
    else if (count > 1)
        mfs_task_note("%s is compared with %s, as the same Keras weight; --json shows %zu more "
                      "such pair%s",
                      first->path_a, first->path_b, count - 1, count > 2 ? "s" : "");
}
