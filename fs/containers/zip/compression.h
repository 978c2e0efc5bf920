/* Deflated members. */
#pragma once

#include "modelfs/containers/zip/archive.h"

/* Holds the members of one archive that have been inflated. */
typedef struct MfsZipScratch MfsZipScratch;

MfsZipScratch *mfs_zip_scratch_new(void);
void mfs_zip_scratch_free(MfsZipScratch *scratch);

/* The content of a deflated member, which is inflated into `scratch` when it is first read. */
MfsData mfs_zip_inflated(MfsZipScratch *scratch, const MfsZipMember *member);
/* Inflates a member without keeping it, to check its size and CRC. Counts progress. */
bool mfs_zip_verify_deflated(const MfsZipMember *member, GError **error);
/* Deflates `content` to the file and offset of `stored`, and sets the size of `stored`. */
bool mfs_zip_deflate(const MfsData *content, MfsData *stored, GError **error);
