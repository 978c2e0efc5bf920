/*
 * Changes some fields of a protobuf message, at any depth, and keeps every other byte. The lengths
 * of the enclosing fields follow. The result is a list of new bytes and of ranges of the source,
 * so a large message is rewritten without being loaded.
 *
 * The fields are those that a reader of the same source gave, and may come in any order. Each
 * one's parents need to last only for the call. A later change to a field replaces an earlier one,
 * and a change to a field hides those within it.
 */
#pragma once

#include "modelfs/containers/protobuf/reader.h"

typedef struct MfsProtoSplice MfsProtoSplice;

MfsProtoSplice *mfs_proto_splice_new(MfsData source);
void mfs_proto_splice_free(MfsProtoSplice *splice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsProtoSplice, mfs_proto_splice_free)

/*
 * Puts in the place of `field` one with `field->number`, which the caller may have changed, and
 * with `content`, which is borrowed and has a known size.
 */
void mfs_proto_splice_replace(MfsProtoSplice *splice, const MfsProtoField *field, MfsData content);
/* The same with a copy of `bytes`. */
void mfs_proto_splice_set(MfsProtoSplice *splice, const MfsProtoField *field, const void *bytes,
                          size_t size);
void mfs_proto_splice_remove(MfsProtoSplice *splice, const MfsProtoField *field);
/* Puts a copy of `bytes`, which are whole fields, in front of `field`, whatever becomes of that. */
void mfs_proto_splice_insert(MfsProtoSplice *splice, const MfsProtoField *field, const void *bytes,
                             size_t size);

/* A range of `data`, which is the source or something new. */
typedef struct {
    MfsData data;
    uint64_t offset;
    uint64_t size;
} MfsProtoPiece;

/*
 * The MfsProtoPieces of the new message in order, which last as long as `splice`. Free the array.
 * Fails if the message would pass the limit on size.
 */
GArray *mfs_proto_splice_pieces(MfsProtoSplice *splice, GError **error);
/* The new message, in memory or in an empty file. Ranges of files are copied inside the kernel. */
GBytes *mfs_proto_splice_load(MfsProtoSplice *splice, GError **error);
bool mfs_proto_splice_write(MfsProtoSplice *splice, MfsFile *file, GError **error);
