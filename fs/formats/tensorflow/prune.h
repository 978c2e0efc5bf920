/* Takes variables out of the operations that save and restore them. */
#pragma once

#include "modelfs/base/error.h"

/*
 * For a TF2 saved_model.pb: the same model without the columns of SaveV2 and RestoreV2 for `keys`
 * (a set of raw keys, as C strings), and without the nodes that served only those columns.
 */
GBytes *mfs_prune_saved_model(GBytes *saved_model, GHashTable *keys, GError **error);
