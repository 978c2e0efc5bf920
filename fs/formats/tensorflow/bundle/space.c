/*
 * Finds room in a shard. There are three ways, from the cheapest:
 *
 * - Append, which leaves the superseded bytes behind as waste.
 * - Refill: copy the shard, put the new bytes into its gaps, and drop the waste at its end. This
 *   bounds what many renames add, each of which supersedes an object graph.
 * - Pack: copy only what is live. The old index does not fit the result, so unlike the other two
 *   it leaves an instant at which the bundle does not load. It is kept for giving space back.
 */
#include "internal.h"

enum {
    REFILL_ABOVE_ONE_IN = 4,
    PACK_ABOVE_ONE_IN = 8,
    PACK_ABOVE_BYTES = 1 << 20,
};

/* The old extents by offset, and then the new ones, whose order g_ptr_array_sort() keeps. */
static int compare_offsets(const void *a, const void *b)
{
    const MfsBundleExtent *x = *(MfsBundleExtent *const *)a;
    const MfsBundleExtent *y = *(MfsBundleExtent *const *)b;
    if (x->is_new || y->is_new)
        return x->is_new - y->is_new;
    return (x->offset > y->offset) - (x->offset < y->offset);
}

static uint64_t place_new_from(GPtrArray *extents, uint64_t end)
{
    for (guint i = 0; i < extents->len; i++) {
        MfsBundleExtent *extent = extents->pdata[i];
        if (extent->is_new) {
            extent->offset = end;
            end += extent->size;
        }
    }
    return end;
}

static MfsFile *append(const MfsBundleShard *shard, GPtrArray *extents, MfsCommit *commit,
                       GError **error)
{
    MfsFile *file = mfs_commit_extend(commit, shard->name, error);
    if (file)
        place_new_from(extents, mfs_file_size(file));
    return file;
}

static MfsFile *refill(const MfsBundleShard *shard, GPtrArray *extents, GArray *superseded,
                       uint64_t new_size, MfsCommit *commit, GError **error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_extend(all, extents, NULL, NULL);
    for (guint i = 0; i < superseded->len; i++)
        g_ptr_array_add(all, &g_array_index(superseded, MfsBundleExtent, i));
    g_ptr_array_sort(all, compare_offsets);
    uint64_t end = 0;
    uint64_t gap = UINT64_MAX;
    for (guint i = 0; i < all->len; i++) {
        const MfsBundleExtent *extent = all->pdata[i];
        if (extent->is_new)
            break;
        if (extent->offset >= end + new_size)
            gap = MIN(gap, end);
        end = MAX(end, extent->offset + extent->size);
    }
    place_new_from(extents, MIN(gap, end));
    MfsFile *file = mfs_commit_replace(commit, shard->name, error);
    return file && mfs_file_copy(file, 0, shard->file, 0, end, error) ? file : NULL;
}

static MfsFile *pack(const MfsBundleShard *shard, GPtrArray *extents, MfsCommit *commit,
                     GError **error)
{
    MfsFile *file = mfs_commit_replace(commit, shard->name, error);
    if (!file)
        return NULL;
    g_ptr_array_sort(extents, compare_offsets);
    MfsBundleExtent run = {0}; /* neighbours, which are copied as one */
    uint64_t end = 0;
    for (guint i = 0; i < extents->len; i++) {
        MfsBundleExtent *extent = extents->pdata[i];
        if (extent->is_new)
            break;
        if (extent->offset > run.offset + run.size) {
            if (!mfs_file_copy(file, end, shard->file, run.offset, run.size, error))
                return NULL;
            end += run.size;
            run = (MfsBundleExtent){extent->offset};
        }
        run.size = MAX(run.size, extent->offset + extent->size - run.offset);
        extent->offset = end + (extent->offset - run.offset);
    }
    place_new_from(extents, end + run.size);
    return mfs_file_copy(file, end, shard->file, run.offset, run.size, error) ? file : NULL;
}

MfsFile *mfs_bundle_stage_shard(const MfsBundleShard *shard, MfsShardChange change,
                                GPtrArray *extents, GArray *superseded, MfsCommit *commit,
                                GError **error)
{
    uint64_t kept = 0;
    uint64_t new_size = 0;
    for (guint i = 0; i < extents->len; i++) {
        const MfsBundleExtent *extent = extents->pdata[i];
        *(extent->is_new ? &new_size : &kept) += extent->size;
    }
    uint64_t live = kept + new_size;
    uint64_t size = mfs_file_size(shard->file);
    uint64_t waste = size - MIN(size, kept);
    if (change == MFS_SHARD_SHRUNK || (change == MFS_SHARD_OVERWRITTEN &&
                                       waste > MAX(live / PACK_ABOVE_ONE_IN, PACK_ABOVE_BYTES)))
        return pack(shard, extents, commit, error);
    if (waste > live / REFILL_ABOVE_ONE_IN)
        return refill(shard, extents, superseded, new_size, commit, error);
    return append(shard, extents, commit, error);
}
