/*
 * Edits one dict. A state_dict says more about each module than its tensors do: it has keys such
 * as "fc._extra_state", and its attribute _metadata maps each module's path to a version that the
 * module reads while loading. Both must follow the module, and only its tensors show where it went.
 *
 * Here a key or a module's path is held as a name (see name.h), split at dots.
 */
#include "pytorch.h"

#include "modelfs/model/name.h"

#include <string.h>

/* How well a tensor's new name shows where a module above it has gone. */
typedef enum {
    REMOVED,
    UNCLEAR,
    RENAMED_WITHIN, /* the rest of the name has changed too */
    MOVED_INTACT,
    DECISIVE, /* the tensor is the module's own, or stays where it is */
} Evidence;

typedef struct {
    Evidence evidence;
    const char *path; /* NULL if equally good evidence disagrees */
} Destination;

typedef struct {
    MfsArena *arena;
    GHashTable *modules; /* an old path -> Destination */
} Moves;

static char *name_of(Moves *moves, const char *key, size_t size)
{
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_name_append_key(name, key, size, '.');
    return mfs_arena_strdup(moves->arena, name->str);
}

/* NULL unless the key is a string that could be a module's. */
static char *name_of_key(Moves *moves, const MfsPickleValue *key)
{
    char *name =
        mfs_pickle_is(key, MFS_PICKLE_STRING) ? name_of(moves, key->bytes, key->count) : NULL;
    return name && mfs_catalogue_check_depth(name, NULL) ? name : NULL;
}

/* Cuts the last component off `name`. */
static void shorten(char *name)
{
    char *slash = strrchr(name, '/');
    *(slash ? slash : name) = '\0';
}

static void weigh(Moves *moves, const char *module, const char *path, Evidence evidence)
{
    Destination *known = g_hash_table_lookup(moves->modules, module);
    if (!known) {
        known = mfs_arena_alloc(moves->arena, sizeof *known);
        g_hash_table_insert(moves->modules, mfs_arena_strdup(moves->arena, module), known);
    }
    if (evidence > known->evidence)
        *known = (Destination){evidence,
                               evidence > UNCLEAR ? mfs_arena_strdup(moves->arena, path) : NULL};
    else if (evidence == known->evidence && g_strcmp0(known->path, path) != 0)
        known->path = NULL;
}

/* Takes both names apart from the end. `best` caps the evidence. */
static void weigh_item(Moves *moves, const char *old_name, const char *new_name, Evidence best)
{
    g_autofree char *old = g_strdup(old_name);
    g_autofree char *new = g_strdup(new_name);
    bool is_decisive = true;
    for (Evidence evidence = MOVED_INTACT; *old; is_decisive = g_str_equal(old_name, new_name)) {
        if (!*new)
            best = MIN(best, UNCLEAR);
        if (!g_str_equal(mfs_name_leaf(old), mfs_name_leaf(new)))
            evidence = RENAMED_WITHIN;
        shorten(old);
        shorten(new);
        weigh(moves, old, new, MIN(best, is_decisive ? DECISIVE : evidence));
    }
}

static void weigh_edits(Moves *moves, const GArray *edits)
{
    for (guint i = 0; i < edits->len; i++) {
        const MfsTorchItemEdit *edit = &g_array_index(edits, MfsTorchItemEdit, i);
        const char *new = edit->key ? name_of(moves, edit->key->str, edit->key->len) : NULL;
        const char *old = edit->item ? name_of_key(moves, edit->item->key) : new;
        if (old)
            weigh_item(moves, old, new ? new : old,
                       edit->removed ? REMOVED
                       : edit->item  ? DECISIVE
                                     : UNCLEAR);
    }
}

/* A module without tensors, such as a ReLU, goes where the nearest one above it goes. */
static const char *follow(Moves *moves, const char *name, bool *is_removed)
{
    g_autofree char *module = g_strdup(name);
    const Destination *nearest = NULL;
    const Destination *known = g_hash_table_lookup(moves->modules, module);
    for (; *module && !(known && known->path);
         known = g_hash_table_lookup(moves->modules, module)) {
        nearest = nearest ? nearest : known;
        shorten(module);
    }
    *is_removed = nearest && nearest->evidence == REMOVED;
    if (!known || !known->path)
        return name;
    const char *rest = g_str_equal(name, module) ? "" : mfs_name_below(name, module);
    return mfs_arena_printf(moves->arena, "%s%s%s", known->path, *known->path && *rest ? "/" : "",
                            rest);
}

static void rename_item(MfsPickleSplice *splice, const MfsPickleItem *item, const char *name)
{
    g_autoptr(GString) key = mfs_name_to_key(name, '.');
    mfs_pickle_splice_rename(splice, item, key);
}

/* An entry of _metadata. */
typedef struct {
    const MfsPickleItem *item;
    const char *path;
    bool moves;
    bool is_stale; /* it stays, but no tensors of its module do */
    bool loses;
} Versions;

/*
 * Stripping "module." leaves two entries for "". The wrapper's has the default version, 1, and the
 * model's own may have a higher one, whichever of the two has moved.
 */
static bool outranks(const Versions *a, const Versions *b)
{
    uint64_t versions[2];
    mfs_pickle_size(mfs_pickle_get(a->item->value, "version"), &versions[0]);
    mfs_pickle_size(mfs_pickle_get(b->item->value, "version"), &versions[1]);
    if (a->is_stale != b->is_stale)
        return b->is_stale;
    return versions[0] != versions[1] ? versions[0] > versions[1] : a->moves;
}

static void place_versions(Moves *moves, GHashTable *taken, Versions *entry)
{
    const MfsPickleValue *key = entry->item->key;
    const char *old = mfs_pickle_equals(key, "") ? "" : name_of_key(moves, key);
    if (!old)
        return;
    bool is_removed;
    entry->path = follow(moves, old, &is_removed);
    entry->moves = !g_str_equal(entry->path, old);
    entry->is_stale = is_removed || (!entry->moves && !g_hash_table_contains(moves->modules, old));
    Versions *rival = g_hash_table_lookup(taken, entry->path);
    if (rival)
        (outranks(entry, rival) ? rival : entry)->loses = true;
    if (!entry->loses)
        g_hash_table_insert(taken, (void *)entry->path, entry);
}

/* A removed module's entry stays: it does no harm, and its tensors may be added again. */
static bool edit_metadata(MfsPickleSplice *splice, Moves *moves, const MfsPickleValue *dict,
                          const MfsPickleValue *metadata, GError **error)
{
    g_autofree Versions *entries = g_new0(Versions, metadata->count);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < metadata->count; i++) {
        entries[i].item = &metadata->items[i];
        place_versions(moves, taken, &entries[i]);
    }
    for (size_t i = 0; i < metadata->count; i++) {
        if (entries[i].moves && (metadata->is_shared || mfs_pickle_state(dict)->is_shared))
            return mfs_refuse(error, "two state_dicts share one _metadata, which cannot follow the "
                                     "keys of both; modelfs convert can write one to a new file");
        if (entries[i].loses)
            mfs_pickle_splice_remove(splice, entries[i].item);
        else if (entries[i].moves)
            rename_item(splice, entries[i].item, entries[i].path);
    }
    return true;
}

/* Python would keep only the last of two equal keys. `keys` maps each name to whether it is new. */
static bool take_key(GHashTable *keys, const char *name, bool is_new, GError **error)
{
    void *other_is_new = NULL;
    if (!name || !g_hash_table_lookup_extended(keys, name, NULL, &other_is_new))
        return !name || g_hash_table_insert(keys, (void *)name, GINT_TO_POINTER(is_new));
    g_autoptr(GString) key = mfs_name_to_key(name, '.');
    return !(is_new || other_is_new) ||
           mfs_refuse(error,
                      "the dict already has the key '%s' (see meta/values.json); choose "
                      "another name",
                      key->str);
}

static bool apply_edit(MfsPickleSplice *splice, Moves *moves, const MfsPickleValue *dict,
                       const MfsTorchItemEdit *edit, GHashTable *keys, GError **error)
{
    if (edit->removed) {
        mfs_pickle_splice_remove(splice, edit->item);
        return true;
    }
    if (!edit->key)
        return take_key(keys, name_of_key(moves, edit->item->key), false, error);
    if (edit->item)
        mfs_pickle_splice_rename(splice, edit->item, edit->key);
    else
        mfs_pickle_splice_add(splice, dict, edit->key, edit->opcodes);
    return take_key(keys, name_of(moves, edit->key->str, edit->key->len), true, error);
}

/* For an item without tensors. Only in a sure state_dict is it removed with its module. */
static bool edit_other_item(MfsPickleSplice *splice, Moves *moves, const MfsPickleItem *item,
                            bool is_state_dict, GHashTable *keys, GError **error)
{
    const char *old = name_of_key(moves, item->key);
    if (!old || !(strchr(old, '/') || g_str_equal(old, "_extra_state")))
        return take_key(keys, old, false, error);
    g_autofree char *module = g_strdup(old);
    shorten(module);
    bool is_removed;
    const char *path = follow(moves, module, &is_removed);
    if (is_removed && is_state_dict) {
        mfs_pickle_splice_remove(splice, item);
        return true;
    }
    const char *new =
        mfs_arena_printf(moves->arena, "%s%s%s", path, *path ? "/" : "", mfs_name_leaf(old));
    if (!g_str_equal(new, old))
        rename_item(splice, item, new);
    return take_key(keys, new, !g_str_equal(new, old), error);
}

static bool changes_anything(const GArray *edits)
{
    for (guint i = 0; i < edits->len; i++)
        if (g_array_index(edits, MfsTorchItemEdit, i).key ||
            g_array_index(edits, MfsTorchItemEdit, i).removed)
            return true;
    return false;
}

bool mfs_torch_edit_dict(MfsPickleSplice *splice, const MfsPickleValue *dict, const GArray *edits,
                         GError **error)
{
    if (!changes_anything(edits))
        return true;
    g_autoptr(MfsArena) arena = mfs_arena_new();
    g_autoptr(GHashTable) modules = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree bool *has_edit = g_new0(bool, dict->count);
    Moves moves = {arena, modules};
    weigh_edits(&moves, edits);
    for (guint i = 0; i < edits->len; i++) {
        const MfsTorchItemEdit *edit = &g_array_index(edits, MfsTorchItemEdit, i);
        if (edit->item)
            has_edit[edit->item - dict->items] = true;
        if (!apply_edit(splice, &moves, dict, edit, keys, error))
            return false;
    }
    const MfsPickleValue *metadata = mfs_pickle_get(mfs_pickle_state(dict), "_metadata");
    bool is_state_dict = mfs_pickle_is_dict(metadata);
    for (size_t i = 0; i < dict->count; i++)
        if (!has_edit[i] &&
            !edit_other_item(splice, &moves, &dict->items[i], is_state_dict, keys, error))
            return false;
    return !is_state_dict || edit_metadata(splice, &moves, dict, metadata, error);
}
