#include "patch.h"

#include "../files/file_private.h"
#include "digest.h"
#include "modelfs/base/cursor.h"

enum {
    MAX_WHOLE_FILE = 4 << 20,
    MAX_WHOLE_RANGE = 64 << 10,
    SAMPLES = 64,
    SAMPLE_SIZE = 4 << 10,
};

void mfs_patch_free(MfsPatch *patch)
{
    if (!patch)
        return;
    g_array_unref(patch->kept);
    g_array_unref(patch->ranges);
    g_bytes_unref(patch->content);
    g_free(patch);
}

static bool are_plausible(const MfsPatchFacts *facts)
{
    return MAX(facts->old_size, facts->new_size) <= INT64_MAX / 2 &&
           facts->old_signature < facts->old_size && facts->new_signature < facts->new_size &&
           facts->gap_offset < facts->old_size && facts->gap_size < facts->new_size &&
           (facts->gap_size == 0 || facts->new_size > facts->old_size);
}

/* Keeps the old bytes that come to lie from `begin` up to `end`, if there are such bytes. */
static bool keep(MfsPatch *patch, uint64_t begin, uint64_t end)
{
    const MfsPatchFacts *facts = &patch->facts;
    if (begin == end)
        return true;
    bool is_moved = begin >= facts->gap_offset + facts->gap_size;
    uint64_t old_offset = is_moved ? begin - facts->gap_size : begin;
    mfs_range_map_add(patch->kept, (MfsMappedRange){old_offset, end - begin, begin});
    return end <= facts->old_size + facts->gap_size &&
           (is_moved || facts->gap_size == 0 || end <= facts->gap_offset);
}

static bool parse_ranges(MfsPatch *patch)
{
    MfsCursor in =
        mfs_cursor(g_bytes_get_data(patch->content, NULL), g_bytes_get_size(patch->content));
    uint64_t size = patch->facts.new_size;
    uint64_t end = 0;
    while (in.left > 0) {
        MfsPatchRange range = {.offset = mfs_cursor_uint(&in, 8)};
        range.size = mfs_cursor_uint(&in, 8);
        range.bytes = mfs_cursor_take(&in, range.size);
        if (in.failed || range.offset < end || range.offset > size ||
            range.size > size - range.offset || !keep(patch, end, range.offset))
            return false;
        g_array_append_val(patch->ranges, range);
        end = range.offset + range.size;
    }
    return keep(patch, end, size);
}

MfsPatch *mfs_patch_new(const MfsPatchFacts *facts, GBytes *content, GError **error)
{
    g_autoptr(MfsPatch) patch = g_new(MfsPatch, 1);
    *patch = (MfsPatch){*facts, g_bytes_ref(content),
                        g_array_new(FALSE, FALSE, sizeof(MfsPatchRange)), mfs_range_map_new()};
    if (are_plausible(facts) && parse_ranges(patch))
        return g_steal_pointer(&patch);
    g_set_error(error, MFS_ERROR, MFS_ERROR_DAMAGED, "the patch does not fit its file");
    return NULL;
}

/* An overlay on `file` that has the old bytes at their old offsets, as far as they are left. */
static MfsFile *without_gap(const MfsPatchFacts *facts, MfsFile *file, uint64_t gap_at,
                            GError **error)
{
    uint64_t size = mfs_file_size(file);
    uint64_t front = MIN(gap_at, size);
    uint64_t back = size - MIN(size, front + facts->gap_size);
    g_autoptr(MfsFile) old = mfs_overlay_new(file, mfs_file_new_in_memory(error));
    bool made = old && mfs_file_copy(old, 0, file, 0, front, error) &&
                mfs_file_copy(old, front, file, size - back, back, error);
    return made ? g_steal_pointer(&old) : NULL;
}

static bool borrow_kept(MfsFile *preview, MfsFile *file, const MfsMappedRange *kept,
                        uint64_t gap_at, uint64_t gap_size, GError **error)
{
    uint64_t front = gap_at > kept->offset ? MIN(gap_at - kept->offset, kept->size) : 0;
    return mfs_file_copy(preview, kept->base_offset, file, kept->offset, front, error) &&
           (front == kept->size ||
            mfs_file_copy(preview, kept->base_offset + front, file, kept->offset + front + gap_size,
                          kept->size - front, error));
}

MfsFile *mfs_patch_preview(const MfsPatch *patch, MfsFile *file, uint64_t gap_at, GError **error)
{
    g_autoptr(MfsFile) preview = mfs_overlay_new(file, mfs_file_new_in_memory(error));
    bool made = preview && mfs_file_truncate(preview, patch->facts.new_size, error);
    for (guint i = 0; made && i < patch->ranges->len; i++) {
        const MfsPatchRange *range = &g_array_index(patch->ranges, MfsPatchRange, i);
        made = mfs_file_write(preview, range->offset, range->bytes, range->size, error);
    }
    for (guint i = 0; made && i < patch->kept->len; i++)
        made = borrow_kept(preview, file, mfs_range_map_at(patch->kept, i), gap_at,
                           patch->facts.gap_size, error);
    return made ? g_steal_pointer(&preview) : NULL;
}

static bool add_samples(XXH3_state_t *hash, MfsFile *old, uint64_t offset, uint64_t size,
                        uint64_t file_size, GError **error)
{
    uint64_t spaces = 1 + size / (file_size / SAMPLES);
    uint64_t spacing = (size - SAMPLE_SIZE) / spaces;
    for (uint64_t i = 0; i < spaces; i++)
        if (!mfs_digest_add_range(hash, old, offset + i * spacing, SAMPLE_SIZE, error))
            return false;
    return mfs_digest_add_range(hash, old, offset + size - SAMPLE_SIZE, SAMPLE_SIZE, error);
}

bool mfs_patch_digest(const MfsPatch *patch, MfsFile *file, uint64_t gap_at, bool of_kept,
                      uint64_t *digest, GError **error)
{
    g_autoptr(MfsFile) old = without_gap(&patch->facts, file, gap_at, error);
    XXH3_state_t *hash = XXH3_createState();
    XXH3_64bits_reset(hash);
    uint64_t size = patch->facts.old_size;
    bool read = old != NULL;
    MfsMapPiece piece;
    for (uint64_t at = 0; read && at < size; at += piece.size) {
        piece = mfs_range_map_piece(patch->kept, at, size);
        if (piece.is_mapped != of_kept)
            continue;
        read = of_kept && size > MAX_WHOLE_FILE && piece.size > MAX_WHOLE_RANGE
                   ? add_samples(hash, old, at, piece.size, size, error)
                   : mfs_digest_add_range(hash, old, at, piece.size, error);
    }
    *digest = XXH3_64bits_digest(hash);
    XXH3_freeState(hash);
    return read;
}

uint64_t mfs_patch_digest_content(GBytes *content)
{
    return XXH3_64bits(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
}
