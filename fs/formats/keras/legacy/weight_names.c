/*
 * New `weight_names`: the reverse of scope.c. A weight keeps the form of its listed name where that
 * still reads right, and is otherwise spelled out in full, as "LAYER/PLACE:0". Each spelling is
 * read back to check it.
 */
#include "model.h"

#include "modelfs/model/name.h"

typedef struct {
    const MfsLegacyList *list;
    const MfsEdits *edits;
    const char *folder;     /* the name that the list's folder will have */
    const char *layer_name; /* likewise; NULL if the list is no layer's */
    MfsKerasLayer *layer;
    bool by_layers;
    bool *in_full; /* for each weight: whether it is spelled in full */
} Speller;

char *mfs_legacy_layer_name(const MfsLegacyList *list, const MfsEdits *edits)
{
    const char *name = list->folder ? mfs_edits_get(edits, list->folder).name : NULL;
    return name ? mfs_name_to_text(name) : g_strdup(list->name);
}

static void append_key(GString *out, const char *name)
{
    g_autoptr(GString) key = mfs_name_to_key(name, '/');
    g_string_append(out, key->str);
}

/* Whether the tree will show the weight, so that its path decides its listed name. */
static bool is_shown(const Speller *speller, const MfsLegacyItem *weight)
{
    return weight->entry && !mfs_edits_get(speller->edits, weight->entry).removed;
}

/* The name that a shown weight is to have within the list's folder. */
static const char *place_of(const Speller *speller, const MfsLegacyItem *weight)
{
    return mfs_name_below(mfs_edits_name(speller->edits, weight->entry), speller->folder);
}

/* Appends the new names from the scope's first layer to `layer`. True if any of them differs. */
static bool append_scope(GString *out, const Speller *speller, const MfsLegacyScope *scope,
                         const MfsKerasLayer *layer, char separator)
{
    if (!layer || layer == speller->list->layer) {
        g_string_append_printf(out, "%s%c", speller->layer_name, separator);
        return !g_str_equal(speller->layer_name, speller->list->name);
    }
    bool changed =
        layer != scope->first && append_scope(out, speller, scope, layer->parent, separator);
    g_autofree char *name = mfs_keras_edited_name(layer, speller->edits);
    g_string_append_printf(out, "%s%c", name, separator);
    return changed || !g_str_equal(name, layer->name);
}

static char *spell_in_old_form(const Speller *speller, const MfsLegacyItem *weight)
{
    const MfsLegacyScope *scope = &weight->scope;
    const char *listed = weight->listed;
    GString *text = g_string_new_len(listed, (gssize)scope->scope);
    if (scope->own > scope->scope &&
        !append_scope(text, speller, scope, scope->owner, listed[scope->own - 1]))
        g_string_append_len(g_string_truncate(text, 0), listed, (gssize)scope->own);

    const MfsEntry *home = scope->owner ? scope->owner->folder : NULL;
    if (!is_shown(speller, weight))
        g_string_append_len(text, listed + scope->own, (gssize)(scope->suffix - scope->own));
    else
        append_key(text,
                   mfs_name_below(mfs_edits_name(speller->edits, weight->entry),
                                  home ? mfs_edits_name(speller->edits, home) : speller->folder));
    g_string_append(text, listed + scope->suffix);
    return g_string_free(text, false);
}

/* Duplicates need keys of their own. A number before the scope does not show in the name. */
static char *spell_in_full(const Speller *speller, const MfsLegacyItem *weight, GHashTable *taken)
{
    GString *text = g_string_new(speller->layer_name);
    g_string_append(text, speller->layer_name ? "/" : "");
    append_key(text, place_of(speller, weight));
    g_string_append(text, ":0");
    if (speller->layer_name && g_hash_table_contains(taken, text->str)) {
        g_autofree char *number = g_strdup_printf("%td/", weight - speller->list->weights);
        g_string_prepend(text, number);
    }
    return g_string_free(text, false);
}

static GPtrArray *spell_all(const Speller *speller)
{
    const MfsLegacyList *list = speller->list;
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < list->count; i++) {
        const MfsLegacyItem *weight = &list->weights[i];
        char *text = NULL;
        if (weight->repeats) /* stays as the failed save left it */
            text = g_strdup(texts->pdata[weight->repeats - list->weights]);
        else if (speller->in_full[i] && is_shown(speller, weight))
            text = spell_in_full(speller, weight, taken);
        else
            text = spell_in_old_form(speller, weight);
        g_ptr_array_add(texts, text);
        g_hash_table_add(taken, text);
    }
    return texts;
}

/* How often each path is taken, by a weight or as a group. */
static GHashTable *count_paths(const Speller *speller, const GPtrArray *texts)
{
    GHashTable *uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < texts->len; i++) {
        const char *text = texts->pdata[i];
        size_t size = strlen(text);
        for (size_t end = 1; !speller->list->weights[i].repeats && end <= size; end++) {
            if (end < size && text[end] != '/')
                continue;
            char *path = g_strndup(text, end);
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(uses, path));
            g_hash_table_insert(uses, path, GUINT_TO_POINTER(count + 1));
        }
    }
    return uses;
}

/* Marks the weights that would read wrong or share a path, and gives one of them, or NULL. */
static const MfsEntry *mark_misread(const Speller *speller, const GPtrArray *texts)
{
    const MfsEntry *misread = NULL;
    g_autoptr(GHashTable) uses = count_paths(speller, texts);
    g_autofree MfsLegacyScope *scopes =
        mfs_legacy_read_scopes(texts, speller->layer_name, speller->layer, speller->by_layers);
    for (guint i = 0; i < texts->len; i++) {
        const MfsLegacyItem *weight = &speller->list->weights[i];
        if (!is_shown(speller, weight))
            continue;
        g_autoptr(GString) place = g_string_new(NULL);
        mfs_legacy_scope_append_name(place, speller->layer, texts->pdata[i], &scopes[i]);
        if (!g_str_equal(place->str, place_of(speller, weight)) ||
            GPOINTER_TO_UINT(g_hash_table_lookup(uses, texts->pdata[i])) > 1) {
            speller->in_full[i] = true;
            misread = weight->entry;
        }
    }
    return misread;
}

GPtrArray *mfs_legacy_new_weight_names(const MfsLegacy *legacy, const MfsLegacyList *list,
                                       const MfsEdits *edits, MfsKerasLayer *layer, GError **error)
{
    g_autofree char *layer_name = mfs_legacy_layer_name(list, edits);
    g_autofree bool *in_full = g_new0(bool, list->count + 1);
    const char *folder = mfs_legacy_folder_name(legacy, list, edits);
    Speller speller = {list, edits, folder, layer_name, layer, legacy->by_layers, in_full};

    const MfsEntry *misread = NULL;
    enum { NONE_IN_FULL, SOME_IN_FULL, ALL_IN_FULL };
    for (int attempt = NONE_IN_FULL; attempt <= ALL_IN_FULL; attempt++) {
        if (attempt == ALL_IN_FULL)
            memset(in_full, true, list->count);
        g_autoptr(GPtrArray) texts = spell_all(&speller);
        misread = mark_misread(&speller, texts);
        if (!misread)
            return g_steal_pointer(&texts);
    }
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED,
                "no stored name would read back as '%s', since it passes for another layer's or "
                "weight's; choose another name",
                mfs_edits_name(edits, misread));
    return NULL;
}
