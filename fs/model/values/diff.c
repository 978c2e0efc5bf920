/* Lines two models' tensors up by path, compares them, and says what kind of change each is. */
#include "modelfs/model/diff.h"

#include "renames.h"

#include "modelfs/base/progress.h"

#include <string.h>

const char *mfs_change_path(const MfsChange *change)
{
    return change->path_a ? change->path_a : change->path_b;
}

static void clear_change(void *change)
{
    g_clear_error(&((MfsChange *)change)->values.error);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const MfsNamedTensor *)a)->path, ((const MfsNamedTensor *)b)->path);
}

static GArray *sorted(const GArray *tensors)
{
    GArray *copy = g_array_copy((GArray *)tensors);
    g_array_sort(copy, by_path);
    return copy;
}

static MfsChangeKind kind_by_form(const MfsChange *change, const MfsTolerance *tolerance)
{
    const MfsTensor *a = change->values.a;
    const MfsTensor *b = change->values.b;
    if (!a || !b)
        return a ? MFS_CHANGE_REMOVED : MFS_CHANGE_ADDED;
    if (!mfs_shape_equal(a->shape, b->shape))
        return MFS_CHANGE_RESHAPED;
    if (a->dtype != b->dtype && !(tolerance && mfs_compare_are_floats(a->dtype, b->dtype)))
        return MFS_CHANGE_RETYPED;
    return MFS_CHANGE_NONE;
}

static GArray *line_up(const GArray *tensors_a, const GArray *tensors_b,
                       const MfsTolerance *tolerance)
{
    g_autoptr(GArray) a = sorted(tensors_a);
    g_autoptr(GArray) b = sorted(tensors_b);
    GArray *changes = g_array_new(false, false, sizeof(MfsChange));
    g_array_set_clear_func(changes, clear_change);
    for (guint i = 0, k = 0; i < a->len || k < b->len;) {
        int order = (i == a->len) - (k == b->len);
        if (order == 0)
            order =
                by_path(&g_array_index(a, MfsNamedTensor, i), &g_array_index(b, MfsNamedTensor, k));
        MfsNamedTensor none = {0};
        MfsNamedTensor in_a = order <= 0 ? g_array_index(a, MfsNamedTensor, i++) : none;
        MfsNamedTensor in_b = order >= 0 ? g_array_index(b, MfsNamedTensor, k++) : none;
        MfsChange change = {
            .path_a = in_a.path, .path_b = in_b.path, .values = {in_a.tensor, in_b.tensor}};
        change.kind = kind_by_form(&change, tolerance);
        g_array_append_val(changes, change);
    }
    return changes;
}

static bool compare_values(GArray *changes, const MfsTolerance *tolerance, GError **error)
{
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    uint64_t bytes = 0;
    for (guint i = 0; i < changes->len; i++) {
        MfsComparison *pair = &g_array_index(changes, MfsChange, i).values;
        if (pair->a && pair->b && mfs_compare_is_possible(pair->a, pair->b)) {
            g_ptr_array_add(pairs, pair);
            bytes += mfs_data_size(&pair->a->data);
        }
    }
    mfs_progress_begin("Comparing", bytes);
    bool is_done = mfs_compare(pairs, tolerance, error);
    mfs_progress_end();
    return is_done;
}

/* Whatever is left with no kind has to be shown equal: it is never assumed. */
static void settle_kind(MfsChange *change)
{
    const MfsComparison *values = &change->values;
    if (values->error)
        change->kind = MFS_CHANGE_UNREADABLE;
    else if (change->kind == MFS_CHANGE_NONE &&
             (values->differs || !mfs_compare_is_possible(values->a, values->b)))
        change->kind = MFS_CHANGE_VALUES;
}

/* Drops what is left of each added tensor that turned out to be a renamed one. */
static void drop_joined(GArray *changes)
{
    guint kept = 0;
    for (guint i = 0; i < changes->len; i++) {
        MfsChange change = g_array_index(changes, MfsChange, i);
        g_array_index(changes, MfsChange, i) = (MfsChange){0};
        if (mfs_change_path(&change))
            g_array_index(changes, MfsChange, kept++) = change;
    }
    g_array_set_size(changes, kept);
}

GArray *mfs_diff_tensors(const GArray *a, const GArray *b, const MfsTolerance *tolerance,
                         GError **error)
{
    g_autoptr(GArray) changes = line_up(a, b, tolerance);
    if (!compare_values(changes, tolerance, error))
        return NULL;
    for (guint i = 0; i < changes->len; i++)
        settle_kind(&g_array_index(changes, MfsChange, i));
    if (!mfs_renames_pair(changes, error))
        return NULL;
    drop_joined(changes);
    return g_steal_pointer(&changes);
}
