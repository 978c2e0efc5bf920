/* Moves an archive that follows other bytes in its file. */
#pragma once

#include "modelfs/containers/zip/archive.h"

/*
 * Copies the archive, and whatever follows it, so that its first member lies at `offset` of `to`.
 * If its directory counts from the start of the file, the new directory does too.
 */
bool mfs_zip_relocate(const MfsZip *zip, MfsFile *to, uint64_t offset, GError **error);
