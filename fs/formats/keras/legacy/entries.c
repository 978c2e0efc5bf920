/* Turns the lists into the catalogue's entries. */
#include "model.h"

#include "../../hdf5/plain.h"
#include "modelfs/model/name.h"

const char *mfs_legacy_folder_name(const MfsLegacy *legacy, const MfsLegacyList *list,
                                   const MfsEdits *edits)
{
    if (list->folder)
        return edits ? mfs_edits_name(edits, list->folder) : list->folder->name;
    return list == legacy->optimizer ? MFS_LEGACY_OPTIMIZER_FOLDER : "";
}

static MfsLegacyItem *new_item(MfsCatalogue *catalogue, MfsLegacyItem item)
{
    MfsLegacyItem *copy = mfs_catalogue_alloc(catalogue, sizeof(MfsLegacyItem));
    *copy = item;
    return copy;
}

static MfsRole role_of(const MfsLegacy *legacy, const MfsHdf5Node *node)
{
    if (legacy->optimizer && mfs_legacy_is_within(node, legacy->optimizer->group))
        return MFS_ROLE_OPTIMIZER;
    const MfsLegacyItem *item = legacy->items[node->index];
    return legacy->is_positional || (item && item->listed) ? MFS_ROLE_WEIGHT : MFS_ROLE_OTHER;
}

static bool add_folder(MfsCatalogue *catalogue, MfsLegacyItem *item, const MfsEntry *within,
                       const char *layer_name, GError **error)
{
    g_autoptr(GString) name = g_string_new(within ? within->name : "");
    mfs_name_append_key(name, layer_name, strlen(layer_name), '/');
    bool is_inseparable = (item->layer && mfs_keras_layer_is_inseparable(item->layer)) ||
                          (item->list && mfs_legacy_shares_weights(item->list));
    MfsEntry folder = {
        .kind = MFS_ENTRY_FOLDER,
        .name = name->str,
        .key = item->node ? mfs_hdf5_key(catalogue, item->node) : NULL,
        .within = within,
        .duplicate_harm = mfs_keras_duplicate_harm(is_inseparable),
        .is_inseparable = is_inseparable,
        .origin = item,
    };
    item->entry = mfs_catalogue_add(catalogue, &folder, error);
    if (item->layer)
        item->layer->folder = item->entry;
    return item->entry != NULL;
}

/* Inner layers, and a Sequential's input, are in the config alone. */
static bool add_unlisted_layers(const MfsKerasConfig *config, MfsCatalogue *catalogue,
                                GError **error)
{
    for (guint i = 1; config && i < config->all->len; i++) {
        MfsKerasLayer *layer = config->all->pdata[i];
        if (layer->folder || !*layer->name || mfs_keras_layer_is_wrapped(layer))
            continue;
        const MfsKerasLayer *outer = layer->parent;
        while (outer->parent && !outer->folder)
            outer = outer->parent;
        MfsLegacyItem *item = new_item(catalogue, (MfsLegacyItem){.layer = layer});
        if (!add_folder(catalogue, item, outer->folder, layer->name, error))
            return false;
    }
    return true;
}

static bool add_layers(MfsLegacy *legacy, MfsCatalogue *catalogue, GError **error)
{
    for (guint i = 0; i < legacy->layers->len; i++) {
        MfsLegacyList *list = legacy->layers->pdata[i];
        MfsLegacyItem *item = list->group ? legacy->items[list->group->index]
                                          : new_item(catalogue, (MfsLegacyItem){.list = list});
        item->layer = list->layer;
        if (!add_folder(catalogue, item, NULL, list->name, error))
            return false;
        list->folder = item->entry;
    }
    return add_unlisted_layers(legacy->config, catalogue, error);
}

static bool add_tensor(MfsLegacy *legacy, MfsCatalogue *catalogue, MfsLegacyItem *item,
                       MfsEntry entry, GError **error)
{
    const MfsHdf5Node *node = item->node;
    entry.kind = MFS_ENTRY_TENSOR;
    entry.role = role_of(legacy, node);
    entry.key = mfs_hdf5_key(catalogue, node);
    entry.tensor = node->tensor;
    entry.origin = item;
    /* Of hard links to one dataset, the lists may name a later one first. */
    const MfsHdf5Node *first = node->same_as ? node->same_as : node;
    entry.same_as = legacy->shown_as[first->index];
    item->entry = mfs_catalogue_add(catalogue, &entry, error);
    if (!entry.same_as)
        legacy->shown_as[first->index] = item->entry;
    return item->entry != NULL;
}

GString *mfs_legacy_weight_name(const MfsLegacy *legacy, const MfsLegacyItem *weight)
{
    const MfsLegacyList *list = weight->list;
    GString *name = g_string_new(NULL);
    if (list->name)
        mfs_name_append_key(name, list->name, strlen(list->name), '/');
    else if (list == legacy->optimizer)
        g_string_append(name, MFS_LEGACY_OPTIMIZER_FOLDER);
    mfs_legacy_scope_append_name(name, list->layer, weight->listed, &weight->scope);
    return name;
}

/* An empty folder, by which rm reaches the weight's place in its list. */
static bool add_absent_weight(MfsCatalogue *catalogue, MfsLegacyItem *weight, MfsEntry entry,
                              GError **error)
{
    entry.kind = MFS_ENTRY_FOLDER;
    entry.origin = weight;
    weight->entry = mfs_catalogue_add(catalogue, &entry, error);
    return weight->entry != NULL;
}

static bool add_weights(MfsLegacy *legacy, MfsCatalogue *catalogue, const MfsLegacyList *list,
                        GError **error)
{
    bool shows_absent = !legacy->config_text && list != legacy->optimizer &&
                        legacy->failure == MFS_LEGACY_FAILURE_NONE_SEEN;
    for (size_t i = 0; i < list->count; i++) {
        MfsLegacyItem *weight = &list->weights[i];
        if (!weight->node && !shows_absent)
            continue;
        g_autoptr(GString) name = mfs_legacy_weight_name(legacy, weight);
        const MfsKerasLayer *owner = weight->scope.owner;
        MfsEntry entry = {.name = name->str,
                          .within = owner && owner->folder ? owner->folder : list->folder};
        if (!(weight->node ? add_tensor(legacy, catalogue, weight, entry, error)
                           : add_absent_weight(catalogue, weight, entry, error)))
            return false;
    }
    return true;
}

static bool add_unlisted(MfsLegacy *legacy, MfsCatalogue *catalogue, GError **error)
{
    for (size_t i = 0; i < mfs_hdf5_count(legacy->hdf5); i++) {
        const MfsHdf5Node *node = mfs_hdf5_node(legacy->hdf5, i);
        if (legacy->items[i] ||
            (node->kind != MFS_HDF5_DATASET && node->kind != MFS_HDF5_EXTERNAL_LINK))
            continue;
        const char *path = node->path;
        if (legacy->root->parent && mfs_legacy_is_within(node, legacy->root))
            path += strlen(legacy->root->path) + 1;
        g_autoptr(GString) name = g_string_new(MFS_LEGACY_UNLISTED_FOLDER);
        mfs_name_append_key(name, path, strlen(path), '/');
        legacy->items[i] = new_item(catalogue, (MfsLegacyItem){.node = node});
        if (!add_tensor(legacy, catalogue, legacy->items[i], (MfsEntry){.name = name->str}, error))
            return false;
    }
    return true;
}

static bool add_named(MfsLegacy *legacy, MfsCatalogue *catalogue, const GPtrArray *lists,
                      GError **error)
{
    if (!add_layers(legacy, catalogue, error))
        return false;
    for (guint i = 0; i < lists->len; i++)
        if (!add_weights(legacy, catalogue, lists->pdata[i], error))
            return false;
    return add_unlisted(legacy, catalogue, error);
}

static bool add_stored(MfsLegacy *legacy, MfsCatalogue *catalogue, GError **error)
{
    if (!mfs_hdf5_add_stored(legacy->hdf5, catalogue, error))
        return false;
    for (guint i = 0; i < catalogue->entries->len; i++) {
        MfsEntry *entry = catalogue->entries->pdata[i];
        const MfsHdf5Node *node = entry->origin;
        MfsLegacyItem **item = &legacy->items[node->index];
        if (!*item)
            *item = new_item(catalogue, (MfsLegacyItem){.node = node});
        (*item)->entry = entry;
        entry->origin = *item;
        if (entry->kind == MFS_ENTRY_TENSOR)
            entry->role = role_of(legacy, node);
    }
    return true;
}

static void mark_owners(const MfsLegacyList *list)
{
    for (size_t i = 0; i < list->count; i++) {
        MfsKerasLayer *owner = list->weights[i].scope.owner;
        mfs_keras_layer_mark_weights(owner ? owner : list->layer);
    }
}

static void mark_all_within(MfsKerasLayer *layer)
{
    if (!layer || layer->is_input)
        return;
    mfs_keras_layer_mark_weights(layer);
    mark_all_within(layer->wrapped);
    for (guint i = 0; layer->layers && i < layer->layers->len; i++)
        mark_all_within(layer->layers->pdata[i]);
}

/* Where a weight's own layer is unknown, a written config must keep every candidate. */
static void mark_possible_owners(const MfsLegacyList *list)
{
    for (size_t i = 0; i < list->count; i++) {
        MfsKerasLayer *owner = list->weights[i].scope.owner;
        if (!owner || owner->layers) {
            mark_all_within(list->layer);
            return;
        }
        mark_all_within(owner);
    }
}

bool mfs_legacy_add_entries(MfsLegacy *legacy, MfsModel *model, GError **error)
{
    MfsCatalogue *catalogue = model->catalogue;
    g_autoptr(GPtrArray) lists = mfs_legacy_all_lists(legacy);
    bool as_stored = model->layout == MFS_LAYOUT_STORED || legacy->is_positional;
    if (as_stored ? !add_stored(legacy, catalogue, error)
                  : !add_named(legacy, catalogue, lists, error))
        return false;
    for (guint i = 0; i < lists->len; i++)
        mark_owners(lists->pdata[i]);
    if (legacy->config)
        mfs_keras_find_collisions(legacy->config, catalogue);
    for (guint i = 0; i < lists->len; i++)
        mark_possible_owners(lists->pdata[i]);
    return true;
}
