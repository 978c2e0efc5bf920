/* `modelfs cp`: from a transfer to the edits of another model, or of the same one. */
#include "transfer.h"

#include "../edits/agreement.h"
#include "../edits/plan.h"
#include "../edits/rules.h"
#include "modelfs/base/progress.h"
#include "modelfs/model/name.h"
#include "modelfs/values/compare.h"

#include <string.h>

#define REMEDY "make them agree with --dtype or --transpose, or give --replace"

/* Where one tensor of the transfer goes. */
typedef struct {
    const MfsTransferItem *item;
    char *name;
    const MfsEntry *existing; /* NULL if the target has no tensor there */
} Step;

typedef struct {
    MfsSession *target;
    const MfsTransfer *transfer;
    MfsCopyMode mode;
    GArray *steps;
    GPtrArray *edited;   /* MfsEntry */
    GHashTable *written; /* each overwritten entry -> the Step that gave its values */
} Copy;

static void clear_step(void *step)
{
    g_free(((Step *)step)->name);
}

static bool find_place(const MfsSession *target, Step *step, GError **error)
{
    const MfsNode *source = step->item->node;
    const char *path = step->item->shown.new_path;
    MfsDestination to;
    if (!mfs_plan_parse_path(target, source, path, &to, error))
        return false;
    step->name = to.name;
    const char *filename = mfs_name_leaf(path);
    const MfsNode *there = to.is_parent ? mfs_tree_child(&target->tree, to.folder, filename) : NULL;
    if (there && mfs_node_is_shown_tensor(there)) {
        step->existing = there->entry;
        return true;
    }
    if (there && there->kind == MFS_NODE_FOLDER)
        return mfs_refuse(error, "that is a folder; give the tensor's whole new path");
    g_autofree char *component =
        to.is_parent ? mfs_rules_claim_name(target, to.folder, source, false, filename, error)
                     : NULL;
    return (component || !to.is_parent) &&
           mfs_rules_check_unambiguous(target, source, to.folder, error);
}

/* Leaves in the transfer only the tensors that have a step. */
static bool plan_steps(Copy *copy, GError **error)
{
    GPtrArray *items = copy->transfer->items;
    g_autoptr(GHashTable) new_names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) existing = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < items->len; i++) {
        g_array_append_vals(copy->steps, &(Step){items->pdata[i]}, 1);
        Step *step = &g_array_index(copy->steps, Step, copy->steps->len - 1);
        const MfsTransferred *shown = &step->item->shown;
        if (!find_place(copy->target, step, error))
            return mfs_fail_within(error, "%s: ", shown->new_path);
        if (step->existing && copy->mode == MFS_COPY_SKIP) {
            g_array_set_size(copy->steps, copy->steps->len - 1);
            continue;
        }
        GHashTable *taken = step->existing ? existing : new_names;
        void *place = step->existing ? (void *)step->existing : step->name;
        const char *other = g_hash_table_lookup(taken, place);
        if (other)
            return mfs_refuse(error, "%s and %s would both become %s; part them with --rename",
                              other, shown->path, shown->new_path);
        g_hash_table_insert(taken, place, shown->path);
        items->pdata[i] = items->pdata[copy->steps->len - 1];
        items->pdata[copy->steps->len - 1] = (void *)step->item;
    }
    g_ptr_array_set_size(items, (gint)copy->steps->len);
    return true;
}

/*
 * Formats take new values as a range of a file that stays as it is. So values go through a scratch
 * file if they are computed, or if they lie in the folder that the commit will write to.
 */
static bool must_spool(const Copy *copy, const MfsData *values)
{
    const char *from = mfs_folder_path(copy->transfer->source->model->folder);
    const MfsModel *to = copy->target->model;
    bool may_change = g_str_equal(from, mfs_folder_path(to->folder)) && values->file &&
                      mfs_folder_is_member(to->folder, mfs_file_name(values->file));
    return copy->target->mode != MFS_MODE_PREVIEW && (may_change || !mfs_data_is_range(values));
}

static bool hold(const Copy *copy, const MfsData *values, MfsData *held, GError **error)
{
    *held = *values;
    return !must_spool(copy, values) || mfs_session_spool(copy->target, values, held, error);
}

static bool check_same_values(const Step *step, const Step *earlier, GError **error)
{
    bool differs;
    return mfs_compare_pair(&step->item->shown.tensor, &earlier->item->shown.tensor, &differs,
                            error) &&
           (!differs || mfs_refuse(error,
                                   "it is tied to %s, but their sources differ; --replace "
                                   "unties them",
                                   earlier->item->shown.new_path));
}

static bool overwrite(const Copy *copy, const Step *step, GError **error)
{
    const Step *earlier = g_hash_table_lookup(copy->written, step->existing);
    if (earlier)
        return check_same_values(step, earlier, error);
    MfsData values;
    if (!hold(copy, &step->item->shown.tensor.data, &values, error))
        return false;
    g_autoptr(GPtrArray) links = mfs_session_set_values(copy->target, step->existing, &values);
    g_ptr_array_extend(copy->edited, links, NULL, NULL);
    for (guint i = 0; i < links->len; i++)
        g_hash_table_insert(copy->written, links->pdata[i], (void *)step);
    return true;
}

static bool add(const Copy *copy, const Step *step, GError **error)
{
    MfsEntry entry = {MFS_ENTRY_TENSOR, .name = step->name, .tensor = step->item->shown.tensor};
    if (!hold(copy, &step->item->shown.tensor.data, &entry.tensor.data, error))
        return false;
    if (step->existing) {
        entry.role = step->existing->role;
        mfs_session_set_removed(copy->target, step->existing);
        g_ptr_array_add(copy->edited, (void *)step->existing);
    }
    g_ptr_array_add(copy->edited, (void *)mfs_session_add_entry(copy->target, &entry));
    return true;
}

static bool is_added(const Copy *copy, const Step *step)
{
    return !step->existing ||
           (copy->mode == MFS_COPY_REPLACE &&
            !mfs_session_can_hold(copy->target, step->existing, &step->item->shown.tensor));
}

static bool check_step(const Copy *copy, const Step *step, GError **error)
{
    const MfsTensor *tensor = &step->item->shown.tensor;
    if (!mfs_agreement_check_copyable(tensor, error))
        return false;
    if (is_added(copy, step))
        return true;
    g_autofree char *scales =
        mfs_agreement_scales(copy->transfer->source->model, step->item->node->entry);
    return mfs_agreement_check_overwritable(&step->existing->tensor, error) &&
           mfs_agreement_check(tensor, &step->existing->tensor, REMEDY, error) &&
           mfs_agreement_check_scales(scales, copy->target->model, step->existing, error);
}

static bool take_steps(const Copy *copy, GError **error)
{
    const Step *steps = (const void *)copy->steps->data;
    uint64_t spooled = 0;
    for (guint i = 0; i < copy->steps->len; i++) {
        const MfsTransferred *shown = &steps[i].item->shown;
        if (!check_step(copy, &steps[i], error))
            return mfs_fail_within(error, "%s: ", shown->new_path);
        spooled += must_spool(copy, &shown->tensor.data) ? shown->tensor.data.size : 0;
    }
    mfs_progress_begin("Copying", spooled);
    bool done = true;
    for (guint i = 0; done && i < copy->steps->len; i++)
        done = (is_added(copy, &steps[i]) ? add : overwrite)(copy, &steps[i], error);
    mfs_progress_end();
    return done && mfs_folder_check_readable(copy->transfer->source->model->folder, error);
}

static void warn_of_scales(const Copy *copy)
{
    for (guint i = 0; i < copy->steps->len; i++) {
        const Step *step = &g_array_index(copy->steps, Step, i);
        if (is_added(copy, step) && mfs_transfer_warn_of_scales(copy->transfer, step->item))
            return;
    }
}

GArray *mfs_batch_copy(MfsSession *target, MfsTransfer *transfer, MfsCopyMode mode, GError **error)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(Step));
    g_array_set_clear_func(steps, clear_step);
    g_autoptr(GPtrArray) edited = g_ptr_array_new();
    g_autoptr(GHashTable) written = g_hash_table_new(NULL, NULL);
    Copy copy = {target, transfer, mode, steps, edited, written};
    if (!mfs_session_check_mode(target, MFS_MODE_EDIT, error) || !plan_steps(&copy, error) ||
        !take_steps(&copy, error) || !mfs_session_check_entry_edits(target, edited, error) ||
        (target->mode != MFS_MODE_PREVIEW && !mfs_transfer_check_undamaged(transfer, error)))
        return NULL;
    warn_of_scales(&copy);
    GArray *changes = mfs_changes_new();
    for (guint i = 0; i < steps->len; i++)
        mfs_changes_add(changes, g_array_index(steps, Step, i).item->node,
                        g_array_index(steps, Step, i).name);
    return changes;
}
