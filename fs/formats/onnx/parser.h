/* What reading the graphs and reading the tensors share: the file, and a bound on memory. */
#pragma once

#include "onnx.h"

typedef struct {
    MfsModel *model;
    MfsOnnx *onnx;
    MfsProtoReader *reader;
    uint64_t spent; /* bytes of memory */
    GError **error;
} MfsOnnxParser;

/* parser.c */

/* Zeroed memory that lasts as long as the model. */
void *mfs_onnx_alloc(MfsOnnxParser *parser, size_t size);
/* A copy of `field` that lasts, so that it can be the parent of other fields that do. */
const MfsProtoField *mfs_onnx_keep(MfsOnnxParser *parser, const MfsProtoField *field);
MfsProtoWalk mfs_onnx_walk(MfsOnnxParser *parser, const MfsProtoField *message);
/* As mfs_proto_next(), but fails once too much memory is spent. */
bool mfs_onnx_next(MfsOnnxParser *parser, MfsProtoWalk *walk, MfsProtoField *field);
/* The field's content in the form of MfsEntry.key, or NULL on a failure. */
const char *mfs_onnx_text(MfsOnnxParser *parser, const MfsProtoField *field);
/* The same for the field `number` of `message`; "" if there is none. */
const char *mfs_onnx_text_in(MfsOnnxParser *parser, const MfsProtoField *message, uint32_t number);
/* The data of a tensor that is listed, but cannot be read for the reason given. */
MfsData mfs_onnx_unreadable(MfsOnnxParser *parser, uint64_t size, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* tensors.c */

MfsOnnxTensor *mfs_onnx_read_tensor(MfsOnnxParser *parser, const MfsProtoField *field);
/* A sparse tensor, which reads as the dense one that it stands for. */
MfsOnnxTensor *mfs_onnx_read_sparse(MfsOnnxParser *parser, const MfsProtoField *field);

/* external.c */

/* Opens the tensor's data file and sets its data. `size` is MFS_SIZE_UNKNOWN for an opaque type. */
bool mfs_onnx_locate_external(MfsOnnxParser *parser, MfsOnnxTensor *stored, uint64_t size);

/* typed.c */

/* Decodes the tensor's typed fields. `size` is MFS_SIZE_UNKNOWN for strings. */
MfsData mfs_onnx_typed_data(MfsOnnxParser *parser, const MfsOnnxTensor *stored, uint64_t size);

/* sparse.c */

/* The `size` bytes of a dense tensor of this shape. Borrows the rest. */
MfsData mfs_onnx_sparse_data(MfsOnnxParser *parser, MfsShape shape, uint64_t size,
                             const MfsTensor *values, const MfsTensor *indices);
