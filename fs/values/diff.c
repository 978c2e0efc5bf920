/* Lines two models' tensors up by path, compares them, and says what kind of change each is. */
#include "modelfs/values/diff.h"

#include "find_renamed.h"

#include "modelfs/base/progress.h"

#include <string.h>

const char *mfs_delta_path(const MfsDelta *delta)
{
    return delta->path_a ? delta->path_a : delta->path_b;
}

static void clear_delta(void *delta)
{
    g_clear_error(&((MfsDelta *)delta)->values.error);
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

static MfsDeltaKind kind_by_dtype_and_shape(const MfsDelta *delta, const MfsTolerance *tolerance)
{
    const MfsTensor *a = delta->values.a;
    const MfsTensor *b = delta->values.b;
    if (!a || !b)
        return a ? MFS_DELTA_REMOVED : MFS_DELTA_ADDED;
    if (!mfs_shape_equal(a->shape, b->shape))
        return MFS_DELTA_RESHAPED;
    if (a->dtype != b->dtype && !(tolerance && mfs_compare_are_floats(a->dtype, b->dtype)))
        return MFS_DELTA_RETYPED;
    return MFS_DELTA_NONE;
}

static GArray *pair_by_path(const GArray *tensors_a, const GArray *tensors_b,
                            const MfsTolerance *tolerance)
{
    g_autoptr(GArray) a = sorted(tensors_a);
    g_autoptr(GArray) b = sorted(tensors_b);
    GArray *deltas = g_array_new(false, false, sizeof(MfsDelta));
    g_array_set_clear_func(deltas, clear_delta);
    for (guint i = 0, k = 0; i < a->len || k < b->len;) {
        int order = (i == a->len) - (k == b->len);
        if (order == 0)
            order =
                by_path(&g_array_index(a, MfsNamedTensor, i), &g_array_index(b, MfsNamedTensor, k));
        MfsNamedTensor none = {0};
        MfsNamedTensor in_a = order <= 0 ? g_array_index(a, MfsNamedTensor, i++) : none;
        MfsNamedTensor in_b = order >= 0 ? g_array_index(b, MfsNamedTensor, k++) : none;
        MfsDelta delta = {
            .path_a = in_a.path, .path_b = in_b.path, .values = {in_a.tensor, in_b.tensor}};
        delta.kind = kind_by_dtype_and_shape(&delta, tolerance);
        g_array_append_val(deltas, delta);
    }
    return deltas;
}

static bool compare_values(GArray *deltas, const MfsTolerance *tolerance, GError **error)
{
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    uint64_t bytes = 0;
    for (guint i = 0; i < deltas->len; i++) {
        MfsComparison *pair = &g_array_index(deltas, MfsDelta, i).values;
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

/* A pair counts as equal only if the comparison has shown it to be. */
static void conclude_kind(MfsDelta *delta)
{
    const MfsComparison *values = &delta->values;
    if (values->error)
        delta->kind = MFS_DELTA_UNREADABLE;
    else if (delta->kind == MFS_DELTA_NONE &&
             (values->differs || !mfs_compare_is_possible(values->a, values->b)))
        delta->kind = MFS_DELTA_VALUES;
}

/* Drops what is left of each added tensor that turned out to be a renamed one. */
static void drop_joined(GArray *deltas)
{
    guint kept = 0;
    for (guint i = 0; i < deltas->len; i++) {
        MfsDelta delta = g_array_index(deltas, MfsDelta, i);
        g_array_index(deltas, MfsDelta, i) = (MfsDelta){0};
        if (mfs_delta_path(&delta))
            g_array_index(deltas, MfsDelta, kept++) = delta;
    }
    g_array_set_size(deltas, kept);
}

GArray *mfs_diff_tensors(const GArray *a, const GArray *b, const MfsTolerance *tolerance,
                         GError **error)
{
    g_autoptr(GArray) deltas = pair_by_path(a, b, tolerance);
    if (!compare_values(deltas, tolerance, error))
        return NULL;
    for (guint i = 0; i < deltas->len; i++)
        conclude_kind(&g_array_index(deltas, MfsDelta, i));
    if (!mfs_renames_pair(deltas, error))
        return NULL;
    drop_joined(deltas);
    return g_steal_pointer(&deltas);
}
