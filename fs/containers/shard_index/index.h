/* The index file, as the parts of this container share it. */
#pragma once

#include "modelfs/base/json.h"
#include "modelfs/containers/shard_index/shards.h"

typedef struct MfsShardIndex {
    char *name;
    MfsJson *json;
    const MfsJsonValue *weight_map;
    GHashTable *files;     /* each path that the weight map gives -> the name of the file meant */
    GPtrArray *file_names; /* those names, sorted, each once */
    /* Only once the shards are read. */
    char separator;
    GPtrArray *listed; /* for each key of the weight map, its entry, or NULL if no shard has it */
} MfsShardIndex;

/* index.c */

/* Fails unless the file has a weight map. */
MfsShardIndex *mfs_shard_index_load(MfsFolder *folder, MfsFile *file, GError **error);
void mfs_shard_index_free(MfsShardIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsShardIndex, mfs_shard_index_free)
/* The name of the file that a key of the weight map leads to. */
const char *mfs_shard_index_file_of(const MfsShardIndex *index, const MfsJsonValue *key);
/* Sets `name` to that of the tensor that a key of the weight map stands for. */
void mfs_shard_index_name_of(const MfsShardIndex *index, const MfsJsonValue *key, GString *name);

/* recognise.c */

/* The path of an index that lists `shard`, in its folder or the one above; or NULL. Free it. */
char *mfs_shard_index_find(const MfsShardFormat *format, MfsFolder *folder, const char *shard);

/* match.c */

/* Fills `listed`, and adds a finding for each way in which index and shards disagree. */
void mfs_shard_index_match(const MfsShards *shards, MfsCatalogue *catalogue);

/* index_write.c */

/* The text of the index for `plans`, an array of MfsShardPlan. */
GBytes *mfs_shard_index_render(const MfsShardIndex *index, const MfsEdits *edits,
                               const GArray *plans);
