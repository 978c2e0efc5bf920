/*
 * A patch turns a file into its new version where it lies. It inserts at most one gap of whole
 * disk blocks, writes some ranges, and sets the size. The old bytes that it neither overwrites nor
 * cuts off are called kept, and every tensor is among them.
 *
 * A signature is one byte of a file without which its framework refuses it. Since a single byte
 * cannot be torn, spoiling the signature hides a half-made patch. See patch_apply.c for the order.
 */
#pragma once

#include "modelfs/base/commit.h"
#include "modelfs/base/range_map.h"

#define MFS_PATCH_MAX_BYTES (64 << 20)

/* The values of a spoiled signature. No format has either as its true one. */
#define MFS_SPOILED_OLD 0xff /* at the old signature: the file may be changing */
#define MFS_SPOILED_NEW 0xfe /* at the new one: and the gap is complete, and on disk */

/* What the note of intent says of a patch. The digests are XXH3-64; see mfs_patch_digest(). */
typedef struct {
    uint64_t old_size;
    uint64_t new_size;
    uint64_t old_signature; /* an offset in the old file */
    uint64_t new_signature; /* and one in the new */
    uint64_t gap_offset;
    uint64_t gap_size; /* 0 for none; otherwise the new file is larger than the old */
    uint64_t kept_digest;
    uint64_t lost_digest; /* of the old bytes that are not kept */
    uint64_t content_digest;
} MfsPatchFacts;

typedef struct {
    uint64_t offset; /* in the new file */
    uint64_t size;
    const uint8_t *bytes;
} MfsPatchRange;

typedef struct {
    MfsPatchFacts facts;
    /* As it is stored: for each range, its offset and size in 8 bytes each, and then its bytes. */
    GBytes *content;
    GArray *ranges;    /* of MfsPatchRange, in order; they point into `content` */
    MfsRangeMap *kept; /* from offsets in the old file to those in the new */
} MfsPatch;

/* Fails unless the facts and the content make a patch. Compares no digest. */
MfsPatch *mfs_patch_new(const MfsPatchFacts *facts, GBytes *content, GError **error);
void mfs_patch_free(MfsPatch *patch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsPatch, mfs_patch_free)

/* Where the new file has the byte, or would have it, that the old one has at `old_offset`. */
static inline uint64_t mfs_patch_moved(const MfsPatchFacts *facts, uint64_t old_offset)
{
    return old_offset + (old_offset >= facts->gap_offset ? facts->gap_size : 0);
}

/*
 * The next two take a file at any stage of the patch. `gap_at` is where its gap lies at present,
 * as an offset in the old file.
 */
#define MFS_NO_GAP UINT64_MAX

/* An overlay on `file` that has the new content. */
MfsFile *mfs_patch_preview(const MfsPatch *patch, MfsFile *file, uint64_t gap_at, GError **error);
/*
 * The digest of the kept bytes, or of the other old ones. It is part of the note's format. In a
 * file of over 4 MiB, each kept range of over 64 KiB counts by evenly spaced samples of 4 KiB:
 * its two ends, and one more for each 64th of the file that it spans.
 */
bool mfs_patch_digest(const MfsPatch *patch, MfsFile *file, uint64_t gap_at, bool of_kept,
                      uint64_t *digest, GError **error);
uint64_t mfs_patch_digest_content(GBytes *content);
