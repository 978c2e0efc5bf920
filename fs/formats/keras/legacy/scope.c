#include "scope.h"

#include "modelfs/model/name.h"

/* These keep the search short on any input. Past them, a weight just keeps its whole name. */
#define MAX_STARTS 16
#define MAX_ENDS 8
#define MAX_NAMESAKES 64

struct MfsLegacyScopeReader {
    const char *layer_name;
    MfsKerasLayer *model; /* if the layer is one */
    GHashTable *inner;    /* name -> array of the layers so called, at any depth in `model` */
    GHashTable *placed;   /* the weights given out so far, by claim() */
    const char *text;     /* being read, less its suffix */
    size_t size;
    char separator;
};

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

MfsLegacyScopeReader *mfs_legacy_scope_reader_new(const char *layer_name, MfsKerasLayer *layer)
{
    MfsLegacyScopeReader *reader = g_new0(MfsLegacyScopeReader, 1);
    reader->layer_name = layer_name;
    if (layer && layer->layers) {
        reader->model = layer;
        reader->inner =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
        reader->placed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        index_layers(reader->inner, layer);
    }
    return reader;
}

void mfs_legacy_scope_reader_free(MfsLegacyScopeReader *reader)
{
    if (!reader)
        return;
    g_clear_pointer(&reader->inner, g_hash_table_unref);
    g_clear_pointer(&reader->placed, g_hash_table_unref);
    g_free(reader);
}

/* Where the component after the one at `start` begins, or 0. */
static size_t next_start(const MfsLegacyScopeReader *reader, size_t start)
{
    const char *slash = memchr(reader->text + start, '/', reader->size - start);
    return slash ? (size_t)(slash - reader->text) + 1 : 0;
}

/* TensorFlow 1 numbers a scope that it has seen before. Gives `end` less such a "_3". */
static size_t less_number(const MfsLegacyScopeReader *reader, size_t start, size_t end)
{
    size_t at = end;
    while (at > start && g_ascii_isdigit(reader->text[at - 1]))
        at--;
    bool is_numbered = at < end && at > start + 1 && reader->text[at - 1] == '_';
    return is_numbered && reader->separator == '/' ? at - 1 : end;
}

/* Where the text goes on after the listing layer's name at `start`, or 0 if that is not there. */
static size_t match_listing(const MfsLegacyScopeReader *reader, size_t start, bool numbered)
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

/* Looks up the longest name at `start`, a numbered one failing that, and says where it ends. */
static gpointer match_in(const MfsLegacyScopeReader *reader, GHashTable *names, size_t start,
                         size_t *after)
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
            if (found) {
                *after = ends[i] + 1;
                return found;
            }
        }
    }
    return NULL;
}

/* Once a scope has named a model, it goes on through each layer down to the weight. */
static MfsLegacyScope descend(const MfsLegacyScopeReader *reader, MfsKerasLayer *first,
                              size_t start, size_t after)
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

/* Whether the owner has had no such weight yet. */
static bool claim(MfsLegacyScopeReader *reader, const MfsLegacyScope *scope)
{
    return g_hash_table_add(reader->placed, g_strdup_printf("%p %.*s", (void *)scope->owner,
                                                            (int)(reader->size - scope->own),
                                                            reader->text + scope->own));
}

static bool read_inner(MfsLegacyScopeReader *reader, size_t start, MfsLegacyScope *scope)
{
    size_t after = 0;
    const GPtrArray *namesakes = match_in(reader, reader->inner, start, &after);
    if (!namesakes || !come_in_order(namesakes))
        return false;
    for (guint i = 0; i < namesakes->len; i++) {
        *scope = descend(reader, namesakes->pdata[i], start, after);
        if (reaches_layer(scope) && (claim(reader, scope) || namesakes->len == 1))
            return true;
    }
    return false;
}

static bool read_nested_at(MfsLegacyScopeReader *reader, size_t start, MfsLegacyScope *scope)
{
    size_t exact = match_listing(reader, start, false);
    size_t after = exact ? exact : match_listing(reader, start, true);
    if (after) {
        *scope = descend(reader, NULL, start, after);
        if (reaches_layer(scope)) {
            claim(reader, scope);
            return true;
        }
        if (exact && reader->separator == '/' &&
            !g_hash_table_contains(reader->inner, reader->layer_name))
            return true;
    }
    return read_inner(reader, start, scope);
}

static bool read_plain_at(const MfsLegacyScopeReader *reader, size_t start, bool numbered,
                          MfsLegacyScope *scope)
{
    *scope = (MfsLegacyScope){start, match_listing(reader, start, numbered), reader->size};
    return scope->own != 0;
}

MfsLegacyScope mfs_legacy_scope_read(MfsLegacyScopeReader *reader, const char *listed)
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
