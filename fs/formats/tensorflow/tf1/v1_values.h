/*
 * The values of a V1 checkpoint. Each slice is one protobuf message that lists its numbers, so in
 * general a tensor can only be decoded whole.
 */
#pragma once

#include "../bundle/slice.h"
#include "../bundle/table.h"

typedef struct MfsV1Piece MfsV1Piece;
struct MfsV1Piece {
    const MfsTable *table;
    const Tf__Slice *slice;
    MfsV1Piece *next;
};

typedef struct {
    ProtobufCBinaryData key;
    MfsDtype dtype;
    MfsShape shape;
    uint64_t elements;
    MfsV1Piece *pieces;
} MfsV1Tensor;

/* Whether the format can store this type. */
bool mfs_v1_has_dtype(MfsDtype dtype);
/* The bytes of a tensor of such a type, as it reads. */
GBytes *mfs_v1_decode(const MfsV1Tensor *tensor, GError **error);
/* Sets `range` if the tensor is large and needs no decoding, as floats in one slice do not. */
bool mfs_v1_find_range(const MfsV1Tensor *tensor, MfsData *range, GError **error);
