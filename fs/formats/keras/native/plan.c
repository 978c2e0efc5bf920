#include "plan.h"

#include "modelfs/formats/documents.h"

typedef struct {
    const MfsModel *model;
    const MfsKerasNative *native;
    const MfsEdits *edits;
    GHashTable *stripped; /* the optimizers that go */
    MfsKerasPlan *plan;
} Planner;

static bool is_removed(const Planner *planner, const MfsKerasLink *place)
{
    return g_hash_table_contains(planner->stripped, place->object->optimizer) ||
           (place->entry && mfs_edits_get(planner->edits, place->entry).removed);
}

/* With another count of variables, Keras would quietly start the optimizer afresh. */
static bool find_stripped(Planner *planner, GError **error)
{
    const MfsKerasObjects *objects = planner->native->objects;
    const MfsKerasLink *end = objects->places + objects->place_count;
    for (const MfsKerasLink *place = objects->places; place < end; place++)
        if (place->object->optimizer && place->position == MFS_KERAS_AT_VARIABLE &&
            is_removed(planner, place))
            g_hash_table_add(planner->stripped, (gpointer)place->object->optimizer);
    for (const MfsKerasLink *place = objects->places; place < end; place++)
        if (mfs_keras_place_is_tensor(place) && is_removed(planner, place) &&
            !mfs_edits_get(planner->edits, place->entry).removed)
            return mfs_refuse(error,
                              "only part of the optimizer is removed, and '%s' is left; remove "
                              "all of it, or none",
                              mfs_edits_name(planner->edits, place->entry));
    return true;
}

/* The new name of the group at `place`, if it moves. */
static char *moved_leaf(const Planner *planner, const MfsKerasLink *place)
{
    bool moves = place->position == MFS_KERAS_AT_OBJECT &&
                 mfs_keras_rename_is_move(planner->model, place->object);
    return moves && !planner->native->objects->has_backslashes
               ? mfs_keras_new_name(place->object, planner->edits)
               : NULL;
}

static char *new_path(const Planner *planner, const MfsKerasLink *place)
{
    GString *path = g_string_new(NULL);
    for (; place->node->parent; place = mfs_keras_place_beside(place, place->node->parent)) {
        g_autofree char *leaf = moved_leaf(planner, place);
        if (path->len > 0)
            g_string_prepend_c(path, '/');
        g_string_prepend(path, leaf ? leaf : place->node->leaf);
    }
    return g_string_free(path, false);
}

/* A shard goes with its last tensor, but Keras always opens the first. */
static bool is_dropped(const Planner *planner, const MfsKerasLink *root, size_t count)
{
    bool loses_tensors = false;
    for (const MfsKerasLink *place = root; place < root + count; place++) {
        if (mfs_keras_place_is_tensor(place) && !is_removed(planner, place))
            return false;
        loses_tensors |= mfs_keras_place_is_tensor(place);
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

/* The name may be in a shard with none of the object's variables. If that goes, the first has it.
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

static void plan_removal(const Planner *planner, const MfsKerasLink *place, MfsHdf5Batch *batch)
{
    if (batch && !is_removed(planner, mfs_keras_place_beside(place, place->node->parent)))
        mfs_hdf5_batch_remove(batch, place->node);
    if (place->position == MFS_KERAS_AT_VARS)
        g_hash_table_insert(planner->plan->groups, (gpointer)place->node->path, NULL);
    if (place->position == MFS_KERAS_AT_VARIABLE && mfs_keras_place_is_tensor(place))
        planner->plan->removed_bytes += mfs_data_size(&place->node->tensor.data);
}

static void plan_place(const Planner *planner, const MfsKerasLink *place)
{
    MfsHdf5Batch *batch = planner->plan->batches->pdata[place->store];
    if (is_removed(planner, place)) {
        plan_removal(planner, place, batch);
        return;
    }
    if (place->position == MFS_KERAS_AT_VARS)
        plan_vars(planner, place);
    g_autofree char *leaf = batch ? moved_leaf(planner, place) : NULL;
    g_autofree char *path = leaf ? new_path(planner, place) : NULL;
    if (path)
        mfs_hdf5_batch_move(batch, place->node, path);
    const MfsData *values =
        place->entry ? mfs_edits_get(planner->edits, place->entry).values : NULL;
    if (values)
        mfs_hdf5_batch_overwrite(batch, place->node, values);
}

static void free_batch(gpointer batch)
{
    if (batch)
        mfs_hdf5_batch_free(batch);
}

MfsKerasPlan *mfs_keras_plan_new(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    const MfsKerasNative *native = model->state;
    g_autoptr(GHashTable) stripped = g_hash_table_new(NULL, NULL);
    g_autoptr(MfsKerasPlan) plan = g_new0(MfsKerasPlan, 1);
    plan->batches = g_ptr_array_new_with_free_func(free_batch);
    plan->groups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    Planner planner = {model, native, edits, stripped, plan};
    if (!find_stripped(&planner, error))
        return NULL;

    const MfsKerasLink *root = native->objects->places;
    for (guint store = 0; store < native->stores->len; store++) {
        MfsHdf5 *hdf5 = native->stores->pdata[store];
        size_t count = mfs_hdf5_count(hdf5);
        g_ptr_array_add(plan->batches,
                        is_dropped(&planner, root, count) ? NULL : mfs_hdf5_batch_new(hdf5));
        for (size_t i = 1; i < count; i++)
            plan_place(&planner, root + i);
        root += count;
    }
    return g_steal_pointer(&plan);
}

void mfs_keras_plan_free(MfsKerasPlan *plan)
{
    g_ptr_array_unref(plan->batches);
    g_hash_table_unref(plan->groups);
    g_free(plan);
}
