/*
 * A safetensors file is the length of a JSON header (8 bytes, little-endian), the header, and the
 * tensors' bytes with no gaps. The header maps each key to its dtype, shape and data_offsets, which
 * count from the header's end, and may map "__metadata__" to an object of strings.
 *
 * A model's state is its MfsShards. A shard's state is its metadata as GBytes, or NULL if it has
 * none. An entry's origin is the text of the members that the format does not define, each after a
 * comma.
 */
#pragma once

#include "modelfs/base/json.h"
#include "modelfs/containers/shard_index/shards.h"
#include "modelfs/formats/create.h"
#include "modelfs/formats/dotted_keys.h"

#define METADATA_KEY "__metadata__"

enum { LENGTH_BYTES = 8 };

/* keys.c: the header's vocabulary. */

/* Sets `name` to that of the JSON string `key`. False if the key is not Unicode. */
bool mfs_safetensors_name(const MfsModel *model, const MfsJsonValue *key, GString *name);
/* NULL if the format has no such type. */
const char *mfs_safetensors_dtype_code(MfsDtype dtype);
/* Gives the bits an element, or 0 for an unknown code. */
unsigned mfs_safetensors_parse_dtype(const MfsJsonValue *code, MfsDtype *dtype);

/* header.c */

/* Whether the file starts like a safetensors file. */
bool mfs_safetensors_is_file(MfsFile *file);
/* Validates the shard's header, and adds its tensors to the catalogue of the MfsModel `model`. */
bool mfs_safetensors_read_header(void *model, MfsShard *shard, GError **error);
bool mfs_safetensors_check_metadata(const MfsJsonValue *metadata, MfsErrorCode code,
                                    GError **error);

/* write.c */

/* A tensor of the file that is being written. */
typedef struct {
    const char *name; /* split at the separator */
    MfsTensor tensor;
    const char *extra_fields; /* may be NULL */
    uint64_t old_offset;      /* decides the order of the data; UINT64_MAX for a new tensor */
    uint64_t begin;           /* within the data; set by the writer */
} MfsSafetensorsSlot;

typedef struct {
    MfsSafetensorsSlot *slots; /* in the order of the header */
    size_t count;
    char separator;
    GBytes *metadata; /* may be NULL */
    bool may_reorder; /* the data, if that is needed to align it */
} MfsSafetensorsContents;

/* Refuses what no safetensors file can hold. */
bool mfs_safetensors_check_tensor(const char *name, const MfsTensor *tensor, GError **error);
bool mfs_safetensors_write(const MfsSafetensorsContents *contents, MfsFile *out, GError **error);

/* tied_notes.c */

/* `metadata`, with the renames of `edits` applied to its notes of tied weights, or taken back. */
GBytes *mfs_safetensors_rename_in_notes(const MfsModel *model, const MfsEdits *edits,
                                        GBytes *metadata, bool take_back);

/* edit.c: the functions of MfsBackend and MfsShardFormat. */

bool mfs_safetensors_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                                GError **error);
GBytes *mfs_safetensors_accept_document(const MfsModel *model, const MfsEdits *edits,
                                        const MfsDocument *document, GBytes *text, GError **error);
GBytes *mfs_safetensors_render_document(const MfsModel *model, const MfsEdits *edits,
                                        const MfsDocument *document, GError **error);
bool mfs_safetensors_stage_shard(const void *model, const MfsEdits *edits, const MfsShardPlan *plan,
                                 MfsCommit *commit, GError **error);

/* create.c */

extern const MfsCreator mfs_safetensors_creator;
