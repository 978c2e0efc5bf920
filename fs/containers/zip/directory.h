#pragma once

#include "modelfs/containers/zip/archive.h"

/* Fills `zip` from the end record and the directory of its file. */
bool mfs_zip_read_directory(MfsZip *zip, GError **error);
/* An MfsSignatureFinder. Readers find the members through the end record, so that is the one. */
bool mfs_zip_locate_signature(MfsFile *file, uint64_t *offset, GError **error);
