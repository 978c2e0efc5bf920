#include "store_edits.h"

#include "modelfs/formats/documents.h"

typedef struct {
    const MfsModel *model;
    const MfsKerasNative *native;
    const MfsEdits *edits;
    GHashTable *removed_optimizers;
    MfsKerasStoreEdits *plan;
} Planner;

static bool is_removed(const Planner *planner, const MfsKerasLink *link)
{
    return g_hash_table_contains(planner->removed_optimizers, link->object->optimizer) ||
           (link->entry && mfs_edits_get(planner->edits, link->entry).removed);
}

/* An optimizer's groups go with its variables. */
static void find_removed_optimizers(Planner *planner)
{
    const MfsKerasObjects *objects = planner->native->objects;
    for (size_t i = 0; i < objects->link_count; i++) {
        const MfsKerasLink *link = &objects->links[i];
        if (link->object->optimizer && link->position == MFS_KERAS_AT_VARIABLE &&
            is_removed(planner, link))
            g_hash_table_add(planner->removed_optimizers, (gpointer)link->object->optimizer);
    }
}

/* The new name of the group at `link`, if it moves. */
static char *moved_leaf(const Planner *planner, const MfsKerasLink *link)
{
    const char *leaf = link->node->leaf;
    if (link->position == MFS_KERAS_AT_OBJECT && mfs_edits_repairs(planner->edits) &&
        strchr(leaf, '\\'))
        return g_strdelimit(g_strdup(leaf), "\\", '/');
    bool moves = link->position == MFS_KERAS_AT_OBJECT &&
                 mfs_keras_rename_is_move(planner->model, link->object);
    return moves && !planner->native->objects->has_backslashes
               ? mfs_keras_new_name(link->object, planner->edits)
               : NULL;
}

static char *new_path(const Planner *planner, const MfsKerasLink *link)
{
    GString *path = g_string_new(NULL);
    for (; link->node->parent; link = mfs_keras_link_beside(link, link->node->parent)) {
        g_autofree char *leaf = moved_leaf(planner, link);
        if (path->len > 0)
            g_string_prepend_c(path, '/');
        g_string_prepend(path, leaf ? leaf : link->node->leaf);
    }
    return g_string_free(path, false);
}

/* A shard goes with its last tensor, but Keras always opens the first. */
static bool is_dropped(const Planner *planner, const MfsKerasLink *root, size_t count)
{
    bool loses_tensors = false;
    for (const MfsKerasLink *link = root; link < root + count; link++) {
        if (mfs_keras_link_is_tensor(link) && !is_removed(planner, link))
            return false;
        loses_tensors |= mfs_keras_link_is_tensor(link);
    }
    return loses_tensors && root->store > 0;
}

static char *new_stored_name(const Planner *planner, const MfsKerasObject *object)
{
    if (object->parent)
        return mfs_keras_rename_is_move(planner->model, object)
                   ? NULL
                   : mfs_keras_new_name(object, planner->edits);
    return mfs_documents_written_name(planner->model->catalogue, planner->edits);
}

/*
 * The attribute "name" may be in a shard that holds none of the object's variables. If that shard
 * is dropped, the attribute moves to the first one.
 */
static void plan_name(const Planner *planner, const MfsKerasLink *vars, const char *path)
{
    MfsHdf5Batch *batch = planner->plan->batches->pdata[vars->store];
    g_autofree char *name = new_stored_name(planner, vars->object);
    if (batch && !name)
        return;
    MfsHdf5Text text =
        *mfs_hdf5_text(planner->native->stores->pdata[vars->store], vars->node, "name");
    if (name)
        text.items = (const char *const *)&name;
    if (!batch) {
        batch = planner->plan->batches->pdata[0];
        mfs_hdf5_batch_make_group(batch, path);
    }
    mfs_hdf5_batch_set_text(batch, path, &text);
}

static void plan_vars(const Planner *planner, const MfsKerasLink *vars)
{
    char *path = new_path(planner, vars);
    if (vars == vars->object->vars && vars->object->stored_name)
        plan_name(planner, vars, path);
    if (g_str_equal(path, vars->node->path))
        g_free(path);
    else
        g_hash_table_insert(planner->plan->groups, (gpointer)vars->node->path, path);
}

static void plan_removal(const Planner *planner, const MfsKerasLink *link, MfsHdf5Batch *batch)
{
    if (batch && !is_removed(planner, mfs_keras_link_beside(link, link->node->parent)))
        mfs_hdf5_batch_remove(batch, link->node);
    if (link->position == MFS_KERAS_AT_VARS)
        g_hash_table_insert(planner->plan->groups, (gpointer)link->node->path, NULL);
    if (link->position == MFS_KERAS_AT_VARIABLE && mfs_keras_link_is_tensor(link))
        planner->plan->removed_bytes += mfs_data_size(&link->node->tensor.data);
}

static void plan_link(const Planner *planner, const MfsKerasLink *link)
{
    MfsHdf5Batch *batch = planner->plan->batches->pdata[link->store];
    if (is_removed(planner, link)) {
        plan_removal(planner, link, batch);
        return;
    }
    if (link->position == MFS_KERAS_AT_VARS)
        plan_vars(planner, link);
    g_autofree char *leaf = batch ? moved_leaf(planner, link) : NULL;
    g_autofree char *path = leaf ? new_path(planner, link) : NULL;
    if (path)
        mfs_hdf5_batch_move(batch, link->node, path);
    const MfsData *values = link->entry ? mfs_edits_get(planner->edits, link->entry).values : NULL;
    if (values)
        mfs_hdf5_batch_overwrite(batch, link->node, values);
}

static void free_batch(gpointer batch)
{
    if (batch)
        mfs_hdf5_batch_free(batch);
}

MfsKerasStoreEdits *mfs_keras_store_edits_new(const MfsModel *model, const MfsEdits *edits)
{
    const MfsKerasNative *native = model->state;
    g_autoptr(GHashTable) removed_optimizers = g_hash_table_new(NULL, NULL);
    MfsKerasStoreEdits *plan = g_new0(MfsKerasStoreEdits, 1);
    plan->batches = g_ptr_array_new_with_free_func(free_batch);
    plan->groups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    Planner planner = {model, native, edits, removed_optimizers, plan};
    find_removed_optimizers(&planner);

    const MfsKerasLink *root = native->objects->links;
    for (guint store = 0; store < native->stores->len; store++) {
        MfsHdf5 *hdf5 = native->stores->pdata[store];
        size_t count = mfs_hdf5_count(hdf5);
        g_ptr_array_add(plan->batches,
                        is_dropped(&planner, root, count) ? NULL : mfs_hdf5_batch_new(hdf5));
        for (size_t i = 1; i < count; i++)
            plan_link(&planner, root + i);
        root += count;
    }
    return plan;
}

void mfs_keras_store_edits_free(MfsKerasStoreEdits *plan)
{
    g_ptr_array_unref(plan->batches);
    g_hash_table_unref(plan->groups);
    g_free(plan);
}
