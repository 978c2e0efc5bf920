#include "renames.h"

struct MfsKerasRenames {
    char *old_name;
    char *name;         /* NULL if the layer keeps its own */
    GHashTable *within; /* from key_of() to an MfsKerasRenames */
    bool touches_namesakes;
};

static char *key_of(const char *name, guint occurrence)
{
    return g_strdup_printf("%u %s", occurrence, name);
}

MfsKerasRenames *mfs_keras_renames_new(void)
{
    MfsKerasRenames *renames = g_new0(MfsKerasRenames, 1);
    renames->within = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                            (GDestroyNotify)mfs_keras_renames_free);
    return renames;
}

void mfs_keras_renames_free(MfsKerasRenames *renames)
{
    if (!renames)
        return;
    g_hash_table_unref(renames->within);
    g_free(renames->old_name);
    g_free(renames->name);
    g_free(renames);
}

const MfsKerasRenames *mfs_keras_renames_within(const MfsKerasRenames *renames, const char *name,
                                                guint occurrence)
{
    g_autofree char *key = key_of(name, occurrence);
    return renames ? g_hash_table_lookup(renames->within, key) : NULL;
}

static MfsKerasRenames *make_part(MfsKerasRenames *root, const MfsKerasLayer *layer)
{
    MfsKerasRenames *part = root;
    if (layer->parent) {
        GHashTable *siblings = make_part(root, layer->parent)->within;
        g_autofree char *key = key_of(layer->name, layer->occurrence);
        if (!g_hash_table_contains(siblings, key))
            g_hash_table_insert(siblings, g_strdup(key), mfs_keras_renames_new());
        part = g_hash_table_lookup(siblings, key);
    }
    if (!part->old_name)
        part->old_name = g_strdup(layer->name);
    root->touches_namesakes |= layer->is_ambiguous;
    return part;
}

void mfs_keras_renames_set(MfsKerasRenames *root, const MfsKerasLayer *layer, const char *name)
{
    if (g_str_equal(name, layer->name))
        return;
    MfsKerasRenames *part = make_part(root, layer);
    g_free(part->name);
    part->name = g_strdup(name);
}

const char *mfs_keras_renames_name(const MfsKerasRenames *renames)
{
    return renames ? renames->name : NULL;
}

static const MfsKerasRenames *find_part(const MfsKerasRenames *root, const MfsKerasLayer *layer)
{
    if (!layer->parent)
        return root;
    return mfs_keras_renames_within(find_part(root, layer->parent), layer->name, layer->occurrence);
}

const char *mfs_keras_renames_name_of(const MfsKerasRenames *root, const MfsKerasLayer *layer)
{
    const char *name = mfs_keras_renames_name(find_part(root, layer));
    return name ? name : layer->name;
}

bool mfs_keras_renames_is_empty(const MfsKerasRenames *renames)
{
    return !renames || (!renames->name && g_hash_table_size(renames->within) == 0);
}

bool mfs_keras_renames_touch_namesakes(const MfsKerasRenames *root)
{
    return root && root->touches_namesakes;
}

MfsKerasRenames *mfs_keras_renames_invert(const MfsKerasRenames *renames)
{
    MfsKerasRenames *inverse = mfs_keras_renames_new();
    if (!renames)
        return inverse;
    inverse->old_name = g_strdup(renames->name ? renames->name : renames->old_name);
    inverse->name = renames->name ? g_strdup(renames->old_name) : NULL;
    GHashTableIter parts;
    g_hash_table_iter_init(&parts, renames->within);
    for (gpointer part; g_hash_table_iter_next(&parts, NULL, &part);) {
        MfsKerasRenames *inverse_part = mfs_keras_renames_invert(part);
        g_hash_table_insert(inverse->within, key_of(inverse_part->old_name, 0), inverse_part);
    }
    return inverse;
}
