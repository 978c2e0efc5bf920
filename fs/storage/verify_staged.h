/* The proof that a staged model is what the edits asked for. */
#pragma once

#include "modelfs/model/edits.h"

/*
 * Maps each entry that `edits` leaves or adds to its entry in `after`. Refuses unless the tensors
 * pair off exactly, by name, type and shape, and those that were touched begin with the right
 * bytes.
 */
GHashTable *mfs_verify_staged(const MfsCatalogue *before, const MfsEdits *edits,
                              const MfsCatalogue *after, GError **error);

/* Refuses unless both begin alike. That is cheap, and catches a tensor with another's bytes. */
bool mfs_verify_sample(const MfsData *wanted, const MfsData *found, GError **error);
