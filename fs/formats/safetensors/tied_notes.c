/*
 * safetensors.torch.save_model() stores tied weights once, and notes each key that it dropped in
 * the metadata, as {"dropped.key": "kept.key"}. These notes follow a rename.
 */
#include "safetensors.h"

#include "modelfs/model/name.h"

#include <string.h>

enum { LONGEST_SCOPE = 1024 }; /* bounds the work on a key with endless dots */

/* A scope is the start of a key, up to and with a dot, or "". */
typedef struct {
    GHashTable *keys;   /* each tensor's key -> its new key */
    GHashTable *scopes; /* each scope -> its new form; NULL if its tensors do not move alike */
} Renames;

static void clear_renames(Renames *renames)
{
    g_clear_pointer(&renames->keys, g_hash_table_unref);
    g_clear_pointer(&renames->scopes, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Renames, clear_renames)

static bool ends_scope(const char *key, size_t length)
{
    return length == 0 || key[length - 1] == '.';
}

static void add_rename(const Renames *renames, const char *old, const char *new)
{
    g_hash_table_insert(renames->keys, g_strdup(old), g_strdup(new));
    for (size_t length = 0; old[length] && length < LONGEST_SCOPE; length++) {
        if (!ends_scope(old, length))
            continue;
        size_t new_length = strlen(new) - strlen(old + length);
        bool keeps_rest = g_str_has_suffix(new, old + length) && ends_scope(new, new_length);
        char *scope = g_strndup(old, length);
        char *new_scope = keeps_rest ? g_strndup(new, new_length) : NULL;
        void *so_far;
        if (g_hash_table_lookup_extended(renames->scopes, scope, NULL, &so_far) &&
            g_strcmp0(so_far, new_scope) != 0)
            g_clear_pointer(&new_scope, g_free);
        g_hash_table_insert(renames->scopes, scope, new_scope);
    }
}

static Renames list_renames(const MfsModel *model, const MfsEdits *edits, bool take_back)
{
    Renames renames = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    char separator = mfs_dotted_keys_separator(model);
    const GPtrArray *entries = model->catalogue->entries;
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        g_autoptr(GString) old = mfs_name_to_key(entry->name, separator);
        g_autoptr(GString) new = mfs_name_to_key(mfs_edits_name(edits, entry), separator);
        if (!mfs_edits_get(edits, entry).removed)
            add_rename(&renames, take_back ? new->str : old->str, take_back ? old->str : new->str);
    }
    return renames;
}

/* A dropped key is no tensor, so it moves when the nearest folder above it moves as a whole. */
static char *follow_dropped_key(const Renames *renames, const char *key)
{
    for (size_t length = MIN(strlen(key), LONGEST_SCOPE); length-- > 0;) {
        g_autofree char *scope = ends_scope(key, length) ? g_strndup(key, length) : NULL;
        void *new_scope;
        if (scope && g_hash_table_lookup_extended(renames->scopes, scope, NULL, &new_scope))
            return new_scope ? g_strconcat(new_scope, key + length, NULL) : NULL;
    }
    return NULL;
}

GBytes *mfs_safetensors_rename_in_notes(const MfsModel *model, const MfsEdits *edits,
                                        GBytes *metadata, bool take_back)
{
    g_autoptr(MfsJson) json = mfs_json_parse(metadata, NULL);
    if (!json)
        return g_bytes_ref(metadata);
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
    g_auto(Renames) renames = {0};
    MFS_JSON_FOREACH (key, mfs_json_root(json)) {
        /* Without a dot, the key is more likely a setting, such as "format", than a weight's. */
        g_autofree char *dropped = mfs_json_string(key, NULL);
        if (!strchr(dropped, '.'))
            continue;
        if (!renames.keys)
            renames = list_renames(model, edits, take_back);
        g_autofree char *kept = mfs_json_string(mfs_json_value_of(key), NULL);
        const char *new_kept = g_hash_table_lookup(renames.keys, kept);
        if (!new_kept)
            continue;
        if (!g_str_equal(new_kept, kept))
            mfs_json_splice_string(splice, mfs_json_value_of(key), new_kept);
        g_autofree char *new_dropped = follow_dropped_key(&renames, dropped);
        if (new_dropped && !g_str_equal(new_dropped, dropped))
            mfs_json_splice_string(splice, key, new_dropped);
    }
    return mfs_json_splice_apply(splice);
}
