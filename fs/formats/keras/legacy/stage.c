/* Turns edits into a batch: first decides where each link will be, then moves them all. */
#include "model.h"

#include "modelfs/model/name.h"

typedef struct {
    char *path; /* where the link must be; NULL if only what is in it matters */
    bool removed;
    bool is_carried; /* a group above it moves or goes */
} Place;

typedef struct {
    const MfsModel *model;
    const MfsLegacy *legacy;
    const MfsEdits *edits;
    MfsHdf5Batch *batch;
    Place *places; /* by the index of a node */
    size_t count;
} Plan;

static void clear_plan(Plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        g_free(plan->places[i].path);
    g_free(plan->places);
    mfs_hdf5_batch_free(plan->batch);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, clear_plan)

static char *join(const char *group, const char *name)
{
    return *group ? g_strconcat(group, "/", name, NULL) : g_strdup(name);
}

static bool moves(const Plan *plan, const MfsHdf5Node *node)
{
    const char *path = plan->places[node->index].path;
    return path && !g_str_equal(path, node->path);
}

/* Values, removals and unlisted datasets: all that leaves the lists alone. */
static void plan_edit(Plan *plan, const MfsEntryEdit *edit)
{
    const MfsLegacyItem *item = edit->entry->origin;
    if (!item || !item->node)
        return;
    Place *place = &plan->places[item->node->index];
    place->removed = edit->removed;
    if (edit->removed)
        return;
    if (edit->values)
        mfs_hdf5_batch_overwrite(plan->batch, item->node, edit->values);
    if (edit->name && !item->list) {
        const MfsHdf5Node *root = plan->legacy->root;
        const char *name = mfs_name_below(edit->name, MFS_LEGACY_UNLISTED_FOLDER);
        g_autoptr(GString) key = mfs_name_to_key(name, '/');
        place->path = join(mfs_legacy_is_within(item->node, root) ? root->path : "", key->str);
    }
}

static char *group_path(const Plan *plan, const MfsLegacyList *list)
{
    g_autofree char *name = mfs_legacy_layer_name(list, plan->edits);
    return name ? join(plan->legacy->root->path, name) : g_strdup(list->group->path);
}

static bool is_renamed(const Plan *plan, const MfsLegacyList *list)
{
    return list->folder && mfs_edits_get(plan->edits, list->folder).name;
}

/* A group moves whole, and takes the place of a bare one, such as `fc` above a layer `fc/out`. */
static void plan_group(Plan *plan, const MfsLegacyList *list, const char *path)
{
    plan->places[list->group->index].path = g_strdup(path);
    const MfsHdf5Node *there = mfs_hdf5_find(plan->legacy->hdf5, NULL, path);
    if (there && there->kind == MFS_HDF5_GROUP && !there->has_attributes &&
        !plan->legacy->items[there->index])
        plan->places[there->index].removed = true;
}

static bool plan_list(Plan *plan, const MfsLegacyList *list, MfsKerasLayer *layer, GError **error)
{
    g_autoptr(GPtrArray) texts = mfs_legacy_spell(plan->legacy, list, plan->edits, layer, error);
    if (!texts)
        return false;
    g_autofree char *path = group_path(plan, list);
    plan_group(plan, list, path);
    bool changed = false;
    for (size_t i = 0; i < list->count; i++) {
        const MfsLegacyItem *weight = &list->weights[i];
        changed |= !g_str_equal(weight->listed, texts->pdata[i]);
        if (weight->node)
            plan->places[weight->node->index].path = join(path, texts->pdata[i]);
    }
    if (changed)
        mfs_legacy_write_list(plan->legacy, plan->batch, list->group, path, "weight_names", texts);
    return true;
}

/* Layers of one name, which have no weights, have shared a group. Once they part, each needs one.
 */
static void plan_twin(Plan *plan, const MfsLegacyList *list)
{
    g_autofree char *path = group_path(plan, list);
    g_autofree char *shared = group_path(plan, list->twin);
    if (g_str_equal(path, shared))
        return;
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    mfs_hdf5_batch_make_group(plan->batch, path);
    mfs_legacy_write_list(plan->legacy, plan->batch, list->twin->group, path, "weight_names", none);
}

static bool plan_layers(Plan *plan, const MfsKerasConfig *config, GError **error)
{
    const MfsLegacy *legacy = plan->legacy;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    bool renamed = false;
    for (guint i = 0; i < legacy->layers->len; i++) {
        g_ptr_array_add(names, mfs_legacy_layer_name(legacy->layers->pdata[i], plan->edits));
        renamed |= is_renamed(plan, legacy->layers->pdata[i]);
    }
    if (renamed)
        mfs_legacy_write_list(legacy, plan->batch, legacy->root, legacy->root->path, "layer_names",
                              names);
    g_autoptr(GPtrArray) layers = g_ptr_array_new();
    mfs_legacy_match_layers(config, names, layers);
    for (guint i = 0; i < legacy->layers->len; i++) {
        const MfsLegacyList *list = legacy->layers->pdata[i];
        if (list->twin)
            plan_twin(plan, list);
        else if (list->group && !plan_list(plan, list, layers->pdata[i], error))
            return false;
    }
    return true;
}

static bool plan_lists(Plan *plan, const MfsKerasConfig *config, GError **error)
{
    const MfsLegacy *legacy = plan->legacy;
    bool drops_optimizer = mfs_legacy_drops_optimizer(plan->model, plan->edits);
    if (drops_optimizer)
        plan->places[legacy->optimizer->group->index].removed = true;
    if (plan->model->layout == MFS_LAYOUT_STORED || legacy->is_positional || legacy->has_links)
        return true;
    return plan_layers(plan, config, error) &&
           (!legacy->own || plan_list(plan, legacy->own, NULL, error)) &&
           (!legacy->optimizer || drops_optimizer ||
            plan_list(plan, legacy->optimizer, NULL, error));
}

/* Where a group's first child goes, if no link is or will be there; else NULL. */
static char *free_destination(const Plan *plan, const MfsHdf5Node *group, GHashTable *taken)
{
    const Place *child = &plan->places[group->first_child->index];
    g_autofree char *path = child->removed ? NULL : g_path_get_dirname(child->path);
    bool is_free = path && !g_hash_table_contains(taken, path) &&
                   !mfs_hdf5_find(plan->legacy->hdf5, NULL, path);
    return is_free ? g_steal_pointer(&path) : NULL;
}

/*
 * A scope's group goes once all in it has left; or it follows them, which is less work for libhdf5
 * than a new group. Nodes come after their group, so go backwards.
 */
static void plan_vacated(Plan *plan)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 1; i < plan->count; i++)
        if (plan->places[i].path)
            g_hash_table_add(taken, plan->places[i].path);
    for (size_t i = plan->count; i-- > 1;) {
        const MfsHdf5Node *group = mfs_hdf5_node(plan->legacy->hdf5, i);
        Place *place = &plan->places[i];
        if (!group->first_child || group->has_attributes || plan->legacy->items[i] ||
            place->removed)
            continue;
        const MfsHdf5Node *child = group->first_child;
        while (child && (moves(plan, child) || plan->places[child->index].removed))
            child = child->next_sibling;
        if (child)
            continue;
        place->path = free_destination(plan, group, taken);
        place->removed = !place->path;
        if (place->path)
            g_hash_table_add(taken, place->path);
    }
}

/* What is not meant to move with its group, or to go with it, is moved to where it is. */
static void fill_batch(Plan *plan)
{
    const MfsLegacyList *optimizer = plan->legacy->optimizer;
    for (size_t i = 1; i < plan->count; i++) {
        const MfsHdf5Node *node = mfs_hdf5_node(plan->legacy->hdf5, i);
        const Place *above = &plan->places[node->parent->index];
        Place *place = &plan->places[i];
        place->is_carried = above->is_carried || above->removed || moves(plan, node->parent);
        place->removed |= optimizer && plan->places[optimizer->group->index].removed &&
                          mfs_legacy_is_within(node, optimizer->group);
        if (place->removed)
            mfs_hdf5_batch_remove(plan->batch, node);
        else if (moves(plan, node))
            mfs_hdf5_batch_move(plan->batch, node, place->path);
        else if (place->is_carried)
            mfs_hdf5_batch_move(plan->batch, node, node->path);
    }
}

bool mfs_legacy_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                      GError **error)
{
    const MfsLegacy *legacy = model->state;
    if (!mfs_legacy_check_edits(model, edits, error))
        return false;
    size_t count = mfs_hdf5_count(legacy->hdf5);
    g_auto(Plan) plan = {
        model, legacy, edits, mfs_hdf5_batch_new(legacy->hdf5), g_new0(Place, count), count};
    g_autoptr(MfsKerasConfig) config =
        legacy->config ? mfs_legacy_stage_documents(model, edits, plan.batch, error) : NULL;
    if (legacy->config && !config)
        return false;
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++)
        plan_edit(&plan, entry_edits->pdata[i]);
    if (!plan_lists(&plan, config, error))
        return false;
    plan_vacated(&plan);
    fill_batch(&plan);
    return mfs_hdf5_batch_is_empty(plan.batch) ||
           mfs_hdf5_batch_stage(plan.batch, commit, model->anchor, error);
}
