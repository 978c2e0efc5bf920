/*
 * Finds room in a shard. There are three ways, from the cheapest:
 *
 * - Append, which leaves the superseded bytes behind as waste.
 * - Refill: copy the shard, put the new bytes into its gaps, and drop the waste at its end. This
 *   bounds what many renames add, each of which supersedes an object graph.
 * - Pack: copy only what is live. The old index does not fit the result, so unlike the other two
 *   it leaves an instant at which the bundle does not load. It is kept for giving space back.
 *
 * Bytes after the last tensor are another program's, such as a signature, and stay at the end.
 * A refill can leave waste of our own there too, and closes that with WASTE_MARK.
 */
#include "internal.h"

#include <string.h>

#define WASTE_MARK "\nmodelfs: end of unused bytes, v1\n"

enum {
    REFILL_ABOVE_ONE_IN = 4,
    PACK_ABOVE_ONE_IN = 8,
    PACK_ABOVE_BYTES = 1 << 20,
    MARK_SIZE = sizeof WASTE_MARK - 1,
    SEARCH_STEP = 1 << 20,
};

/* A shard on its way to a staged file. */
typedef struct {
    const MfsBundleShard *shard;
    MfsCommit *commit;
    GPtrArray *extents;
    MfsFile *file;
    uint64_t end; /* of all that is placed in `file` */
} Staging;

/* Where the bytes begin that are neither tensors nor our waste. */
static bool find_foreign_tail(const MfsBundleShard *shard, uint64_t size, uint64_t *start,
                              GError **error)
{
    *start = shard->end;
    for (uint64_t at = shard->end; at < size; at += SEARCH_STEP) {
        size_t length = MIN(size - at, SEARCH_STEP + MARK_SIZE);
        g_autoptr(GBytes) chunk = mfs_file_load(shard->file, at, length, error);
        if (!chunk)
            return false;
        const char *bytes = g_bytes_get_data(chunk, NULL);
        const char *mark = memmem(bytes, length, WASTE_MARK, MARK_SIZE);
        if (mark) {
            *start = at + (uint64_t)(mark - bytes) + MARK_SIZE;
            break;
        }
    }
    return true;
}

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

static bool append(Staging *staging, GError **error)
{
    staging->file = mfs_commit_extend(staging->commit, staging->shard->name, error);
    if (staging->file)
        staging->end = place_new_from(staging->extents, mfs_file_size(staging->file));
    return staging->file;
}

static bool refill(Staging *staging, GArray *superseded, uint64_t new_size, GError **error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_extend(all, staging->extents, NULL, NULL);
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
    uint64_t new_end = place_new_from(staging->extents, MIN(gap, end));
    bool may_end_in_waste = new_end < end;
    staging->end = may_end_in_waste ? end + MARK_SIZE : new_end;
    staging->file = mfs_commit_replace(staging->commit, staging->shard->name, error);
    return staging->file && mfs_file_copy(staging->file, 0, staging->shard->file, 0, end, error) &&
           (!may_end_in_waste || mfs_file_write(staging->file, end, WASTE_MARK, MARK_SIZE, error));
}

static bool pack(Staging *staging, GError **error)
{
    MfsFile *old = staging->shard->file;
    staging->file = mfs_commit_replace(staging->commit, staging->shard->name, error);
    if (!staging->file)
        return false;
    g_ptr_array_sort(staging->extents, compare_offsets);
    MfsBundleExtent run = {0}; /* neighbours, which are copied as one */
    uint64_t end = 0;
    for (guint i = 0; i < staging->extents->len; i++) {
        MfsBundleExtent *extent = staging->extents->pdata[i];
        if (extent->is_new)
            break;
        if (extent->offset > run.offset + run.size) {
            if (!mfs_file_copy(staging->file, end, old, run.offset, run.size, error))
                return false;
            end += run.size;
            run = (MfsBundleExtent){extent->offset};
        }
        run.size = MAX(run.size, extent->offset + extent->size - run.offset);
        extent->offset = end + (extent->offset - run.offset);
    }
    staging->end = place_new_from(staging->extents, end + run.size);
    return mfs_file_copy(staging->file, end, old, run.offset, run.size, error);
}

static bool make_room(Staging *staging, MfsBundleShardChange change, GArray *superseded,
                      GError **error)
{
    uint64_t kept = 0;
    uint64_t new_size = 0;
    for (guint i = 0; i < staging->extents->len; i++) {
        const MfsBundleExtent *extent = staging->extents->pdata[i];
        *(extent->is_new ? &new_size : &kept) += extent->size;
    }
    uint64_t live = kept + new_size;
    uint64_t size = mfs_file_size(staging->shard->file);
    uint64_t waste = size - MIN(size, kept);
    if (change == MFS_BUNDLE_SHARD_SHRUNK ||
        (change == MFS_BUNDLE_SHARD_OVERWRITTEN &&
         waste > MAX(live / PACK_ABOVE_ONE_IN, PACK_ABOVE_BYTES)))
        return pack(staging, error);
    if (waste > live / REFILL_ABOVE_ONE_IN)
        return refill(staging, superseded, new_size, error);
    return append(staging, error);
}

MfsFile *mfs_bundle_stage_shard(const MfsBundleShard *shard, MfsBundleShardChange change,
                                GPtrArray *extents, GArray *superseded, MfsCommit *commit,
                                GError **error)
{
    Staging staging = {shard, commit, extents};
    uint64_t size = mfs_file_size(shard->file);
    uint64_t tail = 0;
    if (!find_foreign_tail(shard, size, &tail, error) ||
        !make_room(&staging, change, superseded, error))
        return NULL;
    if (tail < size &&
        !mfs_file_copy(staging.file, staging.end, shard->file, tail, size - tail, error))
        return NULL;
    return staging.file;
}
