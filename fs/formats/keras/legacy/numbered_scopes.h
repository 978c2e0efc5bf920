/*
 * TensorFlow 1 numbers a scope that it has seen before, so the layer "dense" may get the scope
 * "dense_1". If there is also a layer "dense_1", that one then gets "dense_1_1".
 */
#pragma once

#include "scope.h"

/*
 * The set of scopes that are spelled like one layer but belong to another. `scopes` is a reading
 * of `listed` that took each scope at its word. `layers` maps a name to the array of its layers.
 */
GHashTable *mfs_legacy_find_misleading_scopes(const GPtrArray *listed, const MfsLegacyScope *scopes,
                                              GHashTable *layers);
