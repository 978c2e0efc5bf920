/*
 * TF1 names a variable's slots and moving averages VARIABLE/NAME, and restores them by that name.
 * Renaming the variable leaves them behind, which training code then notices.
 */
#pragma once

#include "modelfs/formats/format.h"

/* From the name of a variable to a GPtrArray of the entries of its slots. */
GHashTable *mfs_tf1_slots_index(const MfsCatalogue *catalogue);
/* Adds a warning if `edits` renames `entry` away from any of its slots. */
void mfs_tf1_slots_warn(GHashTable *index, const MfsModel *model, const MfsEdits *edits,
                        const MfsEntry *entry, GPtrArray *warnings);
