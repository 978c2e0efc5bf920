/*
 * The index X.weights.json of the shards X_00000.weights.h5 and so on. Its "weight_map" gives the
 * file or files that hold each group "vars"; which variable is in which, it does not say.
 */
#pragma once

#include "native.h"

MfsKerasShards *mfs_keras_shards_open(MfsFolder *folder, const char *index, GError **error);
void mfs_keras_shards_free(MfsKerasShards *shards);

/* The names of the shards that are there, sorted. */
const GPtrArray *mfs_keras_shards_present(const MfsKerasShards *shards);
/* Marks the objects that have variables in a shard which is not there. */
bool mfs_keras_shards_mark_missing(const MfsKerasShards *shards, MfsKerasObjects *objects,
                                   GError **error);
/* Adds a finding for each of them, once they have their entries. Says whether there are any. */
bool mfs_keras_shards_report_missing(const MfsKerasShards *shards, MfsKerasObjects *objects);

/* Reports where the index and the shards disagree. */
void mfs_keras_shards_verify(const MfsKerasNative *native, MfsDamageVisitor visit, void *context);
/*
 * Stages the index with `removed_bytes` fewer. `groups` maps the path of each group that changes
 * to its new path, or to NULL.
 */
bool mfs_keras_shards_stage(const MfsKerasShards *shards, GHashTable *groups,
                            uint64_t removed_bytes, MfsCommit *commit, GError **error);
