/* HDF5 never shrinks a file, so space is given back by copying what is left into a new one. */
#pragma once

#include "image.h"

/* Fails rather than lose or alter anything. `from` must not be open. */
bool mfs_repack(MfsImage *from, MfsExtent to, GError **error);

/*
 * Digests what a copy must keep apart from the values: links, types, shapes and attributes.
 * Fails on what a copy would break, such as references. The caller frees the result.
 */
char *mfs_digest_structure(hid_t file, GError **error);
