/*
 * A TensorFlow Lite model is one flatbuffer. Operators and signatures refer to tensors by number,
 * so a tensor's name is only a label. Large values, and a zip of labels, may follow the flatbuffer.
 */
#pragma once

#include "flatbuffer.h"
#include "modelfs/formats/format.h"

/* The slots of the schema's tables. */
enum { MODEL_OPERATOR_CODES = 1, MODEL_SUBGRAPHS, MODEL_DESCRIPTION, MODEL_BUFFERS };
enum { MODEL_SIGNATURES = 7 };
enum { OPERATOR_CODE_CUSTOM_NAME = 1 };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS, SUBGRAPH_NAME };
enum { OPERATOR_OPTIONS_OFFSET = 9, OPERATOR_OPTIONS_SIZE };
enum { TENSOR_SHAPE, TENSOR_TYPE, TENSOR_BUFFER, TENSOR_NAME, TENSOR_QUANTIZATION };
enum { TENSOR_SPARSITY = 6, TENSOR_SHAPE_SIGNATURE, TENSOR_EXTERNAL_BUFFER = 10 };
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum { QUANTIZATION_SCALE = 2, QUANTIZATION_ZERO_POINT, QUANTIZATION_DIMENSION = 6 };
enum { SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_KEY, SIGNATURE_SUBGRAPH = 4 };
enum { TENSOR_MAP_NAME, TENSOR_MAP_INDEX };

/* A file offset that the flatbuffer holds, of bytes that lie after it. */
typedef struct {
    uint64_t field;
    uint64_t offset;
} MfsTfliteOutside;

typedef struct {
    MfsFile *file;
    uint64_t known_end;   /* of the parts of the flatbuffer that modelfs reads */
    uint64_t buffers_end; /* of the values within it */
    GArray *outside;      /* MfsTfliteOutside */
    uint64_t outside_start;
    uint64_t outside_end;
    bool has_scales;
} MfsTflite;

/* The `origin` of an entry. */
typedef struct {
    uint64_t table;
    uint64_t name_field; /* 0 if it has no name */
    /* Another tensor on the same bytes, and whether any such gives them another meaning. */
    const MfsEntry *sharer;
    bool is_read_otherwise;
} MfsTfliteTensor;

MfsDtype mfs_tflite_dtype(MfsFlatReader *reader, uint64_t tensor);
/* Adds an entry for each tensor of `subgraph` that has stored values. */
void mfs_tflite_add_tensors(MfsModel *model, MfsFlatReader *reader, uint64_t subgraph,
                            GHashTable *by_offset);
/* Where the part of a stored name ends that the entry's name shows. */
size_t mfs_tflite_shown_size(const MfsModel *model, const GString *stored);

MfsFlatVector mfs_tflite_scales(MfsFlatReader *reader, uint64_t tensor);
MfsFlatVector mfs_tflite_zero_points(MfsFlatReader *reader, uint64_t tensor);
/* meta/scales, so that `diff` sees them. Its rows go by number, which a rename leaves alone. */
void mfs_tflite_add_scales_document(MfsModel *model);

/* These are members of MfsBackend. */
bool mfs_tflite_attributes(const MfsModel *model, const MfsEntry *entry, MfsAttributeVisitor visit,
                           void *context, GError **error);
bool mfs_tflite_signatures(const MfsModel *model, GString *out, GError **error);
bool mfs_tflite_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                           GError **error);
void mfs_tflite_warn_of_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                             GPtrArray *warnings);
bool mfs_tflite_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                      GError **error);
