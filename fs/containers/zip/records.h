/*
 * The records of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5. Each member is a local header, the
 * stored bytes and perhaps a data descriptor. A directory and an end record follow the members.
 * A number too large for its field is all ones there, and stands in a zip64 field or record.
 */
#pragma once

#include "modelfs/containers/zip/archive.h"

#define ZIP_CENTRAL_SIGNATURE "PK\1\2"
#define ZIP_END_SIGNATURE "PK\5\6"
#define ZIP_END64_SIGNATURE "PK\6\6"
#define ZIP_LOCATOR64_SIGNATURE "PK\6\7"

enum {
    ZIP_SIGNATURE_BYTES = 4,
    ZIP_LOCAL_BYTES = 30,
    ZIP_LOCAL_LENGTHS_OFFSET = 26, /* of the lengths of the name and the extra fields */
    ZIP_END_BYTES = 22,
    ZIP_END64_BYTES = 56,
    ZIP_LOCATOR64_BYTES = 20,
    ZIP_MAX_DESCRIPTOR_BYTES = 24,
    ZIP_EXTRA_HEADER_BYTES = 4,
    ZIP_EXTRA_ZIP64 = 0x0001,
    ZIP_LOCAL_ZIP64_BYTES = ZIP_EXTRA_HEADER_BYTES + 16,
    ZIP_FLAG_ENCRYPTED = 1 << 0,
    ZIP_FLAG_DESCRIPTOR = 1 << 3,
    ZIP_FLAG_UTF8 = 1 << 11,
    ZIP_STORED = 0,
    ZIP_DEFLATED = 8,
};

/* Takes the next of some extra fields. False at their end, or at one that is cut off. */
bool mfs_zip_next_extra(MfsCursor *fields, uint16_t *id, MfsCursor *value);

/* The record of a member that no archive has had yet. */
MfsZipRecord mfs_zip_new_record(void);
void mfs_zip_set_name(MfsZipMember *member, const char *name);

/* A local header that holds the member's sizes and CRC. */
GString *mfs_zip_local_header(const MfsZipMember *member);
/* The local header of `old`, less its padding, with the name and flags of `renamed`. */
GString *mfs_zip_reuse_local_header(const MfsZipMember *old, const MfsZipMember *renamed,
                                    GError **error);
/* Pads a local header to `size`, which adds nothing or at least ZIP_EXTRA_HEADER_BYTES. */
bool mfs_zip_pad_local_header(GString *header, const char *name, size_t size, GError **error);

void mfs_zip_append_central_header(GString *out, const MfsZipMember *member, uint64_t local_offset);
/* Ends the directory in `out`, which is to lie at `offset`, up to the comment's length. */
void mfs_zip_append_end(GString *out, size_t count, uint64_t offset);
