/* Takes variables out of the operations that save and restore them. */
#pragma once

#include "saver.h"

/* `keys` is a set of raw keys, as C strings. */

/*
 * For a TF2 saved_model.pb: the same model without the columns of SaveV2 and RestoreV2 for `keys`,
 * and without the nodes that served only those columns.
 */
GBytes *mfs_tf_prune_saved_model(GBytes *saved_model, GHashTable *keys, GError **error);

/* Marks as dead `node` and every node that needs its value, except for SaveV2 nodes. */
void mfs_tf_prune_node(MfsTfNode *node);
/*
 * Drops from `savers` the columns of `keys` and those of dead variables, and marks what dies with
 * them. The caller applies the marks.
 */
bool mfs_tf_prune_columns(MfsTfBody *body, const GPtrArray *savers, GHashTable *keys,
                          GError **error);
/* The same, applied, in each of the functions of the graph whose body is `top`. */
bool mfs_tf_prune_functions(MfsTfBody *top, GHashTable *keys, GError **error);
