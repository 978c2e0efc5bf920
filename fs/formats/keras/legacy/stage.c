/* Turns edits into a batch: first decides where each link will be, then moves them all. */
#include "model.h"

#include "modelfs/model/name.h"

/* What becomes of one link of the file. */
typedef struct {
    char *path; /* where the link must be; NULL if only its contents matter */
    bool removed;
    bool is_carried; /* a group above the link moves or is removed */
} LinkEdit;

typedef struct {
    const MfsModel *model;
    const MfsLegacy *legacy;
    const MfsEdits *edits;
    MfsHdf5Batch *batch;
    LinkEdit *links; /* by the index of a node */
    size_t count;
} Plan;

static void clear_plan(Plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        g_free(plan->links[i].path);
    g_free(plan->links);
    mfs_hdf5_batch_free(plan->batch);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, clear_plan)

static char *join(const char *group, const char *name)
{
    return *group ? g_strconcat(group, "/", name, NULL) : g_strdup(name);
}

static bool moves(const Plan *plan, const MfsHdf5Node *node)
{
    const char *path = plan->links[node->index].path;
    return path && !g_str_equal(path, node->path);
}

/* Values, removals and unlisted datasets: all that leaves the lists alone. */
static void plan_edit(Plan *plan, const MfsEntryEdit *edit)
{
    const MfsLegacyItem *item = edit->entry->origin;
    if (!item || !item->node)
        return;
    LinkEdit *link = &plan->links[item->node->index];
    link->removed = edit->removed;
    if (edit->removed)
        return;
    if (edit->values)
        mfs_hdf5_batch_overwrite(plan->batch, item->node, edit->values);
    if (edit->name && !item->list) {
        const MfsHdf5Node *root = plan->legacy->root;
        const char *name = mfs_name_below(edit->name, MFS_LEGACY_UNLISTED_FOLDER);
        g_autoptr(GString) key = mfs_name_to_key(name, '/');
        link->path = join(mfs_legacy_is_within(item->node, root) ? root->path : "", key->str);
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
    plan->links[list->group->index].path = g_strdup(path);
    const MfsHdf5Node *there = mfs_hdf5_find(plan->legacy->hdf5, NULL, path);
    if (there && there->kind == MFS_HDF5_GROUP && !there->has_attributes &&
        !plan->legacy->items[there->index])
        plan->links[there->index].removed = true;
}

static bool plan_list(Plan *plan, const MfsLegacyList *list, MfsKerasLayer *layer, GError **error)
{
    g_autoptr(GPtrArray) texts =
        mfs_legacy_new_weight_names(plan->legacy, list, plan->edits, layer, error);
    if (!texts)
        return false;
    g_autofree char *path = group_path(plan, list);
    plan_group(plan, list, path);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    bool changed = false;
    for (size_t i = 0; i < list->count; i++) {
        const MfsLegacyItem *weight = &list->weights[i];
        changed |= !g_str_equal(weight->listed, texts->pdata[i]);
        if (!mfs_legacy_is_removed(weight->entry, plan->edits))
            g_ptr_array_add(kept, texts->pdata[i]);
        if (weight->node)
            plan->links[weight->node->index].path = join(path, texts->pdata[i]);
    }
    if (changed || kept->len < list->count)
        mfs_legacy_write_list(plan->legacy, plan->batch, list->group, path, "weight_names", kept);
    return true;
}

/* Layers with one name and no weights have shared a group. Once they part, each needs its own. */
static void plan_namesake(Plan *plan, const MfsLegacyList *list)
{
    g_autofree char *path = group_path(plan, list);
    g_autofree char *shared = group_path(plan, list->namesake);
    if (g_str_equal(path, shared))
        return;
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    mfs_hdf5_batch_make_group(plan->batch, path);
    mfs_legacy_write_list(plan->legacy, plan->batch, list->namesake->group, path, "weight_names",
                          none);
}

static bool plan_layers(Plan *plan, const MfsKerasConfig *config, GError **error)
{
    const MfsLegacy *legacy = plan->legacy;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    bool renamed = false;
    for (guint i = 0; i < legacy->layers->len; i++) {
        MfsLegacyList *list = legacy->layers->pdata[i];
        if (mfs_legacy_is_removed(list->folder, plan->edits))
            continue;
        g_ptr_array_add(kept, list);
        g_ptr_array_add(names, mfs_legacy_layer_name(list, plan->edits));
        renamed |= is_renamed(plan, list);
    }
    if (renamed || kept->len < legacy->layers->len)
        mfs_legacy_write_list(legacy, plan->batch, legacy->root, legacy->root->path, "layer_names",
                              names);
    g_autoptr(GPtrArray) layers = g_ptr_array_new();
    mfs_legacy_match_layers(config, names, layers);
    for (guint i = 0; i < kept->len; i++) {
        const MfsLegacyList *list = kept->pdata[i];
        if (list->namesake)
            plan_namesake(plan, list);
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
        plan->links[legacy->optimizer->group->index].removed = true;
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
    const LinkEdit *child = &plan->links[group->first_child->index];
    g_autofree char *path = child->removed ? NULL : g_path_get_dirname(child->path);
    bool is_free = path && !g_hash_table_contains(taken, path) &&
                   !mfs_hdf5_find(plan->legacy->hdf5, NULL, path);
    return is_free ? g_steal_pointer(&path) : NULL;
}

/*
 * A scope's group that all its links have left is removed, or else moved after them, which is less
 * work for libhdf5 than a new group. Nodes come after their group, so this goes backwards.
 */
static void plan_vacated(Plan *plan)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 1; i < plan->count; i++)
        if (plan->links[i].path)
            g_hash_table_add(taken, plan->links[i].path);
    for (size_t i = plan->count; i-- > 1;) {
        const MfsHdf5Node *group = mfs_hdf5_node(plan->legacy->hdf5, i);
        LinkEdit *link = &plan->links[i];
        if (!group->first_child || group->has_attributes || plan->legacy->items[i] || link->removed)
            continue;
        const MfsHdf5Node *child = group->first_child;
        while (child && (moves(plan, child) || plan->links[child->index].removed))
            child = child->next_sibling;
        if (child)
            continue;
        link->path = free_destination(plan, group, taken);
        link->removed = !link->path;
        if (link->path)
            g_hash_table_add(taken, link->path);
    }
}

/* A link that must not follow its group is pinned, by a move to the path that it has. */
static void fill_batch(Plan *plan)
{
    const MfsLegacyList *optimizer = plan->legacy->optimizer;
    for (size_t i = 1; i < plan->count; i++) {
        const MfsHdf5Node *node = mfs_hdf5_node(plan->legacy->hdf5, i);
        const LinkEdit *above = &plan->links[node->parent->index];
        LinkEdit *link = &plan->links[i];
        link->is_carried = above->is_carried || above->removed || moves(plan, node->parent);
        link->removed |= optimizer && plan->links[optimizer->group->index].removed &&
                         mfs_legacy_is_within(node, optimizer->group);
        if (link->removed)
            mfs_hdf5_batch_remove(plan->batch, node);
        else if (moves(plan, node))
            mfs_hdf5_batch_move(plan->batch, node, link->path);
        else if (link->is_carried)
            mfs_hdf5_batch_move(plan->batch, node, node->path);
    }
}

bool mfs_legacy_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                      GError **error)
{
    const MfsLegacy *legacy = model->state;
    size_t count = mfs_hdf5_count(legacy->hdf5);
    g_auto(Plan) plan = {
        model, legacy, edits, mfs_hdf5_batch_new(legacy->hdf5), g_new0(LinkEdit, count), count};
    g_auto(MfsKerasNewDocuments) documents = {0};
    if (!mfs_legacy_stage_documents(model, edits, plan.batch, &documents, error))
        return false;
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++)
        plan_edit(&plan, entry_edits->pdata[i]);
    if (!plan_lists(&plan, documents.config ? documents.config : legacy->config, error))
        return false;
    plan_vacated(&plan);
    fill_batch(&plan);
    return mfs_hdf5_batch_is_empty(plan.batch) ||
           mfs_hdf5_batch_stage(plan.batch, commit, model->anchor, error);
}
