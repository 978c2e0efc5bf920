#include "patch_progress.h"

#include "../files/file_gap.h"

#include <string.h>

/* A failure of the disk is left in the file's latch. */
static bool has_byte(MfsFile *file, uint64_t offset, uint8_t wanted)
{
    uint8_t byte;
    return offset < mfs_file_size(file) && mfs_file_read(file, offset, &byte, 1, NULL) &&
           byte == wanted;
}

static bool has_possible_size(const MfsPatchFacts *facts, uint64_t size)
{
    return size >= MIN(facts->old_size, facts->new_size) &&
           size <= MAX(facts->old_size + facts->gap_size, facts->new_size);
}

bool mfs_patch_has_spoiled(const MfsPatchFacts *facts, MfsFile *file)
{
    uint64_t size = mfs_file_size(file);
    return has_possible_size(facts, size) &&
           (has_byte(file, facts->new_signature, MFS_SPOILED_NEW) ||
            has_byte(file, facts->old_signature, MFS_SPOILED_OLD) ||
            (size > facts->old_size &&
             has_byte(file, mfs_patch_moved(facts, facts->old_signature), MFS_SPOILED_OLD)));
}

/*
 * The kernel extends the file and then moves its blocks along, the last first. If the power or the
 * disk fails meanwhile, no byte is lost, but the gap lies further back than was asked. That gap is
 * the file's only hole, or nothing tells it from the others, and the result is MFS_NO_GAP.
 */
static bool find_unconfirmed_gap(const MfsPatchFacts *facts, MfsFile *file, uint64_t *gap_at,
                                 GError **error)
{
    uint64_t size = mfs_file_size(file);
    uint64_t hole;
    uint64_t hole_end;
    uint64_t next_hole;
    uint64_t next_end;
    if (!mfs_file_find_hole(file, facts->gap_offset, &hole, &hole_end, error) ||
        !mfs_file_find_hole(file, hole_end, &next_hole, &next_end, error))
        return false;
    /* A copy of the file may have lost its hole, and then the digest must decide. */
    if (hole == facts->gap_offset || hole == size)
        *gap_at = facts->gap_offset;
    else if (next_hole == size && (hole_end == size || hole_end - hole == facts->gap_size))
        *gap_at = MIN(hole, facts->old_size);
    return true;
}

static bool find_gap(const MfsPatchFacts *facts, MfsFile *file, bool is_spoiled, uint64_t *gap_at,
                     GError **error)
{
    uint64_t size = mfs_file_size(file);
    *gap_at = MFS_NO_GAP;
    if (facts->gap_size == 0 || size == facts->old_size)
        return true;
    if (is_spoiled && size == facts->old_size + facts->gap_size &&
        !has_byte(file, facts->new_signature, MFS_SPOILED_NEW))
        return find_unconfirmed_gap(facts, file, gap_at, error);
    *gap_at = facts->gap_offset;
    return true;
}

static bool has_all_ranges(const MfsPatch *patch, MfsFile *file)
{
    bool has = mfs_file_size(file) == patch->facts.new_size;
    for (guint i = 0; has && i < patch->ranges->len; i++) {
        const MfsPatchRange *range = &g_array_index(patch->ranges, MfsPatchRange, i);
        g_autoptr(GBytes) found = mfs_file_load(file, range->offset, range->size, NULL);
        has = found && memcmp(g_bytes_get_data(found, NULL), range->bytes, range->size) == 0;
    }
    return has;
}

bool mfs_patch_find_progress(const MfsPatch *patch, MfsFile *file, MfsPatchProgress *progress,
                             GError **error)
{
    const MfsPatchFacts *facts = &patch->facts;
    uint64_t size = mfs_file_size(file);
    bool is_spoiled = mfs_patch_has_spoiled(facts, file);
    *progress = (MfsPatchProgress){MFS_PATCH_MISMATCHED};
    if (!find_gap(facts, file, is_spoiled, &progress->gap_at, error))
        return false;
    bool lacks_gap = facts->gap_size > 0 && progress->gap_at == MFS_NO_GAP;
    if (!has_possible_size(facts, size) || (lacks_gap && size != facts->old_size))
        return true;
    uint64_t digest;
    if (!mfs_patch_digest(patch, file, progress->gap_at, true, &digest, error))
        return false;
    if (digest != facts->kept_digest)
        return true;
    if (has_all_ranges(patch, file)) {
        progress->stage = MFS_PATCH_COMPLETE;
        return true;
    }
    if (is_spoiled)
        progress->stage = MFS_PATCH_SPOILED;
    if (size != facts->old_size)
        return true;
    if (!mfs_patch_digest(patch, file, MFS_NO_GAP, false, &digest, error))
        return false;
    if (digest == facts->lost_digest)
        progress->stage = MFS_PATCH_UNTOUCHED;
    return true;
}
