/* Which edits a Keras .h5 file can take. */
#include "model.h"

#include "../../hdf5/plain.h"
#include "modelfs/formats/optimizer.h"
#include "modelfs/model/name.h"

bool mfs_legacy_allows_slash(const MfsLegacy *legacy)
{
    return mfs_keras_version_parse(legacy->version).major < 3;
}

bool mfs_legacy_is_removed(const MfsEntry *entry, const MfsEdits *edits)
{
    return entry && mfs_edits_get(edits, entry).removed;
}

/* With no config to agree with, a layer can go; check_whole_layers() sees that all of it does. */
static bool check_list_can_shrink(const MfsModel *model, const MfsLegacyItem *item, GError **error)
{
    if (model->layout == MFS_LAYOUT_STORED)
        return mfs_refuse(error,
                          "Keras finds '%s' through lists of names; remove its layer without "
                          "layout=stored",
                          item->entry->name);
    return !(item->list->namesake || item->list->has_namesake) ||
           mfs_refuse(error,
                      "two layers are called '%s', and share one group; rename one of them first",
                      item->list->name);
}

static bool check_removal(const MfsModel *model, const MfsEntry *entry, GError **error)
{
    const MfsLegacy *legacy = model->state;
    const MfsLegacyItem *item = entry->origin;
    bool is_listed = item->list && item->list != legacy->optimizer;
    if (legacy->has_links)
        return mfs_refuse(error,
                          "Keras may reach a weight through '%s', as the file has links; save the "
                          "model again from Keras first",
                          entry->name);
    if (is_listed && !legacy->config_text && (item->list != legacy->own || !item->node))
        return check_list_can_shrink(model, item, error);
    bool is_needed = is_listed || item->layer || (item->node && item->node == legacy->root);
    if (!is_needed && !legacy->is_positional)
        return true;
    if (entry->kind == MFS_ENTRY_FOLDER)
        return mfs_keras_refuse_layer_removal(entry->name, error);
    return mfs_refuse(error,
                      "the model needs its weight '%s', and would not load without it; only the "
                      "optimizer's state and unlisted datasets can be removed",
                      entry->name);
}

static bool check_listed_layer(const MfsLegacy *legacy, const MfsLegacyList *list,
                               const MfsEdits *edits, GError **error)
{
    g_autofree char *name = mfs_legacy_layer_name(list, edits);
    if (legacy->config_text && !legacy->config)
        return mfs_refuse(error,
                          "the config cannot be read, so the layer '%s' cannot be renamed in it; "
                          "save the model again from Keras",
                          list->name);
    if (g_str_equal(name, MFS_LEGACY_OWN_GROUP) || mfs_name_below(name, MFS_LEGACY_OWN_GROUP))
        return mfs_refuse(error, "Keras keeps the name " MFS_LEGACY_OWN_GROUP
                                 " for the model's own weights; choose another");
    if (mfs_legacy_shares_weights(list))
        return mfs_refuse(error,
                          "two layers are called '%s', and the file lists weights for one only; "
                          "rebuild the model in Keras, and copy the weights over",
                          list->name);
    return list->layer || mfs_keras_check_name(name, mfs_legacy_allows_slash(legacy), error);
}

static bool check_layer(const MfsLegacy *legacy, const MfsLegacyItem *item, const MfsEdits *edits,
                        GError **error)
{
    if (item->layer &&
        !mfs_keras_check_layer_edit(item->layer, edits, mfs_legacy_allows_slash(legacy), error))
        return false;
    return !item->list || check_listed_layer(legacy, item->list, edits, error);
}

/* The folder of the layer that holds a weight or another layer, or NULL. */
static const MfsEntry *holder_of(const MfsLegacyItem *item)
{
    if (item->listed) {
        const MfsKerasLayer *owner = item->scope.owner;
        return owner && owner->folder ? owner->folder : item->list->folder;
    }
    const MfsKerasLayer *outer = item->layer ? item->layer->parent : NULL;
    while (outer && !outer->folder)
        outer = outer->parent;
    return outer ? outer->folder : NULL;
}

static bool check_tensor(const MfsLegacy *legacy, const MfsLegacyItem *item, const MfsEdits *edits,
                         GError **error)
{
    const char *name = mfs_edits_name(edits, item->entry);
    const MfsEntry *holder = holder_of(item);
    const char *home = MFS_LEGACY_UNLISTED_FOLDER;
    if (item->list)
        home = holder ? mfs_edits_name(edits, holder)
                      : mfs_legacy_folder_name(legacy, item->list, edits);
    if (!mfs_name_below(name, home))
        return mfs_refuse(error,
                          "Keras finds '%s' by its place, so it cannot leave the folder '%s'; "
                          "rename it there, or use cp to give its values to another tensor",
                          item->entry->name, home);
    g_autoptr(GString) key = mfs_name_to_key(name, '/');
    if (item->list && !g_utf8_validate(key->str, -1, NULL))
        return mfs_refuse(error, "Keras reads names as UTF-8, which '%s' is not; choose another",
                          name);
    return true;
}

static bool check_rename(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                         GError **error)
{
    const MfsLegacy *legacy = model->state;
    if (legacy->is_positional)
        return mfs_refuse(error,
                          "before version 1, Keras found '%s' by these very numbers; load the "
                          "weights and save them again with a later Keras",
                          entry->name);
    if (model->layout == MFS_LAYOUT_STORED)
        return mfs_refuse(error,
                          "Keras finds '%s' through lists of names, not by its key alone; rename "
                          "it without layout=stored",
                          entry->name);
    if (legacy->has_links)
        return mfs_refuse(error, "the lists of names lead through links, which a rename would "
                                 "break; save the model again from Keras first");
    if (!mfs_hdf5_check_name(mfs_edits_name(edits, entry), error))
        return false;
    const MfsLegacyItem *item = entry->origin;
    return entry->kind == MFS_ENTRY_FOLDER && !item->listed
               ? check_layer(legacy, item, edits, error)
               : check_tensor(legacy, item, edits, error);
}

bool mfs_legacy_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                           GError **error)
{
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    if (entry->added)
        return edit.removed ||
               mfs_refuse(error,
                          "Keras would not load a new tensor such as '%s'; add the weight to the "
                          "model in Keras",
                          entry->name);
    if (edit.removed)
        return check_removal(model, entry, error);
    const MfsLegacyItem *item = entry->origin;
    if (edit.values && !mfs_hdf5_check_overwrite(item->node, error))
        return false;
    /* An entry that keeps its path while its folder takes another has moved too. */
    const MfsEntry *holder = holder_of(item);
    bool moves = edit.name || (holder && mfs_edits_get(edits, holder).name);
    return !moves || check_rename(model, edits, entry, error);
}

/* The scopes between `holder` and the weight, such as "query" in "attention/query/kernel". */
static char *inner_scopes(const char *weight, const char *holder)
{
    const char *below = mfs_name_below(weight, holder);
    return g_path_get_dirname(below ? below : "");
}

/* Whether the edit renames a layer that only the names of its weights show. */
static bool renames_inner_scope(const MfsLegacyItem *weight, const MfsEdits *edits)
{
    const MfsEntry *holder = holder_of(weight);
    if (!holder)
        return false;
    g_autofree char *was = inner_scopes(weight->entry->name, holder->name);
    g_autofree char *is =
        inner_scopes(mfs_edits_name(edits, weight->entry), mfs_edits_name(edits, holder));
    return !g_str_equal(was, ".") && !g_str_equal(was, is);
}

void mfs_legacy_warn_of_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                             GPtrArray *warnings)
{
    const MfsLegacy *legacy = model->state;
    const MfsLegacyItem *item = entry->origin;
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    if (!edit.name || edit.removed || !item || !item->list || (item->layer && *item->layer->name) ||
        (item->listed && !renames_inner_scope(item, edits)))
        return;
    g_autofree char *layer = item->listed ? g_path_get_dirname(entry->name) : g_strdup(entry->name);
    if (legacy->config_text)
        mfs_keras_warn_named_by_code(layer, warnings);
    else
        mfs_keras_warn_of_no_config(warnings);
}

/* Whether some of the optimizer's state is removed, or else whether some is kept. */
static bool has_optimizer_state(const MfsModel *model, const MfsEdits *edits, bool removed)
{
    const GPtrArray *entries = model->catalogue->entries;
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        if (entry->role == MFS_ROLE_OPTIMIZER && mfs_edits_get(edits, entry).removed == removed)
            return true;
    }
    return false;
}

bool mfs_legacy_drops_optimizer(const MfsModel *model, const MfsEdits *edits)
{
    return has_optimizer_state(model, edits, true);
}

/* What Keras 1 calls a weight, before and after the edits. */
typedef struct {
    char *was;
    char *is;
    const char *layer;
} DerivedName;

static void clear_derived(gpointer pointer)
{
    DerivedName *name = pointer;
    g_free(name->was);
    g_free(name->is);
}

static int compare_derived(gconstpointer a, gconstpointer b)
{
    return strcmp(((const DerivedName *)a)->was, ((const DerivedName *)b)->was);
}

static void add_derived_names(GArray *names, const MfsLegacyList *list, const MfsEdits *edits)
{
    for (size_t i = 0; i < list->count; i++) {
        const MfsLegacyItem *weight = &list->weights[i];
        const MfsKerasLayer *owner = weight->scope.owner;
        const char *was = owner ? owner->name : list->name;
        g_autofree char *is =
            owner ? mfs_keras_edited_name(owner, edits) : mfs_legacy_layer_name(list, edits);
        const char *own = weight->listed + weight->scope.own;
        DerivedName name = {g_strconcat(was, "_", own, NULL), g_strconcat(is, "_", own, NULL), was};
        g_array_append_val(names, name);
    }
}

/* Keras 1 sorts the weights by names such as "dense_W" before it deals out the slots. */
static bool check_slot_order(const MfsLegacy *legacy, const MfsEdits *edits, GError **error)
{
    g_autoptr(GArray) names = g_array_new(false, false, sizeof(DerivedName));
    g_array_set_clear_func(names, clear_derived);
    for (guint i = 0; i < legacy->layers->len; i++)
        add_derived_names(names, legacy->layers->pdata[i], edits);
    g_array_sort(names, compare_derived);
    for (guint i = 1; i < names->len; i++) {
        const DerivedName *before = &g_array_index(names, DerivedName, i - 1);
        const DerivedName *after = &g_array_index(names, DerivedName, i);
        if (!g_str_equal(before->was, after->was) && strcmp(before->is, after->is) >= 0)
            return mfs_refuse(error,
                              "Keras 1 orders the optimizer's slots by layer name, and '%s' would "
                              "no longer come before '%s'; keep that order, or first run `modelfs "
                              "rm --optimizer`",
                              before->layer, after->layer);
    }
    return true;
}

static bool check_whole_layers(const MfsLegacy *legacy, const MfsEdits *edits, GError **error)
{
    for (guint i = 0; i < legacy->layers->len; i++) {
        const MfsLegacyList *list = legacy->layers->pdata[i];
        for (size_t k = 0; k < list->count; k++) {
            const MfsLegacyItem *weight = &list->weights[k];
            if (weight->node && mfs_legacy_is_removed(weight->entry, edits) &&
                !mfs_legacy_is_removed(list->folder, edits))
                return mfs_refuse(error,
                                  "Keras counts the weights of each layer, and needs '%s'; remove "
                                  "the whole folder '%s', or none of it",
                                  weight->entry->name, list->name);
        }
    }
    return true;
}

bool mfs_legacy_check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    const MfsLegacy *legacy = model->state;
    if (!mfs_check_whole_optimizers(model->catalogue, edits, NULL, NULL, error) ||
        !check_whole_layers(legacy, edits, error))
        return false;
    return !g_str_has_prefix(legacy->version, "1.") || !has_optimizer_state(model, edits, false) ||
           check_slot_order(legacy, edits, error);
}
