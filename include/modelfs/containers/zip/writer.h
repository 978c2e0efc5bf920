/*
 * Writes an archive, member by member.
 *
 * Members that are kept, and were neighbours, are copied by the kernel as one range. A large range
 * stays at its old offset or moves by whole disk blocks, so a disk with reflinks shares it. For
 * a patch, every range does.
 */
#pragma once

#include "modelfs/containers/zip/archive.h"

#include "modelfs/base/commit.h"

typedef struct MfsZipWriter MfsZipWriter;

/* Fills the empty `out`. New content starts at a multiple of `alignment`, a divisor of 4096. */
MfsZipWriter *mfs_zip_writer_begin(MfsFile *out, size_t alignment);
/*
 * The same for a new version of `old`, staged under the same name. The old comment, and any bytes
 * before or after the archive, carry over. Stray bytes between members are a refusal.
 */
MfsZipWriter *mfs_zip_writer_begin_edit(const MfsZip *old, MfsCommit *commit, size_t alignment,
                                        GError **error);
void mfs_zip_writer_free(MfsZipWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsZipWriter, mfs_zip_writer_free)

/* Whether a member that is replaced gets a CRC derived from its old one, which hides no damage. */
bool mfs_zip_writer_derives_crcs(const MfsZipWriter *writer);

/* Adds an uncompressed member that holds the `parts` end to end. */
bool mfs_zip_writer_add(MfsZipWriter *writer, const char *name, const MfsData *parts, size_t count,
                        GError **error);

/* The next two are for an edit. A NULL `name` keeps the member's own. */

/* Adds a member of the old archive with its stored bytes. */
bool mfs_zip_writer_keep(MfsZipWriter *writer, const MfsZipMember *old, const char *name,
                         GError **error);
/* Writes a member's content from `offset` on, where `to` holds nothing yet. */
typedef bool (*MfsZipFiller)(void *context, MfsCommit *commit, MfsFile *to, uint64_t offset,
                             GError **error);
/* An MfsZipFiller whose context is a GBytes. */
bool mfs_zip_fill_with_bytes(void *bytes, MfsCommit *commit, MfsFile *to, uint64_t offset,
                             GError **error);
/* Adds a member of the old archive with new content, which is compressed if the old was. */
bool mfs_zip_writer_replace(MfsZipWriter *writer, const MfsZipMember *old, const char *name,
                            MfsZipFiller fill, void *context, GError **error);

bool mfs_zip_writer_finish(MfsZipWriter *writer, GError **error);
