#include "parts.h"

#include "../rename_json.h"

#include "modelfs/model/name.h"

/* Each slash becomes '_'. A number follows if the layer's model has that name, or will have. */
static char *free_name(const MfsKerasLayer *layer, GHashTable *given)
{
    g_autofree char *plain = g_strdelimit(g_strdup(layer->name), "/", '_');
    char *name = g_strdup(plain);
    for (guint number = 1;; number++) {
        char *scoped = g_strdup_printf("%p %s", (const void *)layer->parent, name);
        if (g_hash_table_add(given, scoped) && !mfs_keras_layer_find(layer->parent, name))
            return name;
        g_free(name);
        name = g_strdup_printf("%s_%u", plain, number);
    }
}

static bool offer_name(const MfsKeras3Review *review, const char *name)
{
    const MfsKerasLayer *layer = review->layer;
    /* There, the folders of both directions are named after the layer, and cannot be renamed. */
    if (!review->source.is_h5 && layer->parent &&
        g_str_equal(layer->parent->class_name, "Bidirectional")) {
        mfs_keras3_report(review, "Keras 3 takes no '/' in a name; load the model with tf_keras, "
                                  "save it as .h5, and repair that");
        return false;
    }
    return mfs_keras3_offer_repair(review, NULL,
                                   "Keras 3 takes no '/' in a name, so '%s' must become '%s'",
                                   layer->name, name);
}

/* `new_names` has the new name of each renamed layer, by its folder. What is in one follows it. */
static void rename_entries(const MfsCatalogue *catalogue, GHashTable *new_names, MfsEdits *edits)
{
    for (guint i = 0; i < catalogue->entries->len; i++) {
        const MfsEntry *entry = catalogue->entries->pdata[i];
        const MfsEntry *within = entry->within;
        const char *layer_name = g_hash_table_lookup(new_names, entry);
        const char *own_name = within ? mfs_name_below(entry->name, within->name) : NULL;
        if (!layer_name && !(own_name && mfs_edits_get(edits, within).name))
            continue;
        g_autoptr(GString) name = g_string_new(within ? mfs_edits_name(edits, within) : "");
        if (layer_name)
            mfs_name_append(name, layer_name, strlen(layer_name));
        else
            g_string_append_printf(name, "/%s", own_name);
        mfs_edits_set(edits, (MfsEntryEdit){entry, .name = name->str});
    }
}

GBytes *mfs_keras3_review_names(const MfsKeras3Review *review, GBytes *text, GError **error)
{
    g_autoptr(GHashTable) given = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_folder = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(MfsKerasRenames) in_text = mfs_keras_renames_new();
    const GPtrArray *layers = review->source.config->all;
    for (guint i = 0; i < layers->len; i++) {
        const MfsKerasLayer *layer = layers->pdata[i];
        g_autofree char *name = strchr(layer->name, '/') ? free_name(layer, given) : NULL;
        MfsKeras3Review of_layer = mfs_keras3_review_of(review, layer);
        if (!name || !offer_name(&of_layer, name))
            continue;
        if (layer->folder && layer->parent)
            g_hash_table_insert(by_folder, (void *)layer->folder, g_steal_pointer(&name));
        else
            mfs_keras_renames_set(in_text, layer, name);
    }
    if (g_hash_table_size(by_folder) > 0)
        rename_entries(review->source.catalogue, by_folder, review->upgrade->edits);
    return mfs_keras_renames_is_empty(in_text)
               ? g_bytes_ref(text)
               : mfs_keras_rename_record(text, in_text, review->source.version, error);
}
