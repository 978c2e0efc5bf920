/* What the files that implement bundle.h share. */
#pragma once

#include "bundle.h"
#include "modelfs/containers/protobuf/unpack.h"
#include "table.h"

#include <tensorflow.pb-c.h>

typedef struct {
    char *name;
    MfsFile *file;       /* NULL if it is missing */
    const char *problem; /* set if the file is missing or cut off */
    uint64_t end;        /* of the bytes in use. TensorFlow may leave out a shard that has none. */
} MfsBundleShard;

/* A row of the index. The row of a sliced tensor itself has no bytes. */
typedef struct {
    MfsTfTableRow row;
    uint64_t offset;
    uint64_t size;
    uint32_t shard;
    uint32_t crc;    /* masked */
    bool is_claimed; /* by a sliced tensor */
} MfsBundleRow;

/* A box within a tensor, and the row that stores it. An unsliced tensor is one piece. */
typedef struct {
    size_t row;
    const uint64_t *start; /* NULL for the whole tensor */
    const uint64_t *length;
} MfsBundlePiece;

typedef struct MfsBundleStrings MfsBundleStrings;

/* An entry, with the pieces that store it. */
typedef struct {
    MfsBundleEntry entry;
    const MfsBundle *bundle;
    size_t row;
    MfsBundlePiece *pieces;
    size_t piece_count;
    MfsBundleStrings *strings; /* NULL for any other type */
} MfsBundleRecord;

struct MfsBundle {
    char *index_name;
    bool big_endian;
    MfsBundleShard *shards;
    uint32_t shard_count;
    GArray *rows;    /* MfsBundleRow, the header first */
    GArray *records; /* MfsBundleRecord */
    MfsPool *pool;
};

static inline const MfsBundleRecord *mfs_bundle_record(const MfsBundleEntry *entry)
{
    return (const MfsBundleRecord *)entry;
}

static inline const MfsBundleRow *mfs_bundle_row(const MfsBundle *bundle, size_t row)
{
    return &g_array_index(bundle->rows, MfsBundleRow, row);
}

/* The stored bytes of a piece. */
MfsData mfs_bundle_piece_data(const MfsBundleRecord *record, const MfsBundlePiece *piece);
uint64_t mfs_bundle_piece_elements(const MfsBundleRecord *record, const MfsBundlePiece *piece);
/* 0 for a type that TensorFlow lacks. */
int mfs_dtype_to_tensorflow(MfsDtype dtype);

/* numbers.c: tensors of fixed width that are sliced or big-endian. */

extern const MfsDecoder mfs_bundle_number_decoder; /* its source is a record */

/* Where a piece's new bytes go, and their checksum so far. */
typedef struct {
    MfsFile *file;
    uint64_t offset;
    uint32_t crc;
} MfsBundlePieceTarget;

/* Stores `values` as `record` is stored, with one target for each piece. */
bool mfs_bundle_write_numbers(const MfsBundleRecord *record, const MfsData *values,
                              MfsBundlePieceTarget *targets, GError **error);

/* verify.c: checksums, which are unmasked unless said otherwise. */

/* The visitor gets each element in one or more parts; `is_end` marks the last part. */
typedef bool (*MfsBundleStringVisitor)(void *context, const char *bytes, size_t size, bool is_end,
                                       GError **error);
bool mfs_bundle_walk_strings(const MfsBundleRecord *record, const MfsBundlePiece *piece,
                             MfsBundleStringVisitor visit, void *context, GError **error);
/* Continues `crc` over the length of a string. */
uint32_t mfs_bundle_crc_of_length(const MfsBundle *bundle, uint32_t crc, uint64_t length);

/* strings.c */

extern const MfsDecoder mfs_bundle_string_decoder; /* its source is a record */

/* Where the decoder remembers the size and the text of one tensor. */
MfsBundleStrings *mfs_bundle_strings_new(MfsArena *arena);
/* The stored form of a scalar string, and its checksum. */
GBytes *mfs_bundle_encode_string(const MfsBundle *bundle, GBytes *string, uint32_t *crc);

/* space.c: where new bytes go in a shard. */

/* Bytes that the new index refers to. */
typedef struct {
    uint64_t offset; /* in the old shard, unless `is_new`; staging sets the new offset */
    uint64_t size;
    bool is_new;
} MfsBundleExtent;

typedef enum {
    MFS_BUNDLE_SHARD_RENAMED,     /* at most its object graph is replaced */
    MFS_BUNDLE_SHARD_OVERWRITTEN, /* values are replaced or added */
    MFS_BUNDLE_SHARD_SHRUNK,      /* tensors are removed */
} MfsBundleShardChange;

/*
 * Stages a shard that has all the old `extents`, and room for the new ones. Sets their offsets.
 * `superseded` has the MfsBundleExtents that only the old index refers to.
 */
MfsFile *mfs_bundle_stage_shard(const MfsBundleShard *shard, MfsBundleShardChange change,
                                GPtrArray *extents, GArray *superseded, MfsCommit *commit,
                                GError **error);
