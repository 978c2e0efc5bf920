/* Layers whose names clash although their folders do not. */
#include "config.h"

#include "record.h"

typedef struct {
    GHashTable *by_name;
    GPtrArray *in_order; /* for each name, an array of the folders of the layers that have it */
} Namesakes;

static Namesakes namesakes_new(void)
{
    return (Namesakes){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
}

static void namesakes_clear(Namesakes *namesakes)
{
    g_hash_table_unref(namesakes->by_name);
    g_ptr_array_unref(namesakes->in_order);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Namesakes, namesakes_clear)

/* Layers that have one name in one model are left out: their folders are duplicates already. */
static void namesakes_add(Namesakes *namesakes, const char *name, const MfsKerasLayer *layer)
{
    if (!layer->folder || layer->is_ambiguous)
        return;
    GPtrArray *folders = g_hash_table_lookup(namesakes->by_name, name);
    if (!folders) {
        folders = g_ptr_array_new();
        g_ptr_array_add(namesakes->in_order, folders);
        g_hash_table_insert(namesakes->by_name, g_strdup(name), folders);
    }
    g_ptr_array_add(folders, (gpointer)layer->folder);
}

static void namesakes_report(const Namesakes *namesakes, MfsCatalogue *catalogue, const char *harm)
{
    for (guint i = 0; i < namesakes->in_order->len; i++) {
        GPtrArray *folders = namesakes->in_order->pdata[i];
        if (folders->len < 2)
            continue;
        const MfsEntry *first = folders->pdata[0];
        MfsFinding *finding =
            mfs_catalogue_add_finding(catalogue, MFS_FINDING_LAYER, first->name, "%s", harm);
        g_ptr_array_extend(finding->entries, folders, NULL, NULL);
    }
}

/* One layer that several models share has one set of weights, which collides with nothing. */
static bool is_repeat_of_shared(const MfsKerasLayer *layer, GHashTable *seen)
{
    char *id = mfs_keras_record_shared_id(layer->record);
    return id && !g_hash_table_add(seen, id);
}

/* A weight is named after its own layer alone, however deeply that layer is nested. */
static void find_equal_weight_names(const MfsKerasConfig *config, MfsCatalogue *catalogue)
{
    g_autoptr(GHashTable) shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(Namesakes) namesakes = namesakes_new();
    for (guint i = 0; i < config->all->len; i++) {
        const MfsKerasLayer *layer = config->all->pdata[i];
        if (!layer->layers && layer->has_weights && !is_repeat_of_shared(layer, shared))
            namesakes_add(&namesakes, layer->name, layer);
    }
    namesakes_report(&namesakes, catalogue,
                     "these layers give their weights the same names, so saving as .h5 can fail "
                     "with \"name already exists\"");
}

/*
 * A functional model refers to a layer by its record's "name", but the layer is built with the
 * name in its config, for which a custom get_config() may give a constant.
 */
static void find_equal_loaded_names(const MfsKerasLayer *model, MfsCatalogue *catalogue)
{
    g_auto(Namesakes) namesakes = namesakes_new();
    for (guint i = 0; i < model->layers->len; i++) {
        const MfsKerasLayer *layer = model->layers->pdata[i];
        g_autofree char *name = mfs_json_string(mfs_json_get(layer->config, "name"), NULL);
        if (name && !g_str_equal(layer->class_name, MFS_KERAS_OP_CLASS))
            namesakes_add(&namesakes, name, layer);
    }
    namesakes_report(&namesakes, catalogue,
                     "the configs of these layers give them one name, so loading fails with \"is "
                     "used 2 times in the model\"");
}

void mfs_keras_find_collisions(const MfsKerasConfig *config, MfsCatalogue *catalogue)
{
    find_equal_weight_names(config, catalogue);
    for (guint i = 0; i < config->all->len; i++)
        if (mfs_keras_layer_is_functional(config->all->pdata[i]))
            find_equal_loaded_names(config->all->pdata[i], catalogue);
}
