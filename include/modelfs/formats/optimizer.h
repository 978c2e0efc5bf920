/* The rule that an optimizer's state is removed whole or not at all. */
#pragma once

#include "modelfs/model/edits.h"

/* Gives any pointer that stands for the optimizer of `entry`, or NULL if the entry is not to count.
 */
typedef const void *(*MfsOptimizerOf)(const void *context, const MfsEntry *entry);

/*
 * For MfsBackend.check_all_edits: refuses edits that leave half an optimizer. `optimizer_of` is
 * asked about each entry with that role. It is NULL if a model has one optimizer at most.
 */
bool mfs_check_whole_optimizers(const MfsCatalogue *catalogue, const MfsEdits *edits,
                                MfsOptimizerOf optimizer_of, const void *context, GError **error);
