/*
 * Unpacks the members of a repeated field one at a time, to read them or to edit them. So a graph
 * of a million nodes is never unpacked whole, and a member that does not change keeps its bytes.
 */
#pragma once

#include "modelfs/containers/protobuf/splice.h"
#include "modelfs/containers/protobuf/unpack.h"

typedef struct {
    uint32_t number;
    const ProtobufCMessageDescriptor *type; /* of its members */
} MfsRepeated;

size_t mfs_repeated_count(GBytes *message, uint32_t number);

/* `member` lasts only for the visit. */
typedef bool (*MfsMemberVisitor)(void *context, size_t position, const void *member,
                                 GError **error);
bool mfs_repeated_read(GBytes *message, MfsRepeated field, MfsMemberVisitor visit, void *context,
                       GError **error);

/* Changes `member` with memory from `pool`, and says whether it has. */
typedef bool (*MfsMemberEdit)(const void *context, size_t position, void *member, MfsPool *pool);

typedef struct {
    MfsMemberEdit edit;
    /* Optional. A member for which it is false is not even unpacked. */
    bool (*may_change)(const void *context, size_t position);
    const void *context;
} MfsMemberEditor;

/* Puts into `splice` the members that `editor` changes among those that `walk` has yet to pass. */
bool mfs_repeated_edit(MfsProtoWalk walk, MfsRepeated field, MfsMemberEditor editor,
                       MfsProtoSplice *splice);
/* The same for a whole message in memory. Gives the new message. */
GBytes *mfs_repeated_rewrite(GBytes *message, MfsRepeated field, MfsMemberEditor editor,
                             GError **error);
