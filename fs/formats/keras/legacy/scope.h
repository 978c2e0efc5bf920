/*
 * Tells the scope of a listed weight from its own name. The scope mostly repeats the layer, as in
 * "dense/kernel:0", "dense_3/kernel:0", "sequential/dense/kernel" and Keras 1's "dense_W". Within
 * a nested model it is the only sign of which inner layer a weight belongs to.
 */
#pragma once

#include "../config.h"

/* The parts of a listed name. */
typedef struct {
    size_t scope;         /* where the first layer is named; what precedes it is of no account */
    size_t own;           /* where the weight's own name begins; `scope` if no layer is named */
    size_t suffix;        /* where ":0" begins, or the end */
    MfsKerasLayer *first; /* the inner layer named at `scope`; NULL for the listing layer */
    MfsKerasLayer *owner; /* the inner layer that has the weight; NULL likewise */
} MfsLegacyScope;

typedef struct MfsLegacyScopeReader MfsLegacyScopeReader;

/* For the weights of one layer, which are to be read in order. Both arguments may be NULL. */
MfsLegacyScopeReader *mfs_legacy_scope_reader_new(const char *layer_name, MfsKerasLayer *layer);
MfsLegacyScope mfs_legacy_scope_read(MfsLegacyScopeReader *reader, const char *listed);
void mfs_legacy_scope_reader_free(MfsLegacyScopeReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsLegacyScopeReader, mfs_legacy_scope_reader_free)

/* Adds to `name` (see name.h) the weight's place within the folder of `layer`, which lists it. */
void mfs_legacy_scope_append_name(GString *name, const MfsKerasLayer *layer, const char *listed,
                                  const MfsLegacyScope *scope);
