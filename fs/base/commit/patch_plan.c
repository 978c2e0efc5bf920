#include "patch_plan.h"

#include "modelfs/base/encode.h"
#include "modelfs/base/overlay.h"

#include <string.h>

enum { COMPARED_AT_ONCE = 16 << 10 };

#define MOVES_TENSORS "the edit moves tensors within the file"

typedef struct {
    MfsFile *old;
    MfsFile *overlay;
    const MfsRangeMap *borrowed;
    MfsRangeMap *tensors; /* maps those bytes of the old file, to nowhere in particular */
    MfsPatchFacts facts;
    GString *content;
    const char *why_not;
} Planner;

static int by_offset(const void *left, const void *right)
{
    uint64_t a = ((const MfsFileRange *)left)->offset;
    uint64_t b = ((const MfsFileRange *)right)->offset;
    return (a > b) - (a < b);
}

static MfsRangeMap *map_tensors(const MfsFile *file, const GArray *tensors)
{
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(MfsFileRange));
    for (guint i = 0; i < tensors->len; i++)
        if (g_array_index(tensors, MfsFileRange, i).file == file)
            g_array_append_val(own, g_array_index(tensors, MfsFileRange, i));
    g_array_sort(own, by_offset);
    MfsRangeMap *map = mfs_range_map_new();
    for (guint i = 0; i < own->len; i++) {
        const MfsFileRange *tensor = &g_array_index(own, MfsFileRange, i);
        mfs_range_map_add(map, (MfsMappedRange){tensor->offset, tensor->size});
    }
    return map;
}

/* The longest borrowed range says how far bytes move, and the first to move so far, from where. */
static void choose_gap(Planner *planner)
{
    MfsMappedRange longest = {0};
    for (guint i = 0; i < planner->borrowed->len; i++)
        if (mfs_range_map_at(planner->borrowed, i)->size > longest.size)
            longest = *mfs_range_map_at(planner->borrowed, i);
    uint64_t shift = longest.offset - longest.base_offset;
    if (longest.offset <= longest.base_offset || shift % MFS_DISK_BLOCK != 0 ||
        planner->facts.new_size <= planner->facts.old_size)
        return;
    const MfsMappedRange *first = mfs_range_map_at(planner->borrowed, 0);
    while (first->offset - first->base_offset != shift)
        first++;
    planner->facts.gap_offset = first->base_offset - first->base_offset % MFS_DISK_BLOCK;
    planner->facts.gap_size = shift;
}

/* Where the piece at `offset` of the new file ends, given the places at which its rule changes. */
static uint64_t next_boundary(const MfsPatchFacts *facts, uint64_t offset)
{
    uint64_t old_signature = mfs_patch_moved(facts, facts->old_signature);
    const uint64_t boundaries[] = {
        facts->gap_offset,
        facts->gap_offset + facts->gap_size,
        old_signature,
        old_signature + 1,
        facts->new_signature,
        facts->new_signature + 1,
        facts->old_size + facts->gap_size,
    };
    uint64_t end = facts->new_size;
    for (size_t i = 0; i < G_N_ELEMENTS(boundaries); i++)
        if (boundaries[i] > offset)
            end = MIN(end, boundaries[i]);
    return end;
}

/* Finds the old byte that the gap brings to `offset` of the new file, if there is one. */
static bool find_old_offset(const MfsPatchFacts *facts, uint64_t offset, uint64_t *old_offset)
{
    bool is_moved = offset >= facts->gap_offset + facts->gap_size;
    *old_offset = is_moved ? offset - facts->gap_size : offset;
    return (is_moved || offset < facts->gap_offset) && *old_offset < facts->old_size;
}

static bool is_signature(const MfsPatchFacts *facts, uint64_t offset)
{
    return offset == facts->new_signature || offset == mfs_patch_moved(facts, facts->old_signature);
}

/* Adds the new bytes at `offset`, less those at either end that equal `old`, if that is given. */
static void add_range(Planner *planner, uint64_t offset, const char *new, const char *old,
                      size_t size)
{
    size_t begin = 0;
    while (old && begin < size && new[begin] == old[begin])
        begin++;
    while (old && size > begin && new[size - 1] == old[size - 1])
        size--;
    if (begin == size)
        return;
    mfs_encode_fixed(planner->content, offset + begin, 8);
    mfs_encode_fixed(planner->content, size - begin, 8);
    g_string_append_len(planner->content, new + begin, (gssize)(size - begin));
    if (planner->content->len > MFS_PATCH_MAX_BYTES)
        planner->why_not = "the edit changes over 64 MiB of the file";
}

/* Plans some bytes from `offset` on, and gives their number in `*size`. */
static bool plan_piece(Planner *planner, uint64_t offset, uint64_t *size, GError **error)
{
    const MfsPatchFacts *facts = &planner->facts;
    MfsMapPiece piece =
        mfs_range_map_piece(planner->borrowed, offset, next_boundary(facts, offset));
    uint64_t old_offset;
    bool has_old = find_old_offset(facts, offset, &old_offset);
    bool may_stay = has_old && !is_signature(facts, offset);
    *size = piece.size;
    if (may_stay && piece.is_mapped && piece.base_offset == old_offset)
        return true;

    *size = MIN(*size, COMPARED_AT_ONCE);
    MfsMapPiece tensor = {*size};
    if (has_old)
        tensor = mfs_range_map_piece(planner->tensors, old_offset, old_offset + *size);
    *size = tensor.size;
    char new[COMPARED_AT_ONCE];
    char old[COMPARED_AT_ONCE];
    if (!mfs_file_read(planner->overlay, offset, new, *size, error) ||
        (may_stay && !mfs_file_read(planner->old, old_offset, old, *size, error)))
        return false;
    if (!tensor.is_mapped)
        add_range(planner, offset, new, may_stay ? old : NULL, *size);
    else if (!may_stay || memcmp(new, old, *size) != 0)
        planner->why_not = MOVES_TENSORS;
    return true;
}

static bool cuts_off_a_tensor(const Planner *planner)
{
    if (planner->tensors->len == 0)
        return false;
    const MfsMappedRange *last = mfs_range_map_at(planner->tensors, planner->tensors->len - 1);
    return mfs_patch_moved(&planner->facts, last->offset + last->size - 1) >=
           planner->facts.new_size;
}

static bool plan_ranges(Planner *planner, GError **error)
{
    choose_gap(planner);
    if (cuts_off_a_tensor(planner))
        planner->why_not = MOVES_TENSORS;
    for (uint64_t at = 0, size; !planner->why_not && at < planner->facts.new_size; at += size)
        if (!plan_piece(planner, at, &size, error))
            return false;
    return true;
}

static MfsPatch *make_patch(const Planner *planner, GBytes *content, GError **error)
{
    g_autoptr(MfsPatch) patch = mfs_patch_new(&planner->facts, content, error);
    if (!patch)
        return NULL;
    MfsPatchFacts *facts = &patch->facts;
    facts->content_digest = mfs_patch_digest_content(content);
    bool read =
        mfs_patch_digest(patch, planner->old, MFS_NO_GAP, true, &facts->kept_digest, error) &&
        mfs_patch_digest(patch, planner->old, MFS_NO_GAP, false, &facts->lost_digest, error);
    return read ? g_steal_pointer(&patch) : NULL;
}

bool mfs_patch_plan(MfsFile *old, MfsFile *overlay, MfsSignatureFinder find_signature,
                    const GArray *tensors, MfsPatch **patch, const char **why_not, GError **error)
{
    g_auto(MfsFileLayers) layers = mfs_file_hold_layers(overlay);
    g_autoptr(MfsRangeMap) tensor_map = map_tensors(old, tensors);
    Planner planner = {old,
                       overlay,
                       layers.borrowed,
                       tensor_map,
                       .facts = {mfs_file_size(old), mfs_file_size(overlay)},
                       .content = g_string_new(NULL)};
    bool planned = find_signature(old, &planner.facts.old_signature, error) &&
                   find_signature(overlay, &planner.facts.new_signature, error) &&
                   plan_ranges(&planner, error);
    g_autoptr(GBytes) content = g_string_free_to_bytes(planner.content);
    *why_not = planner.why_not;
    *patch = planned && !*why_not ? make_patch(&planner, content, error) : NULL;
    return planned && (*why_not || *patch);
}
