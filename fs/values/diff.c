/* Lines two models' tensors up, compares them, and says what kind of change each is. */
#include "modelfs/values/diff.h"

#include "find_renamed.h"

#include "modelfs/base/progress.h"

#include <string.h>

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

GArray *mfs_diff_pair_by_path(const GArray *tensors_a, const GArray *tensors_b)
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
        if (order != 0)
            delta.kind = order < 0 ? MFS_DELTA_REMOVED : MFS_DELTA_ADDED;
        g_array_append_val(deltas, delta);
    }
    return deltas;
}

void mfs_diff_keep(GArray *deltas, MfsDeltaTest test, void *context)
{
    guint kept = 0;
    for (guint i = 0; i < deltas->len; i++) {
        MfsDelta delta = g_array_index(deltas, MfsDelta, i);
        g_array_index(deltas, MfsDelta, i) = (MfsDelta){0};
        if (test(&delta, context))
            g_array_index(deltas, MfsDelta, kept++) = delta;
        else
            clear_delta(&delta);
    }
    g_array_set_size(deltas, kept);
}

/* Pairing leaves an empty delta in place of the added tensor. */
static bool has_tensor(const MfsDelta *delta, G_GNUC_UNUSED void *context)
{
    return mfs_delta_path(delta) != NULL;
}

bool mfs_diff_pair_by_content(GArray *deltas, GError **error)
{
    if (!mfs_renames_pair(deltas, error))
        return false;
    mfs_diff_keep(deltas, has_tensor, NULL);
    return true;
}

/* Each alias of the deltas of one kind -> its delta, or NULL if several have that alias. */
static GHashTable *index_by_alias(GArray *deltas, MfsDeltaKind kind, GHashTable *aliases)
{
    GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < deltas->len; i++) {
        MfsDelta *delta = &g_array_index(deltas, MfsDelta, i);
        char *alias =
            g_hash_table_lookup(aliases, delta->values.a ? delta->values.a : delta->values.b);
        if (delta->kind == kind && alias)
            g_hash_table_insert(index, alias, g_hash_table_contains(index, alias) ? NULL : delta);
    }
    return index;
}

void mfs_diff_pair_by_alias(GArray *deltas, GHashTable *aliases)
{
    g_autoptr(GHashTable) all_removed = index_by_alias(deltas, MFS_DELTA_REMOVED, aliases);
    g_autoptr(GHashTable) all_added = index_by_alias(deltas, MFS_DELTA_ADDED, aliases);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, all_removed);
    for (void *alias, *removed; g_hash_table_iter_next(&iterator, &alias, &removed);) {
        MfsDelta *added = g_hash_table_lookup(all_added, alias);
        if (removed && added)
            mfs_renames_join(removed, added, MFS_DELTA_NONE);
    }
    mfs_diff_keep(deltas, has_tensor, NULL);
}

/* A pair counts as equal only if the comparison has shown it to be. */
static MfsDeltaKind kind_of_pair(const MfsDelta *delta, const MfsTolerance *tolerance)
{
    const MfsTensor *a = delta->values.a;
    const MfsTensor *b = delta->values.b;
    if (delta->values.error)
        return MFS_DELTA_UNREADABLE;
    if (delta->kind == MFS_DELTA_RENAMED)
        return MFS_DELTA_RENAMED;
    if (!mfs_shape_equal(a->shape, b->shape))
        return MFS_DELTA_RESHAPED;
    if (a->dtype != b->dtype && !(tolerance && mfs_compare_are_floats(a->dtype, b->dtype)))
        return MFS_DELTA_RETYPED;
    if (delta->values.differs || !mfs_compare_is_possible(a, b))
        return MFS_DELTA_VALUES;
    return g_str_equal(delta->path_a, delta->path_b) ? MFS_DELTA_NONE : MFS_DELTA_RENAMED;
}

bool mfs_diff_compare(GArray *deltas, const MfsTolerance *tolerance, MfsCompareWanted wanted,
                      GError **error)
{
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    uint64_t bytes = 0;
    for (guint i = 0; i < deltas->len; i++) {
        MfsDelta *delta = &g_array_index(deltas, MfsDelta, i);
        MfsComparison *pair = &delta->values;
        bool is_known = delta->kind == MFS_DELTA_RENAMED && wanted == MFS_COMPARE_COUNTS;
        if (!is_known && pair->a && pair->b && mfs_compare_is_possible(pair->a, pair->b)) {
            pair->wanted = wanted;
            g_ptr_array_add(pairs, pair);
            bytes += mfs_data_size(&pair->a->data);
        }
    }
    mfs_progress_begin("Comparing", bytes);
    bool is_done = mfs_compare(pairs, tolerance, error);
    mfs_progress_end();
    for (guint i = 0; i < deltas->len; i++) {
        MfsDelta *delta = &g_array_index(deltas, MfsDelta, i);
        if (delta->values.a && delta->values.b)
            delta->kind = kind_of_pair(delta, tolerance);
    }
    return is_done;
}
