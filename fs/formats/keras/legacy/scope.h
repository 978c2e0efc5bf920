/*
 * Tells the scope of a listed weight from its own name. The scope mostly repeats the layer, as in
 * "dense/kernel:0", "dense_3/kernel:0", "sequential/dense/kernel" and Keras 1's "dense_W". Within
 * a nested model it is the only sign of which inner layer a weight belongs to.
 */
#pragma once

#include "../config.h"

/* The parts of a listed name, as offsets into it. */
typedef struct {
    size_t scope;         /* where the first layer is named; what precedes that is ignored */
    size_t own;           /* where the weight's own name begins; `scope` if no layer is named */
    size_t suffix;        /* where ":0" begins, or the end */
    MfsKerasLayer *first; /* the inner layer named at `scope`; NULL for the listing layer */
    MfsKerasLayer *owner; /* the inner layer that has the weight; NULL likewise */
} MfsLegacyScope;

/*
 * Gives the scope of each name that one layer lists. `layer_name` and `layer` may be NULL.
 * `by_layers` is for layout=layers, in which a weight that has no scope may get an owner too.
 * The caller frees the array.
 */
MfsLegacyScope *mfs_legacy_read_scopes(const GPtrArray *listed, const char *layer_name,
                                       MfsKerasLayer *layer, bool by_layers);

/* Adds to `name` (see name.h) the weight's place within the folder of `layer`, which lists it. */
void mfs_legacy_scope_append_name(GString *name, const MfsKerasLayer *layer, const char *listed,
                                  const MfsLegacyScope *scope);
