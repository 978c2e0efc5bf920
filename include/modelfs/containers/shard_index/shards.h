/*
 * A model that is either one file, or a Hugging Face shard index and the files that it lists. The
 * index is JSON whose "weight_map" gives each key's file, and each shard is a whole file of its
 * format. The format reads and writes single files; this container does everything else.
 */
#pragma once

#include "modelfs/base/commit.h"
#include "modelfs/model/edits.h"

/* One file. A model without an index has a single shard. */
typedef struct {
    char *name;
    MfsFile *file; /* NULL if it is missing */
    /* Set by the format. */
    GPtrArray *entries;          /* its tensors, in stored order; the array is there already */
    const MfsDocument *document; /* optional: writing this document changes the shard */
    void *state;
} MfsShard;

/* A shard as a commit is to leave it. */
typedef struct {
    const MfsShard *shard;
    GPtrArray *entries;  /* the tensors that stay, in stored order, and then the `added` ones */
    bool changes;        /* an edit touches one of its tensors, or its document */
    bool gains_or_loses; /* a tensor is added or removed */
} MfsShardPlan;

typedef struct {
    const char *suffix;     /* of a shard's usual name: ".safetensors" */
    const char *index_name; /* the usual one: "model.safetensors.index.json" */
    bool (*is_shard)(MfsFile *file);
    /* Adds the file's tensors to the catalogue and to `shard->entries`. */
    bool (*read)(void *context, MfsShard *shard, GError **error);
    void (*free_state)(void *state); /* optional; not called with NULL */
    /* Asked for each shard that stays. Replaces the file in `commit`, unless nothing changes. */
    bool (*stage)(const void *context, const MfsEdits *edits, const MfsShardPlan *plan,
                  MfsCommit *commit, GError **error);
} MfsShardFormat;

/* For MfsFormat.not_in_name. */
#define MFS_SHARDS_NOT_IN_NAME "\\.index\\.json$"

/* For claim(). `head` is the start of `file`. */

bool mfs_shards_is_index(const MfsShardFormat *format, MfsFolder *folder, MfsFile *file,
                         GBytes *head);
/* Whether an index beside the file `name` lists that file. */
bool mfs_shards_is_part(MfsFolder *folder, const char *name);

typedef struct {
    GPtrArray *shards;           /* MfsShard, sorted by name */
    struct MfsShardIndex *index; /* NULL for a single file */
    const char *why_read_only;   /* a shard is missing, or the single file is only a shard */
} MfsShards;

/*
 * Opens `anchor`, which is a shard or an index, and reads each file that is there. Adds a finding
 * for each way in which an index and its shards disagree. A tensor's name must be its key split at
 * `separator`.
 */
MfsShards *mfs_shards_open(const MfsShardFormat *format, void *context, MfsFolder *folder,
                           const char *anchor, MfsCatalogue *catalogue, char separator,
                           GError **error);
void mfs_shards_free(MfsShards *shards, const MfsShardFormat *format);

/* Gives each new tensor a shard, stages the shards, drops emptied ones, and updates the index. */
bool mfs_shards_stage(const MfsShards *shards, const MfsShardFormat *format, const void *context,
                      const MfsEdits *edits, MfsCommit *commit, GError **error);

/* For a new model. */

/* "model.safetensors" gives "model-00001-of-00003.safetensors". The caller frees it. */
char *mfs_shards_new_name(const char *whole_name, size_t number, size_t count);
/* The text of an index in which each of the `count` keys lies in the same item of `files`. */
GBytes *mfs_shards_new_index(const char *const *keys, const char *const *files, size_t count,
                             uint64_t total_size);
