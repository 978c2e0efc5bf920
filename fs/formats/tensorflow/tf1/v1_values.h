/*
 * The values of a V1 checkpoint. Each slice is one protobuf message that lists its numbers, so in
 * general a tensor can only be decoded whole.
 */
#pragma once

#include "../bundle/slice.h"
#include "../bundle/table.h"

typedef struct MfsTfV1Piece MfsTfV1Piece;
struct MfsTfV1Piece {
    const MfsTfTable *table;
    const Tf__Slice *slice;
    MfsTfV1Piece *next;
};

typedef struct {
    ProtobufCBinaryData key;
    MfsDtype dtype;
    MfsShape shape;
    uint64_t elements;
    MfsTfV1Piece *pieces;
} MfsTfV1Tensor;

/* Whether the format can store this type. */
bool mfs_tf_v1_has_dtype(MfsDtype dtype);
/* The bytes of a tensor of such a type, as it reads. */
GBytes *mfs_tf_v1_decode(const MfsTfV1Tensor *tensor, GError **error);
/* Sets `range` if the tensor is large and needs no decoding, as floats in one slice do not. */
bool mfs_tf_v1_find_range(const MfsTfV1Tensor *tensor, MfsData *range, GError **error);
