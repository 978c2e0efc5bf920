/*
 * The digest by which a note of intent knows a file. It is part of the note's format.
 *
 * It is the XXH3-64 of the whole file, up to 32 MiB. Reading all of a larger file would undo the
 * gain of reflinks and holes, so there it covers the first and last 4 MiB, where formats keep
 * their names, and between them 256 evenly spaced samples of 16 KiB.
 */
#pragma once

#include "modelfs/base/file.h"

#include <xxhash.h>

bool mfs_digest_file(MfsFile *file, uint64_t *digest, GError **error);
bool mfs_digest_add_range(XXH3_state_t *hash, MfsFile *file, uint64_t offset, uint64_t size,
                          GError **error);
