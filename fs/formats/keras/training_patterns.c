/*
 * Some optimizers choose variables by regular expressions on their paths, such as "head/kernel".
 * If a rename changed that choice, the stored state would no longer fit, and Keras would drop it.
 */
#include "training.h"

#include "modelfs/model/name.h"

/* The patterns come from the model, so the work that they can cause is bounded. */
#define MAX_PATTERNS 256
#define MATCH_LIMIT "(*LIMIT_MATCH=20000)"

typedef enum {
    LIST_OF_PATTERNS,  /* each may match anywhere in a path */
    KEYS_ARE_PATTERNS, /* each must match a whole path */
    SWITCH_FOR_EMBEDDINGS,
} SettingKind;

static const struct {
    const char *key;
    SettingKind kind;
    bool only_matrices;
} settings_with_patterns[] = {
    {"exclude_layers", LIST_OF_PATTERNS, true},          /* Muon */
    {"exclude_embeddings", SWITCH_FOR_EMBEDDINGS, true}, /* Muon */
    {"optimizer_map", KEYS_ARE_PATTERNS},                /* MultiOptimizer's OptimizerMap */
    {"exclude_from_weight_decay", LIST_OF_PATTERNS},     /* TensorFlow Addons' AdamW and LAMB */
    {"exclude_from_layer_adaptation", LIST_OF_PATTERNS}, /* LAMB */
};

typedef struct {
    const MfsJsonValue *token;
    size_t setting; /* in `settings_with_patterns` */
} Pattern;

/* A path that Keras may give a variable, before and after the renames. */
typedef struct {
    char *was;
    char *is;
    bool is_matrix;
} Path;

static void add_patterns(GArray *patterns, size_t setting, const MfsJsonValue *value)
{
    SettingKind kind = settings_with_patterns[setting].kind;
    if (kind == SWITCH_FOR_EMBEDDINGS && mfs_json_is_true(value))
        g_array_append_val(patterns, ((Pattern){value, setting}));
    /* A MultiOptimizer has the record of its OptimizerMap under the same key. */
    bool holds_patterns = kind == KEYS_ARE_PATTERNS ? !mfs_json_get(value, "class_name")
                                                    : mfs_json_is(value, MFS_JSON_ARRAY);
    MFS_JSON_FOREACH (item, holds_patterns ? value : NULL)
        if (mfs_json_is(item, MFS_JSON_STRING))
            g_array_append_val(patterns, ((Pattern){item, setting}));
}

/* Optimizers wrap one another, so this looks at any depth. */
static void collect_patterns(GArray *patterns, const MfsJsonValue *value)
{
    bool is_object = mfs_json_is(value, MFS_JSON_OBJECT);
    for (size_t i = 0; is_object && i < G_N_ELEMENTS(settings_with_patterns); i++)
        add_patterns(patterns, i, mfs_json_get(value, settings_with_patterns[i].key));
    MFS_JSON_FOREACH (item, value)
        collect_patterns(patterns, is_object ? mfs_json_value_of(item) : item);
}

static GArray *find_patterns(const MfsJsonValue *settings)
{
    GArray *patterns = g_array_new(false, false, sizeof(Pattern));
    collect_patterns(patterns, mfs_json_get(settings, "optimizer"));
    collect_patterns(patterns, mfs_json_get(settings, "optimizer_config"));
    return patterns;
}

static bool are_same_patterns(const GArray *a, const GArray *b)
{
    for (guint i = 0; a->len == b->len && i < a->len; i++)
        if (!mfs_json_same_text(g_array_index(a, Pattern, i).token,
                                g_array_index(b, Pattern, i).token))
            return false;
    return a->len == b->len;
}

static void clear_path(gpointer pointer)
{
    Path *path = pointer;
    g_free(path->was);
    g_free(path->is);
}

/*
 * A path begins with the layer that is being built when the variable is made. That is the
 * variable's own layer or any around it, but never a functional model, which builds nothing.
 */
static void add_paths(GArray *paths, const MfsKerasRenames *renames, const MfsKerasLayer *layer,
                      const char *weight, bool is_matrix)
{
    Path path = {(char *)weight, (char *)weight, is_matrix};
    for (; layer && !mfs_keras_layer_is_functional(layer); layer = layer->parent) {
        path.was = g_strconcat(layer->name, "/", path.was, NULL);
        path.is = g_strconcat(mfs_keras_renames_name_of(renames, layer), "/", path.is, NULL);
        g_array_append_val(paths, path);
    }
}

static GArray *list_paths(MfsKerasVariables variables)
{
    GArray *paths = g_array_new(false, false, sizeof(Path));
    g_array_set_clear_func(paths, clear_path);
    g_autoptr(GHashTable) layer_of = g_hash_table_new(NULL, NULL);
    for (guint i = 1; i < variables.config->all->len; i++) {
        MfsKerasLayer *layer = variables.config->all->pdata[i];
        if (layer->folder)
            g_hash_table_insert(layer_of, (gpointer)layer->folder, layer);
        else if (layer->has_weights && !layer->layers) /* the commonest weight stands for all */
            add_paths(paths, variables.renames, layer, "kernel", true);
    }
    for (guint i = 0; i < variables.catalogue->entries->len; i++) {
        const MfsEntry *entry = variables.catalogue->entries->pdata[i];
        if (entry->kind != MFS_ENTRY_TENSOR || entry->role != MFS_ROLE_WEIGHT)
            continue;
        const MfsEntry *folder = entry->within;
        while (folder && !g_hash_table_contains(layer_of, folder))
            folder = folder->within;
        const char *weight = mfs_name_below(entry->name, folder ? folder->name : "");
        add_paths(paths, variables.renames,
                  folder ? g_hash_table_lookup(layer_of, folder) : variables.config->model,
                  weight ? weight : entry->name, entry->tensor.shape.rank == 2);
    }
    return paths;
}

static GRegex *compile_pattern(const char *text, SettingKind kind)
{
    g_autofree char *bounded = kind == KEYS_ARE_PATTERNS
                                   ? g_strdup_printf(MATCH_LIMIT "\\A(?:%s)\\z", text)
                                   : g_strconcat(MATCH_LIMIT, text, NULL);
    return g_regex_new(bounded, G_REGEX_RAW, 0, NULL);
}

/* Whether `new_text` chooses among the new paths what `old_text` chose among the old. */
static bool chooses_alike(const char *old_text, const char *new_text, size_t setting,
                          const GArray *paths)
{
    g_autoptr(GRegex) old = compile_pattern(old_text, settings_with_patterns[setting].kind);
    g_autoptr(GRegex) new = compile_pattern(new_text, settings_with_patterns[setting].kind);
    for (guint i = 0; old && new &&i < paths->len; i++) {
        const Path *path = &g_array_index(paths, Path, i);
        if (settings_with_patterns[setting].only_matrices && !path->is_matrix)
            continue;
        g_autoptr(GError) old_failure = NULL;
        g_autoptr(GError) new_failure = NULL;
        bool was_chosen = g_regex_match_full(old, path->was, -1, 0, 0, NULL, &old_failure);
        bool is_chosen = g_regex_match_full(new, path->is, -1, 0, 0, NULL, &new_failure);
        if (was_chosen != is_chosen || old_failure || new_failure)
            return false;
    }
    return old && new;
}

/* From the old name of each renamed layer to a pattern for its new one. */
static GHashTable *map_names(MfsKerasVariables variables)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint i = 0; i < variables.config->all->len; i++) {
        const MfsKerasLayer *layer = variables.config->all->pdata[i];
        const char *name = mfs_keras_renames_name_of(variables.renames, layer);
        if (!g_str_equal(name, layer->name))
            g_hash_table_insert(names, layer->name, g_regex_escape_string(name, -1));
    }
    return names;
}

/* `text` with each word that is in `names` replaced. */
static char *rename_words(const char *text, GHashTable *names)
{
    GString *renamed = g_string_new(NULL);
    while (*text) {
        size_t size = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-");
        g_autofree char *word = g_strndup(text, MAX(size, 1));
        const char *name = g_hash_table_lookup(names, word);
        g_string_append(renamed, name ? name : word);
        text += strlen(word);
    }
    return g_string_free(renamed, false);
}

static bool keep_pattern(MfsJsonSplice *splice, Pattern pattern, const GArray *paths,
                         GHashTable *names, GError **error)
{
    bool is_switch = settings_with_patterns[pattern.setting].kind == SWITCH_FOR_EMBEDDINGS;
    g_autofree char *text =
        is_switch ? g_strdup("(?i)embedding") : mfs_json_string(pattern.token, NULL);
    if (chooses_alike(text, text, pattern.setting, paths))
        return true;
    g_autofree char *renamed = rename_words(text, names);
    if (is_switch || !chooses_alike(text, renamed, pattern.setting, paths))
        return mfs_refuse(error,
                          "the optimizer chooses variables by the pattern '%s' (its \"%s\"), which "
                          "would choose others after this rename; choose a name that the pattern "
                          "treats alike, or with -o edit change that setting too",
                          text, settings_with_patterns[pattern.setting].key);
    mfs_json_splice_string(splice, pattern.token, renamed);
    return true;
}

bool mfs_keras_keep_optimizer_patterns(MfsJsonSplice *splice, const MfsJsonValue *stored,
                                       const MfsJsonValue *after, MfsKerasVariables variables,
                                       GError **error)
{
    g_autoptr(GArray) patterns = find_patterns(after);
    g_autoptr(GArray) stored_patterns = find_patterns(stored);
    if (patterns->len == 0 || !are_same_patterns(patterns, stored_patterns))
        return true;
    if (patterns->len > MAX_PATTERNS)
        return mfs_refuse(error,
                          "the optimizer chooses variables by more patterns than the limit of %d; "
                          "rename the layer in Keras",
                          MAX_PATTERNS);
    g_autoptr(GArray) paths = list_paths(variables);
    g_autoptr(GHashTable) names = map_names(variables);
    for (guint i = 0; i < patterns->len; i++)
        if (!keep_pattern(splice, g_array_index(patterns, Pattern, i), paths, names, error))
            return false;
    return true;
}
