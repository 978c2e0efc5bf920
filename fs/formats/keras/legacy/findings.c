/* What an .h5 file lists but does not hold, and why. */
#include "model.h"

#include "modelfs/model/name.h"

#define LOST "no edit can bring it back, so "

static const char *const remedies[] = {
    [MFS_LEGACY_FAILURE_NONE_SEEN] = "save the model again",
    [MFS_LEGACY_FAILURE_NAMES] = "save the model again, with distinct names",
    [MFS_LEGACY_FAILURE_UNNAMED] =
        "give each add_weight() call a name, or save the model as .keras (weights without a name "
        "are all called Variable)",
    [MFS_LEGACY_FAILURE_LAYER] =
        "save the model as .keras or as a SavedModel (.h5 cannot hold the state of some layers, "
        "such as StringLookup and TextVectorization)",
};

/* Keras writes the layers in their own order or, in later versions, in that of their names. */
static bool is_last_written(const MfsLegacy *legacy, guint index)
{
    const MfsLegacyList *list = legacy->layers->pdata[index];
    bool is_last = true;
    bool sorts_last = true;
    for (guint i = 0; i < legacy->layers->len && (is_last || sorts_last); i++) {
        const MfsLegacyList *other = legacy->layers->pdata[i];
        is_last &= !other->group || i <= index;
        sorts_last &= !other->group || strcmp(other->name, list->name) <= 0;
    }
    return (is_last || sorts_last) && !legacy->own && !legacy->optimizer;
}

/*
 * Keras makes a layer's group, fetches its values, and only then lists them. Other writers may
 * leave an empty list out, so a group without one counts only where a save could have stopped.
 */
static const MfsLegacyList *find_unfinished(const MfsLegacy *legacy)
{
    if (legacy->own && !legacy->own->has_names && !legacy->optimizer)
        return legacy->own;
    const MfsLegacyList *unfinished = NULL;
    guint index = 0;
    for (guint i = 0; i < legacy->layers->len; i++) {
        const MfsLegacyList *list = legacy->layers->pdata[i];
        if (!list->group || list->has_names || list->group->first_child)
            continue;
        if (unfinished)
            return NULL;
        unfinished = list;
        index = i;
    }
    return unfinished && is_last_written(legacy, index) ? unfinished : NULL;
}

/* A layer `fc` cannot be saved once the layer `fc/out` has made a group of that name. */
static bool is_name_taken(const MfsLegacy *legacy, const MfsLegacyList *list)
{
    const MfsHdf5Node *child = list->group && !list->has_names ? list->group->first_child : NULL;
    return list->namesake || (child && legacy->items[child->index]);
}

void mfs_legacy_find_failure(MfsLegacy *legacy)
{
    legacy->unfinished = find_unfinished(legacy);
    legacy->failure = legacy->unfinished ? MFS_LEGACY_FAILURE_LAYER : MFS_LEGACY_FAILURE_NONE_SEEN;
    g_autoptr(GPtrArray) lists = mfs_legacy_all_lists(legacy);
    for (guint i = 0; i < lists->len && !legacy->unfinished; i++) {
        const MfsLegacyList *list = lists->pdata[i];
        if (is_name_taken(legacy, list))
            legacy->failure = MFS_LEGACY_FAILURE_NAMES;
        for (size_t k = 0; list != legacy->optimizer && k < list->count; k++) {
            if (!list->weights[k].repeats)
                continue;
            bool is_unnamed = g_str_equal(mfs_name_leaf(list->weights[k].listed), "Variable:0");
            legacy->failure = is_unnamed ? MFS_LEGACY_FAILURE_UNNAMED : MFS_LEGACY_FAILURE_NAMES;
            return;
        }
    }
}

/* `what` is "layer" or "weight". */
static void report_absent(const MfsLegacy *legacy, MfsCatalogue *catalogue, const char *name,
                          const char *what)
{
    if (legacy->failure != MFS_LEGACY_FAILURE_NONE_SEEN)
        mfs_catalogue_add_finding(
            catalogue, MFS_FINDING_MISSING, name,
            "the save failed before this %s, so the model does not load; " LOST "%s", what,
            remedies[legacy->failure]);
    else
        mfs_catalogue_add_finding(
            catalogue, MFS_FINDING_MISSING, name,
            "the file lists this %s but does not hold it, so the model does not load; " LOST "%s%s",
            what, remedies[legacy->failure],
            legacy->config_text ? "" : ", or drop it from the list with `modelfs rm`");
}

static void report_weight(const MfsLegacy *legacy, MfsCatalogue *catalogue,
                          const MfsLegacyItem *weight)
{
    g_autoptr(GString) name = mfs_legacy_weight_name(legacy, weight);
    if (weight->list == legacy->optimizer)
        mfs_catalogue_add_finding(
            catalogue, MFS_FINDING_MISSING, name->str,
            "the save failed at the optimizer's state, so training cannot resume from it; the "
            "weights are complete, and `modelfs rm --optimizer` makes the model load");
    else if (weight->repeats)
        mfs_catalogue_add_finding(catalogue, MFS_FINDING_MISSING, name->str,
                                  "the save failed at this repeated name, and Keras would load the "
                                  "first tensor of that name in its place; " LOST "%s",
                                  remedies[legacy->failure]);
    else
        report_absent(legacy, catalogue, name->str, "weight");
}

static void report_list(const MfsLegacy *legacy, MfsCatalogue *catalogue, const MfsLegacyList *list)
{
    g_autoptr(GString) name = g_string_new(NULL);
    const char *key = list->name ? list->name : MFS_LEGACY_OWN_GROUP;
    mfs_name_append_key(name, key, strlen(key), '/');
    bool is_absent = !list->group && !list->namesake;
    bool lacks_names = list->group && !list->has_names && list->layer &&
                       mfs_keras_layer_must_have_weights(list->layer);
    if (list == legacy->unfinished)
        mfs_catalogue_add_finding(
            catalogue, MFS_FINDING_MISSING, name->str,
            "the save failed at this layer, and wrote none of its state; " LOST "%s",
            remedies[legacy->failure]);
    else if (!list->group && mfs_legacy_shares_weights(list))
        mfs_catalogue_add_finding(catalogue, MFS_FINDING_MISSING, name->str,
                                  "two layers have this name, and the file lists weights for one "
                                  "only; the other's are under unlisted/, if they were saved");
    else if (is_absent && list->layer && list->layer->is_input)
        mfs_catalogue_add_finding(
            catalogue, MFS_FINDING_DEFECT, name->str,
            "the file lacks this input's group, so the model does not load; %s",
            remedies[legacy->failure]);
    else if (is_absent || lacks_names)
        report_absent(legacy, catalogue, name->str, "layer");
}

void mfs_legacy_report_missing(const MfsLegacy *legacy, MfsCatalogue *catalogue)
{
    g_autoptr(GPtrArray) lists = mfs_legacy_all_lists(legacy);
    for (guint i = 0; i < lists->len; i++) {
        const MfsLegacyList *list = lists->pdata[i];
        report_list(legacy, catalogue, list);
        for (size_t k = 0; k < list->count; k++)
            if (!list->weights[k].node)
                report_weight(legacy, catalogue, &list->weights[k]);
    }
}
