/*
 * Reads and rewrites the members of a repeated field one at a time, so that a graph of a million
 * nodes is never unpacked whole, and so that what does not change keeps its bytes.
 */
#pragma once

#include "modelfs/containers/protobuf/unpack.h"

#include "modelfs/base/cursor.h"

#include <tensorflow.pb-c.h>

/* Both borrow `bytes`. */
MfsCursor mfs_cursor_of_bytes(GBytes *bytes);
ProtobufCBinaryData mfs_binary_of_bytes(GBytes *bytes);

typedef struct {
    uint32_t number;
    const ProtobufCMessageDescriptor *type;
} MfsRepeated;

size_t mfs_nodes_count(MfsCursor message, uint32_t number);

/* `node` lasts only for the visit. */
typedef bool (*MfsNodeReader)(void *context, size_t position, const void *node, GError **error);
bool mfs_nodes_read(MfsCursor message, MfsRepeated field, MfsNodeReader read, void *context,
                    GError **error);

/* Changes `node` with memory from `pool`, and says whether it has. */
typedef bool (*MfsNodeEdit)(const void *context, size_t position, void *node, MfsPool *pool);

typedef struct {
    MfsNodeEdit edit;
    /* Optional. A node for which it is false is not even unpacked. */
    bool (*may_change)(const void *context, size_t position);
    const void *context;
} MfsNodeEditor;

/* Appends `message`, edited, to `out`. */
bool mfs_nodes_rewrite(MfsCursor message, MfsRepeated field, MfsNodeEditor editor, GString *out,
                       GError **error);

/* Appends to `out` what is to replace `content`. */
typedef bool (*MfsFieldRewriter)(void *context, MfsCursor content, GString *out, GError **error);
/* Appends `message` to `out`, with each field of that number rewritten. */
bool mfs_fields_rewrite(MfsCursor message, uint32_t number, MfsFieldRewriter rewrite, void *context,
                        GString *out, GError **error);
void mfs_fields_append(GString *out, uint32_t number, const void *content, size_t size);
