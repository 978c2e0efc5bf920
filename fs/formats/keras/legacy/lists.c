/* Reads and writes `layer_names` and `weight_names`. */
#include "model.h"

#include "modelfs/base/limits.h"

/* Keras splits a list that is too long for one attribute into NAME0, NAME1, ... */
#define MAX_PIECE_ITEMS 4032 /* of variable length, at 16 bytes each */
#define MAX_SOFT_LINKS 16

static const MfsHdf5Text *find_piece(const MfsHdf5 *hdf5, const MfsHdf5Node *group,
                                     const char *attribute, guint number)
{
    g_autofree char *name = g_strdup_printf("%s%u", attribute, number);
    return mfs_hdf5_text(hdf5, group, name);
}

static const MfsHdf5Text *first_piece(const MfsHdf5 *hdf5, const MfsHdf5Node *group,
                                      const char *attribute)
{
    const MfsHdf5Text *whole = mfs_hdf5_text(hdf5, group, attribute);
    return whole ? whole : find_piece(hdf5, group, attribute, 0);
}

static GPtrArray *read_names(const MfsHdf5 *hdf5, const MfsHdf5Node *group, const char *attribute)
{
    GPtrArray *names = g_ptr_array_new();
    const MfsHdf5Text *piece = first_piece(hdf5, group, attribute);
    bool is_whole = piece && g_str_equal(piece->name, attribute);
    for (guint number = 1; piece; number++) {
        for (size_t i = 0; i < piece->count; i++)
            g_ptr_array_add(names, (gpointer)piece->items[i]);
        piece = is_whole ? NULL : find_piece(hdf5, group, attribute, number);
    }
    return names;
}

const MfsHdf5Node *mfs_legacy_find_root(const MfsHdf5 *hdf5)
{
    if (first_piece(hdf5, NULL, "layer_names"))
        return mfs_hdf5_node(hdf5, 0);
    const MfsHdf5Node *group = mfs_hdf5_find(hdf5, NULL, "model_weights");
    return group && first_piece(hdf5, group, "layer_names") ? group : NULL;
}

bool mfs_legacy_shares_weights(const MfsLegacyList *list)
{
    return list->namesake ? list->namesake->count > 0 : list->has_namesake && list->count > 0;
}

bool mfs_legacy_is_within(const MfsHdf5Node *node, const MfsHdf5Node *group)
{
    while (node && node != group)
        node = node->parent;
    return node != NULL;
}

/* Keras never writes links, but h5py follows those that someone else has put in. */
static const MfsHdf5Node *follow(MfsLegacy *legacy, const MfsHdf5Node *group, const char *path)
{
    const MfsHdf5Node *node = mfs_hdf5_find(legacy->hdf5, group, path);
    for (int i = 0; node && node->kind == MFS_HDF5_SOFT_LINK && i < MAX_SOFT_LINKS; i++)
        node = mfs_hdf5_find(legacy->hdf5, node->parent, node->target);
    if (node && node->kind == MFS_HDF5_GROUP && node->same_as)
        node = node->same_as;
    if (node) {
        g_autofree char *plain = g_strconcat(group->path, *group->path ? "/" : "", path, NULL);
        legacy->has_links |= !g_str_equal(node->path, plain);
    }
    return node;
}

static const MfsHdf5Node *find_group(MfsLegacy *legacy, const MfsHdf5Node *parent, const char *path)
{
    const MfsHdf5Node *node = follow(legacy, parent, path);
    return node && node->kind == MFS_HDF5_GROUP ? node : NULL;
}

/* A failed save can list one name twice, with data for the first only. The second is missing. */
static void bind_weight(MfsLegacy *legacy, MfsLegacyItem *weight)
{
    const MfsHdf5Node *node = follow(legacy, weight->list->group, weight->listed);
    if (!node || (node->kind != MFS_HDF5_DATASET && node->kind != MFS_HDF5_EXTERNAL_LINK))
        return;
    MfsLegacyItem **item = &legacy->items[node->index];
    if (*item) {
        weight->repeats = *item;
        legacy->has_links |= (*item)->list != weight->list;
    } else {
        weight->node = node;
        *item = weight;
    }
}

static void read_weights(MfsLegacy *legacy, MfsCatalogue *catalogue, MfsLegacyList *list)
{
    if (!list || !list->group)
        return;
    g_autoptr(GPtrArray) names = read_names(legacy->hdf5, list->group, "weight_names");
    g_autofree MfsLegacyScope *scopes =
        mfs_legacy_read_scopes(names, list->name, list->layer, legacy->by_layers);
    list->has_names = first_piece(legacy->hdf5, list->group, "weight_names") != NULL;
    list->count = names->len;
    list->weights = mfs_catalogue_alloc(catalogue, sizeof(MfsLegacyItem) * (list->count + 1));
    for (size_t i = 0; i < list->count; i++) {
        const char *listed = names->pdata[i];
        list->weights[i] = (MfsLegacyItem){.list = list, .listed = listed, .scope = scopes[i]};
        bind_weight(legacy, &list->weights[i]);
    }
}

static void take_group(MfsLegacy *legacy, MfsCatalogue *catalogue, MfsLegacyList *list,
                       const MfsHdf5Node *group)
{
    if (!group)
        return;
    MfsLegacyItem **item = &legacy->items[group->index];
    if (*item) {
        list->namesake = (*item)->list;
        (*item)->list->has_namesake = true;
        return;
    }
    *item = mfs_catalogue_alloc(catalogue, sizeof(MfsLegacyItem));
    **item = (MfsLegacyItem){.node = group, .list = list};
    list->group = group;
}

static MfsLegacyList *read_unlisted_group(MfsLegacy *legacy, MfsCatalogue *catalogue,
                                          const MfsHdf5Node *parent, const char *name)
{
    const MfsHdf5Node *group = find_group(legacy, parent, name);
    if (!group || legacy->items[group->index])
        return NULL;
    MfsLegacyList *list = mfs_catalogue_alloc(catalogue, sizeof(MfsLegacyList));
    take_group(legacy, catalogue, list, group);
    return list;
}

/* Keras 1 lists what is in a nested Sequential, or in a Merge, as if it were at the top. */
static bool is_flattened(const MfsKerasLayer *model)
{
    return !model->parent || ((!*model->name || g_str_equal(model->class_name, "Merge")) &&
                              model->layers && is_flattened(model->parent));
}

/* From a name to the queue of the config's layers that `layer_names` can mean by it. */
static GHashTable *index_config(const MfsKerasConfig *config)
{
    GHashTable *index =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_queue_free);
    for (guint i = 1; config && i < config->all->len; i++) {
        MfsKerasLayer *layer = config->all->pdata[i];
        if (!is_flattened(layer->parent) || mfs_keras_layer_is_wrapped(layer))
            continue;
        if (!g_hash_table_contains(index, layer->name))
            g_hash_table_insert(index, layer->name, g_queue_new());
        g_queue_push_tail(g_hash_table_lookup(index, layer->name), layer);
    }
    return index;
}

/* Until Keras 2.2.3, one Sequential within another was listed by a name that the config lacks. */
static MfsKerasLayer *find_nameless(const MfsKerasConfig *config, const GPtrArray *names, guint i)
{
    const GPtrArray *layers = config ? config->model->layers : NULL;
    MfsKerasLayer *layer = layers && layers->len == names->len ? layers->pdata[i] : NULL;
    return layer && !*layer->name ? layer : NULL;
}

void mfs_legacy_match_layers(const MfsKerasConfig *config, const GPtrArray *names,
                             GPtrArray *layers)
{
    g_autoptr(GHashTable) index = index_config(config);
    for (guint i = 0; i < names->len; i++) {
        GQueue *namesakes = g_hash_table_lookup(index, names->pdata[i]);
        g_ptr_array_add(layers,
                        namesakes ? g_queue_pop_head(namesakes) : find_nameless(config, names, i));
    }
}

/* Given one name twice, these versions let the later layer list its weights over the earlier's. */
static bool later_namesake_wins(const char *version)
{
    return (g_str_has_prefix(version, "2.2.") || g_str_has_prefix(version, "2.3.")) &&
           !g_str_has_suffix(version, "-tf");
}

static void read_layers(MfsLegacy *legacy, MfsCatalogue *catalogue, const GPtrArray *names)
{
    g_autoptr(GPtrArray) layers = g_ptr_array_new();
    mfs_legacy_match_layers(legacy->config, names, layers);
    for (guint i = 0; i < names->len; i++) {
        MfsLegacyList *list = mfs_catalogue_alloc(catalogue, sizeof(MfsLegacyList));
        *list = (MfsLegacyList){.name = names->pdata[i], .layer = layers->pdata[i]};
        g_ptr_array_add(legacy->layers, list);
    }
    bool backwards = later_namesake_wins(legacy->version);
    for (guint i = 0; i < names->len; i++) {
        MfsLegacyList *list = legacy->layers->pdata[backwards ? names->len - 1 - i : i];
        take_group(legacy, catalogue, list, find_group(legacy, legacy->root, list->name));
    }
}

GPtrArray *mfs_legacy_all_lists(const MfsLegacy *legacy)
{
    GPtrArray *lists = g_ptr_array_copy(legacy->layers, NULL, NULL);
    if (legacy->own)
        g_ptr_array_add(lists, legacy->own);
    if (legacy->optimizer)
        g_ptr_array_add(lists, legacy->optimizer);
    return lists;
}

static bool check_count(size_t count, const char *what, GError **error)
{
    return count <= MFS_MAX_TENSORS ||
           mfs_fail(error, MFS_ERROR_LIMIT, "the file lists more than the limit of %d %s",
                    MFS_MAX_TENSORS, what);
}

bool mfs_legacy_read_lists(MfsLegacy *legacy, MfsCatalogue *catalogue, GError **error)
{
    g_autoptr(GPtrArray) names = read_names(legacy->hdf5, legacy->root, "layer_names");
    if (!check_count(names->len, "layers", error))
        return false;
    read_layers(legacy, catalogue, names);
    legacy->own = read_unlisted_group(legacy, catalogue, legacy->root, MFS_LEGACY_OWN_GROUP);
    if (legacy->root->parent)
        legacy->optimizer =
            read_unlisted_group(legacy, catalogue, legacy->root->parent, "optimizer_weights");

    g_autoptr(GPtrArray) lists = mfs_legacy_all_lists(legacy);
    size_t count = 0;
    for (guint i = 0; i < lists->len; i++) {
        MfsLegacyList *list = lists->pdata[i];
        read_weights(legacy, catalogue, list);
        count += list->count;
        if (!check_count(count, "tensors", error))
            return false;
    }
    return true;
}

static void erase_list(const MfsLegacy *legacy, MfsHdf5Batch *batch, const MfsHdf5Node *old_group,
                       const char *path, const char *attribute)
{
    mfs_hdf5_batch_remove_attribute(batch, path, attribute);
    const MfsHdf5Text *piece = NULL;
    for (guint i = 0; (piece = find_piece(legacy->hdf5, old_group, attribute, i)); i++)
        mfs_hdf5_batch_remove_attribute(batch, path, piece->name);
}

static size_t piece_capacity(const GPtrArray *names, bool is_variable)
{
    size_t longest = 1;
    for (guint i = 0; i < names->len; i++)
        longest = MAX(longest, strlen(names->pdata[i]));
    return is_variable ? MAX_PIECE_ITEMS : MAX(MFS_LEGACY_MAX_ATTRIBUTE_BYTES / longest, 1);
}

void mfs_legacy_write_list(const MfsLegacy *legacy, MfsHdf5Batch *batch,
                           const MfsHdf5Node *old_group, const char *path, const char *attribute,
                           const GPtrArray *names)
{
    const MfsHdf5Text *old = first_piece(legacy->hdf5, old_group, attribute);
    MfsHdf5Text text = old ? *old : (MfsHdf5Text){0};
    text.is_list = true;
    size_t capacity = piece_capacity(names, text.is_variable);
    /* No Keras looks for pieces of the optimizer's list. */
    if (names->len > capacity && legacy->optimizer && old_group == legacy->optimizer->group) {
        text.is_variable |= names->len <= MAX_PIECE_ITEMS;
        capacity = names->len;
    }
    erase_list(legacy, batch, old_group, path, attribute);
    for (size_t start = 0; start == 0 || start < names->len; start += capacity) {
        g_autofree char *numbered = g_strdup_printf("%s%zu", attribute, start / capacity);
        text.name = names->len > capacity ? numbered : attribute;
        text.items = start > 0 ? text.items + capacity : (const char *const *)names->pdata;
        text.count = MIN(capacity, names->len - start);
        mfs_hdf5_batch_set_text(batch, path, &text);
    }
}
