/* The CRC-32 that an archive keeps for each member. These functions count progress. */
#pragma once

#include "modelfs/containers/zip/archive.h"

#define MFS_ZIP_NOWHERE UINT64_MAX

bool mfs_zip_crc(const MfsData *data, uint32_t *crc, GError **error);
/*
 * Fails with MFS_ERROR_CHECKSUM unless the member's content has its CRC. If one flipped bit would
 * explain that, `*flipped` is the offset of its byte in the content; otherwise MFS_ZIP_NOWHERE.
 */
bool mfs_zip_verify(const MfsZipMember *member, uint64_t *flipped, GError **error);
