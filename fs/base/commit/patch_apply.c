/*
 * Writing patches into the live files. Each of these stages is synced before the next begins:
 *
 *  1. The old signature of every file is spoiled.
 *  2. A file gets its gap.
 *  3. Its new signature is spoiled, which also records that the gap is complete.
 *  4. Its ranges are written, all but the new signature, and its size is set.
 *  5. Once all files are so far, and the commit's other files are switched, the signatures are
 *     written.
 *
 * So from the first byte to the last, in whatever order the disk takes the sectors of a stage,
 * some file of the model has a spoiled signature. Any stage can be repeated after a crash, since
 * the patch is beside the model and kept bytes are never written.
 */
#include "commit_private.h"

#include "../files/file_gap.h"
#include "../files/file_private.h"

static bool put_byte(const MfsStep *step, uint64_t offset, uint8_t byte, GError **error)
{
    return mfs_file_write(mfs_lease_writer(step->lease), offset, &byte, 1, error);
}

static bool sync_live(const MfsStep *step, GError **error)
{
    return mfs_file_sync(mfs_lease_writer(step->lease), error);
}

/* A disk that filled up midway would leave the model spoiled. A repair has nothing to lose. */
static bool check_room(const MfsCommit *commit, GError **error)
{
    uint64_t size = 0;
    for (guint i = 0; i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        if (step->kind == MFS_STEP_PATCH) /* its first and last block may be new as a whole */
            size += g_bytes_get_size(step->patch->content) + 2 * MFS_DISK_BLOCK;
    }
    return size == 0 || commit->resumed || mfs_folder_probe_room(commit->folder, size, error);
}

static bool take_lease(MfsCommit *commit, MfsStep *step, GError **error)
{
    /* A resumed patch may find the kept bytes already moved. */
    g_autoptr(MfsRangeMap) moved = mfs_range_map_new();
    const MfsRangeMap *kept = step->patch->kept;
    for (guint i = 0; step->progress.gap_at != MFS_NO_GAP && i < kept->len; i++) {
        const MfsMappedRange *range = mfs_range_map_at(kept, i);
        mfs_range_map_add(moved, (MfsMappedRange){range->base_offset, range->size});
    }
    step->lease = mfs_lease_take(commit->folder, step->old,
                                 step->progress.gap_at == MFS_NO_GAP ? kept : moved, error);
    return step->lease != NULL;
}

static bool spoil(MfsCommit *commit, MfsStep *step, GError **error)
{
    if (step->progress.stage == MFS_PATCH_UNTOUCHED &&
        !put_byte(step, step->patch->facts.old_signature, MFS_SPOILED_OLD, error))
        return false;
    step->progress.stage = MFS_PATCH_SPOILED;
    commit->took_effect = true;
    return sync_live(step, error);
}

static bool make_room(G_GNUC_UNUSED MfsCommit *commit, MfsStep *step, GError **error)
{
    const MfsPatchFacts *facts = &step->patch->facts;
    if (facts->gap_size > 0 && step->progress.gap_at == MFS_NO_GAP &&
        !(mfs_lease_insert_gap(step->lease, facts->gap_offset, facts->gap_size, error) &&
          sync_live(step, error)))
        return false;
    if (facts->gap_size == 0 && facts->new_signature == facts->old_signature)
        return true;
    return put_byte(step, facts->new_signature, MFS_SPOILED_NEW, error) && sync_live(step, error);
}

/* The new signature is a range of its own. */
static bool write_ranges(const MfsStep *step, bool signature, GError **error)
{
    const MfsPatch *patch = step->patch;
    for (guint i = 0; i < patch->ranges->len; i++) {
        const MfsPatchRange *range = &g_array_index(patch->ranges, MfsPatchRange, i);
        if ((range->offset == patch->facts.new_signature) == signature &&
            !mfs_file_write(mfs_lease_writer(step->lease), range->offset, range->bytes, range->size,
                            error))
            return false;
    }
    return true;
}

static bool write_body(G_GNUC_UNUSED MfsCommit *commit, MfsStep *step, GError **error)
{
    const MfsPatchFacts *facts = &step->patch->facts;
    return write_ranges(step, false, error) &&
           (facts->new_size >= facts->old_size + facts->gap_size ||
            mfs_file_truncate(mfs_lease_writer(step->lease), facts->new_size, error)) &&
           sync_live(step, error);
}

static bool mend(G_GNUC_UNUSED MfsCommit *commit, MfsStep *step, GError **error)
{
    if (!write_ranges(step, true, error))
        return false;
    step->progress.stage = MFS_PATCH_COMPLETE;
    return sync_live(step, error);
}

bool mfs_commit_begin_patches(MfsCommit *commit, GError **error)
{
    return check_room(commit, error) &&
           mfs_commit_for_each(commit, MFS_STEP_PATCH, take_lease, error) &&
           mfs_commit_for_each(commit, MFS_STEP_PATCH, spoil, error) &&
           mfs_commit_for_each(commit, MFS_STEP_PATCH, make_room, error) &&
           mfs_commit_for_each(commit, MFS_STEP_PATCH, write_body, error);
}

bool mfs_commit_complete_patches(MfsCommit *commit, GError **error)
{
    return mfs_commit_for_each(commit, MFS_STEP_PATCH, mend, error);
}

void mfs_commit_end_leases(MfsCommit *commit)
{
    for (guint i = 0; i < commit->steps->len; i++) {
        MfsStep *step = commit->steps->pdata[i];
        MfsFile *current = step->progress.stage == MFS_PATCH_COMPLETE    ? step->reader
                           : step->progress.stage == MFS_PATCH_UNTOUCHED ? step->old
                                                                         : NULL;
        if (step->lease)
            mfs_lease_end(g_steal_pointer(&step->lease), current);
    }
}
