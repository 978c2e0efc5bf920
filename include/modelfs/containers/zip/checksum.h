/* The CRC-32 that an archive keeps for each member. These functions count progress. */
#pragma once

#include "modelfs/containers/zip/archive.h"
#include "modelfs/model/catalogue.h"

#define MFS_ZIP_NOWHERE UINT64_MAX

bool mfs_zip_crc(const MfsData *data, uint32_t *crc, GError **error);
/*
 * The CRC of `content`, a range of an overlay on the archive, from that of the uncompressed member
 * `old`. Only the bytes that differ are read. If `old` does not match its CRC, nor will `content`.
 */
bool mfs_zip_derive_crc(const MfsZipMember *old, const MfsData *content, uint32_t *crc,
                        GError **error);
/*
 * Fails with MFS_ERROR_CHECKSUM unless the member's content has its CRC. If one flipped bit would
 * explain that, `*flipped` is the offset of its byte in the content; otherwise MFS_ZIP_NOWHERE.
 */
bool mfs_zip_verify(const MfsZipMember *member, uint64_t *flipped, GError **error);
/* The same as a refusal, for a member whose bytes are about to get a new CRC. */
bool mfs_zip_check_undamaged(const MfsZipMember *member, GError **error);
/* Checksums cost too much for every open, but one that fails replaces the `error` of an open. */
void mfs_zip_blame_checksum(const MfsZipMember *member, GError **error);

/* Whether `entry` is known to suffer from damage to `member`. `flipped` is as above. */
typedef bool (*MfsZipDamageTest)(const MfsEntry *entry, const MfsZipMember *member,
                                 uint64_t flipped);
/* MfsBackend.verify for an archive. */
bool mfs_zip_verify_all(const MfsZip *zip, const MfsCatalogue *catalogue, MfsZipDamageTest suffers,
                        MfsDamageVisitor visit, void *context, GError **error);
