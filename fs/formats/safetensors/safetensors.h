/*
 * A safetensors file is the length of a JSON header (8 bytes, little-endian), the header, and the
 * tensors' bytes with no gaps. The header maps each key to its dtype, shape and data_offsets, which
 * count from the header's end, and may map "__metadata__" to an object of strings.
 *
 * A sharded model is several such files, and a JSON index whose "weight_map" gives each key's file.
 */
#pragma once

#include "modelfs/base/json.h"
#include "modelfs/formats/format.h"

#define METADATA_KEY "__metadata__"

enum { LENGTH_BYTES = 8 };

/* One file. A model without an index is a single shard. */
typedef struct {
    char *name;
    MfsFile *file;               /* NULL if it is missing */
    GPtrArray *entries;          /* in the order of the header */
    GBytes *metadata;            /* NULL if it has none */
    const MfsDocument *document; /* shows the metadata; shards that agree share one */
} MfsShard;

/* An entry's origin. */
typedef struct {
    MfsShard *shard;
    const char *extra_fields; /* members that the format does not define, each after a comma */
} MfsShardRecord;

typedef struct {
    GPtrArray *shards; /* sorted by name */
    MfsJson *index;    /* NULL for a single file */
    GPtrArray *listed; /* for each key of the weight map, its entry, or NULL if no shard has it */
} MfsSafetensors;

/* A tensor as a commit is to leave it. */
typedef struct {
    const MfsEntry *entry;
    const char *name;
    const MfsData *values;
    uint64_t begin; /* within the data */
} MfsTensorSlot;

/* A shard as a commit is to leave it. */
typedef struct {
    const MfsShard *shard;
    GArray *tensors; /* MfsTensorSlot, in the order of the header */
    GBytes *metadata;
    bool changes;
    bool gains_or_loses;
} MfsShardPlan;

/* keys.c: the header's vocabulary. */

/* Sets `name` to that of the JSON string `key`. False if the key is not Unicode. */
bool mfs_safetensors_name(const MfsModel *model, const MfsJsonValue *key, GString *name);
/* Appends the key for `name`, as a JSON string. */
void mfs_safetensors_append_key(GString *out, const MfsModel *model, const char *name);
/* NULL if the format has no such type. */
const char *mfs_safetensors_dtype_code(MfsDtype dtype);
/* Gives the bits an element, or 0 for an unknown code. */
unsigned mfs_safetensors_parse_dtype(const MfsJsonValue *code, MfsDtype *dtype);

/* header.c */

/* Whether it starts like a safetensors file. */
bool mfs_safetensors_is_file(MfsFile *file);
/* Validates the shard's header, and adds its tensors to the catalogue. */
bool mfs_safetensors_read_header(MfsModel *model, MfsShard *shard, GError **error);
bool mfs_safetensors_check_metadata(const MfsJsonValue *metadata, MfsErrorCode code,
                                    GError **error);

/* index.c */

/* The parsed index. Fails unless it has a weight map. */
MfsJson *mfs_safetensors_load_index(MfsFile *file, GError **error);
/* The base name of the file that a key of the weight map leads to. The caller frees it. */
char *mfs_safetensors_shard_of(const MfsJsonValue *key);
/* The names of the shards, sorted. */
GPtrArray *mfs_safetensors_shard_names(const MfsJson *index);
/* Fills `listed`, and adds a finding for each way in which index and shards disagree. */
void mfs_safetensors_match_index(MfsModel *model);

/* index_write.c */

/* The index for `plans`, an array of MfsShardPlan. */
GBytes *mfs_safetensors_render_index(const MfsModel *model, const GArray *plans);

/* claim.c */

bool mfs_safetensors_claim(MfsFolder *folder, MfsFile *file, GBytes *head, MfsClaim *claim,
                           GError **error);
/* The index in `folder` that lists `shard`, or NULL. The caller frees it. */
char *mfs_safetensors_find_index(MfsFolder *folder, const char *shard);

/* shard_write.c */

bool mfs_safetensors_write_shard(const MfsModel *model, MfsShardPlan *plan, MfsFile *out,
                                 GError **error);

/* edit.c: the backend's functions. */

bool mfs_safetensors_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                                GError **error);
GBytes *mfs_safetensors_accept_document(const MfsModel *model, const MfsEdits *edits,
                                        const MfsDocument *document, GBytes *text, GError **error);
bool mfs_safetensors_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                           GError **error);
