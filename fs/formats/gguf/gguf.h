/*
 * A GGUF file is "GGUF", a version, two counts, the key-value pairs, a record for each tensor,
 * padding, and the tensors' data. A split model is several such files, called its parts.
 */
#pragma once

#include "pairs.h"

#include "modelfs/formats/format.h"

#define MFS_GGUF_MAGIC "GGUF"
#define MFS_GGUF_MAX_HEADER_BYTES 100000000
#define MFS_GGUF_MAX_NAME_BYTES 63 /* ggml's limit; the specification says 64 */
#define MFS_GGUF_MAX_RANK 4

/* One of ggml's tensor types. */
typedef struct {
    uint32_t code;
    MfsDtype dtype;
    /* The numbers in each block that have a byte order: where they start, their count and width. */
    struct {
        size_t offset, count, width; /* `width` is 0 if ggml leaves their order unsettled */
    } numbers;
} MfsGgufTensorType;

typedef struct {
    MfsGgufSpan name;
    MfsGgufSpan description; /* the rank, the dimensions (in reverse) and the type, as stored */
    uint32_t type_code;
    uint64_t offset; /* from the start of the data */
    /* Set when the tensor enters the catalogue. */
    const MfsEntry *entry;
    MfsData stored;
} MfsGgufRecord;

typedef struct {
    MfsFile *file;
    char *header; /* the start of the file, which the pairs and records point into */
    uint32_t version;
    MfsGgufEncoding encoding;
    GArray *pairs;   /* MfsGgufPair, but for the filler */
    GArray *records; /* MfsGgufRecord */
    uint64_t alignment;
    uint64_t data_offset;
    /* Set with the records' entries. */
    uint64_t data_end;      /* after the last tensor's padding, which a faulty file may lack */
    bool has_loose_offsets; /* the tensors do not lie end to end, in the order of their records */
} MfsGgufPart;

typedef struct {
    GPtrArray *parts; /* MfsGgufPart; the first has the model's metadata */
    const MfsDocument *metadata;
    const MfsDocument *chat_template;
} MfsGguf;

static inline uint64_t mfs_gguf_pad(const MfsGgufPart *part, uint64_t size)
{
    return (size + part->alignment - 1) / part->alignment * part->alignment;
}

/* tensor_types.c */

/* Each gives NULL if there is no such type. */
const MfsGgufTensorType *mfs_gguf_type_of_code(uint32_t code);
const MfsGgufTensorType *mfs_gguf_type_of_dtype(MfsDtype dtype);
/* Whether each row is a whole number of the type's blocks, as ggml requires. */
bool mfs_gguf_rows_fit(const MfsGgufTensorType *type, MfsShape shape);

typedef struct {
    MfsData data;
    const MfsGgufTensorType *type;
} MfsGgufSwap;

/* The tensor's bytes in the other byte order. Borrows `swap`. */
MfsData mfs_gguf_swapped(MfsGgufSwap *swap);

/* header.c */

MfsGgufPart *mfs_gguf_part_read(MfsFile *file, GError **error);
void mfs_gguf_part_free(MfsGgufPart *part);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsGgufPart, mfs_gguf_part_free)

/* entries.c */

bool mfs_gguf_add_entries(MfsModel *model, MfsGgufPart *part, GError **error);

/* split.c */

bool mfs_gguf_claim(MfsFolder *folder, MfsFile *file, GBytes *head, MfsClaim *claim,
                    GError **error);
/* Reads the header of the anchor, and of the parts that follow it. */
bool mfs_gguf_read_parts(MfsModel *model, GError **error);
/* Whether the keys that tie the parts together have the types and the total that llama.cpp needs.
 */
bool mfs_gguf_split_keys_are_right(const MfsGgufPart *part, uint64_t tensor_total);
/* If `pair` is one of those keys, writes it as it should be and returns true. */
bool mfs_gguf_write_split_key(MfsGgufWriter writer, const MfsGgufPart *part,
                              const MfsGgufPair *pair, uint64_t tensor_total);

/* defects.c */

/* Refuses a tensor's name, or its shape, that ggml would not load. */
bool mfs_gguf_check_name(MfsGgufSpan name, GError **error);
bool mfs_gguf_check_shape(const MfsGgufTensorType *type, MfsShape shape, GError **error);
/* Refuses to edit a model that `check --fix` must lay out anew first. */
bool mfs_gguf_check_offsets(const MfsGguf *gguf, GError **error);
/* Adds a finding for each thing that ggml would refuse. */
void mfs_gguf_find_defects(MfsModel *model);

/* documents.c */

void mfs_gguf_add_documents(MfsModel *model);
/* The model's MfsGgufPairs with `edits` applied. They point into `edits`. Unref the array. */
GArray *mfs_gguf_edited_pairs(const MfsGguf *gguf, const MfsEdits *edits);
GBytes *mfs_gguf_accept_document(const MfsModel *model, const MfsEdits *edits,
                                 const MfsDocument *document, GBytes *text, GError **error);
GBytes *mfs_gguf_render_document(const MfsModel *model, const MfsEdits *edits,
                                 const MfsDocument *document, GError **error);

/* edit.c */

bool mfs_gguf_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                         GError **error);
void mfs_gguf_warn_of_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                           GPtrArray *warnings);
bool mfs_gguf_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                    GError **error);

/* part_write.c */

/* What one part is to become. */
typedef struct {
    const MfsModel *model;
    const MfsEdits *edits;
    const MfsGgufPart *part;
    const GArray *pairs;
    const GPtrArray *entries; /* its tensors, in order */
    uint64_t tensor_total;    /* of all the parts */
} MfsGgufPlan;

#define MFS_GGUF_NO_FILLER UINT64_MAX

/*
 * The new header, less its padding. With a filler key it puts the data at `data_offset`, which must
 * be aligned, or as few whole disk blocks later as the header needs. So the part's own
 * `data_offset` gives a header that can be written over the old one.
 */
GString *mfs_gguf_render_header(const MfsGgufPlan *plan, uint64_t data_offset);
bool mfs_gguf_write_part(const MfsGgufPlan *plan, MfsFile *out, GError **error);
