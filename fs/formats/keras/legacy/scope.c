#include "scope.h"

#include "numbered_scopes.h"

#include "modelfs/base/text.h"
#include "modelfs/model/name.h"

/* These keep the search short on any input. Past them, a weight just keeps its whole name. */
#define MAX_STARTS 16
#define MAX_ENDS 8
#define MAX_NAMESAKES 64

typedef struct {
    const char *layer_name;
    MfsKerasLayer *model;   /* if the layer is one */
    GHashTable *inner;      /* from a name to the array of layers so called, at any depth */
    GHashTable *assigned;   /* the weights that each inner layer has had so far */
    GHashTable *misleading; /* see numbered_scopes.h; NULL during the reading that finds them */
    const char *text;       /* the name being read; `size` leaves out its suffix */
    size_t size;
    char separator;
} Reader;

static void clear_reader(Reader *reader)
{
    g_hash_table_unref(reader->inner);
    g_hash_table_unref(reader->assigned);
    g_clear_pointer(&reader->misleading, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, clear_reader)

static void index_layers(GHashTable *inner, const MfsKerasLayer *model)
{
    for (guint i = 0; model->layers && i < model->layers->len; i++) {
        MfsKerasLayer *layer = model->layers->pdata[i];
        if (*layer->name && !layer->is_input) {
            if (!g_hash_table_contains(inner, layer->name))
                g_hash_table_insert(inner, layer->name, g_ptr_array_new());
            g_ptr_array_add(g_hash_table_lookup(inner, layer->name), layer);
        }
        index_layers(inner, layer);
    }
}

/* Where the component after the one at `start` begins, or 0. */
static size_t next_start(const Reader *reader, size_t start)
{
    const char *slash = memchr(reader->text + start, '/', reader->size - start);
    return slash ? (size_t)(slash - reader->text) + 1 : 0;
}

/* Gives `end` less any number that TensorFlow 1 may have added to the scope at `start`. */
static size_t less_number(const Reader *reader, size_t start, size_t end)
{
    if (reader->separator != '/')
        return end;
    return start + mfs_text_size_without_number(reader->text + start, end - start);
}

/* Where the text goes on after the listing layer's name at `start`, or 0 if that is not there. */
static size_t match_listing(const Reader *reader, size_t start, bool numbered)
{
    size_t length = strlen(reader->layer_name);
    if (length == 0 || length >= reader->size - start ||
        memcmp(reader->text + start, reader->layer_name, length) != 0)
        return 0;
    size_t end = start + length;
    size_t after = numbered ? next_start(reader, end) : end + 1;
    if (after == 0 || after >= reader->size || reader->text[after - 1] != reader->separator)
        return 0;
    return !numbered || less_number(reader, start, after - 1) == end ? after : 0;
}

/* Looks up the longest name at `start`, or else a numbered one. `after` is what follows it. */
static gpointer match_in(const Reader *reader, GHashTable *names, size_t start, size_t *after)
{
    size_t ends[MAX_ENDS];
    size_t count = 0;
    for (size_t at = start; at + 1 < reader->size && count < MAX_ENDS; at++)
        if (reader->text[at] == reader->separator)
            ends[count++] = at;
    for (int numbered = 0; numbered < 2; numbered++) {
        for (size_t i = count; i-- > 0;) {
            size_t end = numbered ? less_number(reader, start, ends[i]) : ends[i];
            g_autofree char *name = g_strndup(reader->text + start, end - start);
            gpointer found = g_hash_table_lookup(names, name);
            bool misleads = end == ends[i] && reader->misleading &&
                            g_hash_table_contains(reader->misleading, name);
            if (found && !misleads) {
                *after = ends[i] + 1;
                return found;
            }
        }
    }
    return NULL;
}

/* A scope that names a model goes on to name each layer, down to that of the weight. */
static MfsLegacyScope descend(const Reader *reader, MfsKerasLayer *first, size_t start,
                              size_t after)
{
    MfsLegacyScope scope = {start, after, reader->size, first, first};
    for (MfsKerasLayer *layer = first ? first : reader->model; layer && layer->layers;) {
        layer = match_in(reader, layer->by_name, scope.own, &scope.own);
        scope.owner = layer ? layer : scope.owner;
    }
    return scope;
}

static bool reaches_layer(const MfsLegacyScope *scope)
{
    return scope->owner && !scope->owner->layers;
}

static bool is_frozen(const MfsKerasLayer *layer)
{
    while (layer && !mfs_keras_layer_is_frozen(layer))
        layer = layer->parent;
    return layer != NULL;
}

/* Namesakes list their weights in their own order, but frozen ones list theirs last. */
static bool come_in_order(const GPtrArray *namesakes)
{
    const MfsKerasLayer *first = namesakes->pdata[0];
    for (guint i = 1; i < namesakes->len; i++) {
        const MfsKerasLayer *other = namesakes->pdata[i];
        if (i == MAX_NAMESAKES || !g_str_equal(other->class_name, first->class_name) ||
            is_frozen(other) != is_frozen(first))
            return false;
    }
    return true;
}

/* Gives the weight to its owner, and says whether that has had none of its name yet. */
static bool assign(Reader *reader, const MfsLegacyScope *scope)
{
    return !reader->misleading ||
           g_hash_table_add(reader->assigned, g_strdup_printf("%p %.*s", (void *)scope->owner,
                                                              (int)(reader->size - scope->own),
                                                              reader->text + scope->own));
}

static bool read_inner(Reader *reader, size_t start, MfsLegacyScope *scope)
{
    size_t after = 0;
    const GPtrArray *namesakes = match_in(reader, reader->inner, start, &after);
    if (!namesakes || !come_in_order(namesakes))
        return false;
    for (guint i = 0; i < namesakes->len; i++) {
        *scope = descend(reader, namesakes->pdata[i], start, after);
        if (reaches_layer(scope) && (assign(reader, scope) || namesakes->len == 1))
            return true;
    }
    return false;
}

static bool read_nested_at(Reader *reader, size_t start, MfsLegacyScope *scope)
{
    size_t exact = match_listing(reader, start, false);
    size_t after = exact ? exact : match_listing(reader, start, true);
    if (after) {
        *scope = descend(reader, NULL, start, after);
        if (reaches_layer(scope)) {
            assign(reader, scope);
            return true;
        }
        if (exact && reader->separator == '/' &&
            !g_hash_table_contains(reader->inner, reader->layer_name))
            return true;
    }
    return read_inner(reader, start, scope);
}

static bool read_plain_at(const Reader *reader, size_t start, bool numbered, MfsLegacyScope *scope)
{
    *scope = (MfsLegacyScope){start, match_listing(reader, start, numbered), reader->size};
    return scope->own != 0;
}

static MfsLegacyScope read_scope(Reader *reader, const char *listed)
{
    size_t size = strlen(listed);
    reader->text = listed;
    reader->size = size > 2 && g_str_has_suffix(listed, ":0") ? size - 2 : size;
    reader->separator = strchr(listed, '/') ? '/' : '_';

    enum { NESTED, EXACT, NUMBERED };
    for (int way = reader->model ? NESTED : EXACT; reader->layer_name && way <= NUMBERED; way++) {
        size_t start = 0;
        for (int i = 0; i < MAX_STARTS && (i == 0 || start > 0); i++) {
            MfsLegacyScope scope;
            if (way == NESTED ? read_nested_at(reader, start, &scope)
                              : read_plain_at(reader, start, way == NUMBERED, &scope))
                return scope;
            start = next_start(reader, start);
        }
    }
    return (MfsLegacyScope){.suffix = reader->size};
}

/* The model's one Normalization layer that has no weights by scope, or NULL. */
static MfsKerasLayer *find_unscoped_normalization(const Reader *reader,
                                                  const MfsLegacyScope *scopes, guint count)
{
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < count; i++)
        g_hash_table_add(owners, scopes[i].owner);
    MfsKerasLayer *found = NULL;
    GHashTableIter each;
    g_hash_table_iter_init(&each, reader->inner);
    for (GPtrArray *namesakes; g_hash_table_iter_next(&each, NULL, (gpointer *)&namesakes);) {
        for (guint i = 0; i < namesakes->len; i++) {
            MfsKerasLayer *layer = namesakes->pdata[i];
            if (!g_str_equal(layer->class_name, "Normalization") ||
                g_hash_table_contains(owners, layer))
                continue;
            if (found)
                return NULL;
            found = layer;
        }
    }
    return found;
}

/* Of Keras's own layers, only Normalization makes its weights outside its scope. */
static void assign_unscoped(const Reader *reader, const GPtrArray *listed, MfsLegacyScope *scopes)
{
    MfsKerasLayer *layer = find_unscoped_normalization(reader, scopes, listed->len);
    for (guint i = 0; layer && i < listed->len; i++)
        if (mfs_text_is_one_of(listed->pdata[i], "mean:0 variance:0 count:0"))
            scopes[i].first = scopes[i].owner = layer;
}

MfsLegacyScope *mfs_legacy_read_scopes(const GPtrArray *listed, const char *layer_name,
                                       MfsKerasLayer *layer, bool by_layers)
{
    g_auto(Reader) reader = {
        .layer_name = layer_name,
        .model = layer && layer->layers ? layer : NULL,
        .inner =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
        .assigned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    if (reader.model)
        index_layers(reader.inner, reader.model);
    MfsLegacyScope *scopes = g_new0(MfsLegacyScope, listed->len + 1);
    for (guint i = 0; i < listed->len; i++)
        scopes[i] = read_scope(&reader, listed->pdata[i]);
    if (!reader.model)
        return scopes;

    reader.misleading = mfs_legacy_find_misleading_scopes(listed, scopes, reader.inner);
    for (guint i = 0; i < listed->len; i++)
        scopes[i] = read_scope(&reader, listed->pdata[i]);
    if (by_layers)
        assign_unscoped(&reader, listed, scopes);
    return scopes;
}

static void append_layers(GString *name, const MfsKerasLayer *outer, const MfsKerasLayer *layer)
{
    if (layer == outer)
        return;
    append_layers(name, outer, layer->parent);
    if (*layer->name)
        mfs_name_append_key(name, layer->name, strlen(layer->name), '/');
}

void mfs_legacy_scope_append_name(GString *name, const MfsKerasLayer *layer, const char *listed,
                                  const MfsLegacyScope *scope)
{
    if (scope->owner)
        append_layers(name, layer, scope->owner);
    mfs_name_append_key(name, listed + scope->own, scope->suffix - scope->own, '/');
}
