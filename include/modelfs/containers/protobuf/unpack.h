/*
 * Unpacks untrusted messages within the limits, and packs them again with their unknown fields.
 *
 * Messages live in a pool and are freed with it, never one by one. So an edit may point a field
 * at anything that outlives the packing, and drop members of an array by moving the rest down.
 * A pool is for one thread at a time.
 */
#pragma once

#include "modelfs/base/arena.h"
#include "modelfs/base/file.h"

#include <protobuf-c/protobuf-c.h>

typedef enum {
    MFS_POOL_FOR_READING,
    MFS_POOL_FOR_EDITING, /* refuses a message that would not be packed with the same meaning */
} MfsPoolUse;

/* An arena with a budget for the messages that are unpacked into it. */
typedef struct {
    MfsArena *arena;
    MfsPoolUse use;
    uint64_t input;    /* the bytes that have been unpacked */
    uint64_t overhead; /* the memory that their structures take */
} MfsPool;

MfsPool *mfs_pool_new(MfsPoolUse use);
/* Frees all that is in the pool. Cheap enough to call for each of a million small messages. */
void mfs_pool_reset(MfsPool *pool);
void mfs_pool_free(MfsPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsPool, mfs_pool_free)

/* A copy, followed by a NUL. Remember to set the `has_` flag of the field that takes it. */
ProtobufCBinaryData mfs_pool_bytes(MfsPool *pool, const void *bytes, size_t size);
/* A copy of an array of `count` pointers, with `item` added. */
void *mfs_pool_append(MfsPool *pool, const void *array, size_t count, void *item);

/* An empty message. A `type` is a descriptor that protoc-c generated. */
void *mfs_proto_new(MfsPool *pool, const ProtobufCMessageDescriptor *type);
/* The result does not point into `bytes`. The caller adds the file's name to an error. */
void *mfs_proto_unpack(MfsPool *pool, const ProtobufCMessageDescriptor *type, const void *bytes,
                       size_t size, GError **error);
/* The same for a whole file, which an error names. */
void *mfs_proto_load(MfsPool *pool, const ProtobufCMessageDescriptor *type, MfsFile *file,
                     GError **error);
/* The bytes of any message, in the pool. Fails past the limit on size. */
bool mfs_proto_pack(MfsPool *pool, const void *message, ProtobufCBinaryData *packed,
                    GError **error);

/* An unpacked `bytes` field as a C string, which is never NULL, but ends at any NUL within. */
const char *mfs_proto_text(ProtobufCBinaryData bytes);
bool mfs_proto_equals(ProtobufCBinaryData bytes, const char *text);
/* A `bytes` field that points into `bytes`. */
ProtobufCBinaryData mfs_proto_borrow(GBytes *bytes);
