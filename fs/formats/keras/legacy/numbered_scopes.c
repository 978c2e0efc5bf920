#include "numbered_scopes.h"

#include "modelfs/base/text.h"

#define MAX_NUMBERS 8 /* on the end of one scope */

typedef struct {
    GHashTable *layers;
    GHashTable *scopes_of; /* from a layer's name to the set of scopes that are read as it */
    GHashTable *misleading;
} Survey;

static GHashTable *scopes_of(Survey *survey, const MfsKerasLayer *layer)
{
    if (!g_hash_table_contains(survey->scopes_of, layer->name))
        g_hash_table_insert(survey->scopes_of, layer->name,
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL));
    return g_hash_table_lookup(survey->scopes_of, layer->name);
}

static void note_scope(Survey *survey, const char *listed, const MfsLegacyScope *scope)
{
    const char *name = scope->owner->name;
    g_autofree char *text = g_strndup(listed, scope->own - 1);
    size_t end = strlen(text);
    size_t name_end = g_str_has_suffix(text, name) ? end : mfs_text_size_without_number(text, end);
    g_hash_table_add(scopes_of(survey, scope->owner), g_strconcat(name, text + name_end, NULL));
}

/* Each layer has one scope. So this is positive if some scope must be another name's. */
static int excess_scopes(Survey *survey, const MfsKerasLayer *layer)
{
    const GPtrArray *namesakes = g_hash_table_lookup(survey->layers, layer->name);
    return (int)g_hash_table_size(scopes_of(survey, layer)) - (int)(namesakes ? namesakes->len : 0);
}

/* The layer "dense" for the layer "dense_1", or NULL. */
static const MfsKerasLayer *unnumbered(const Survey *survey, const MfsKerasLayer *layer)
{
    size_t size = mfs_text_size_without_number(layer->name, strlen(layer->name));
    g_autofree char *name = g_strndup(layer->name, size);
    const GPtrArray *found = layer->name[size] ? g_hash_table_lookup(survey->layers, name) : NULL;
    return found ? found->pdata[0] : NULL;
}

/* Gives the scope that is spelled like `layer` to the layer without its number, if that can be. */
static bool pass_scope_on(Survey *survey, const MfsKerasLayer *layer, int depth)
{
    const MfsKerasLayer *taker = unnumbered(survey, layer);
    if (!taker || depth == MAX_NUMBERS ||
        !g_hash_table_contains(scopes_of(survey, layer), layer->name) ||
        (excess_scopes(survey, taker) >= 0 && !pass_scope_on(survey, taker, depth + 1)))
        return false;
    g_hash_table_remove(scopes_of(survey, layer), layer->name);
    g_hash_table_add(scopes_of(survey, taker), g_strdup(layer->name));
    g_hash_table_add(survey->misleading, layer->name);
    return true;
}

/* If "dense" must have weights and has no scope, then "dense_1" may well be a layer without. */
static bool starves_another(Survey *survey, const MfsKerasLayer *layer)
{
    const MfsKerasLayer *other = unnumbered(survey, layer);
    return other && mfs_keras_layer_must_have_weights(other) &&
           !mfs_keras_layer_must_have_weights(layer) &&
           g_hash_table_size(scopes_of(survey, other)) == 0;
}

GHashTable *mfs_legacy_find_misleading_scopes(const GPtrArray *listed, const MfsLegacyScope *scopes,
                                              GHashTable *layers)
{
    g_autoptr(GHashTable) by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref);
    Survey survey = {layers, by_name, g_hash_table_new(g_str_hash, g_str_equal)};
    g_autoptr(GPtrArray) owners = g_ptr_array_new();
    for (guint i = 0; i < listed->len; i++) {
        const char *text = listed->pdata[i];
        if (!scopes[i].owner || scopes[i].own == 0 || text[scopes[i].own - 1] != '/')
            continue;
        note_scope(&survey, text, &scopes[i]);
        g_ptr_array_add(owners, scopes[i].owner);
    }
    for (guint i = 0; i < owners->len; i++)
        if (excess_scopes(&survey, owners->pdata[i]) > 0 ||
            starves_another(&survey, owners->pdata[i]))
            pass_scope_on(&survey, owners->pdata[i], 0);
    return survey.misleading;
}
