#include "nodes.h"

#include "../proto/wire.h"
#include "modelfs/base/encode.h"

MfsCursor mfs_cursor_of_bytes(GBytes *bytes)
{
    return mfs_cursor(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

ProtobufCBinaryData mfs_binary_of_bytes(GBytes *bytes)
{
    return (ProtobufCBinaryData){g_bytes_get_size(bytes), (uint8_t *)g_bytes_get_data(bytes, NULL)};
}

static bool is_member(const MfsWireField *field, uint32_t number)
{
    return field->number == number && field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
}

static bool check_end(MfsCursor message, GError **error)
{
    return !message.failed || mfs_damaged(error, "a protobuf message is malformed or cut off");
}

size_t mfs_nodes_count(MfsCursor message, uint32_t number)
{
    size_t count = 0;
    for (MfsWireField field; mfs_wire_next(&message, &field);)
        count += is_member(&field, number);
    return count;
}

bool mfs_nodes_read(MfsCursor message, MfsRepeated field, MfsNodeReader read, void *context,
                    GError **error)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_READING);
    size_t position = 0;
    for (MfsWireField next; mfs_wire_next(&message, &next);) {
        if (!is_member(&next, field.number))
            continue;
        mfs_pool_reset(pool);
        void *node = mfs_proto_unpack(pool, field.type, next.content.at, next.content.left, error);
        if (!node || !read(context, position++, node, error))
            return false;
    }
    return check_end(message, error);
}

void mfs_fields_append(GString *out, uint32_t number, const void *content, size_t size)
{
    mfs_encode_varint(out, (uint64_t)number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    mfs_encode_varint(out, size);
    g_string_append_len(out, content, (gssize)size);
}

bool mfs_fields_rewrite(MfsCursor message, uint32_t number, MfsFieldRewriter rewrite, void *context,
                        GString *out, GError **error)
{
    g_autoptr(GString) content = g_string_new(NULL);
    const uint8_t *start = message.at;
    for (MfsWireField field; mfs_wire_next(&message, &field); start = message.at) {
        if (!is_member(&field, number)) {
            g_string_append_len(out, (const char *)start, message.at - start);
            continue;
        }
        if (!rewrite(context, field.content, g_string_truncate(content, 0), error))
            return false;
        mfs_fields_append(out, number, content->str, content->len);
    }
    return check_end(message, error);
}

typedef struct {
    const ProtobufCMessageDescriptor *type;
    MfsNodeEditor edit;
    const void *context;
    MfsPool *pool;
    size_t position;
} Rewriting;

static bool rewrite_node(void *context, MfsCursor content, GString *out, GError **error)
{
    Rewriting *rewriting = context;
    MfsPool *pool = rewriting->pool;
    mfs_pool_reset(pool);
    void *node = mfs_proto_unpack(pool, rewriting->type, content.at, content.left, error);
    ProtobufCBinaryData packed = {content.left, (uint8_t *)content.at};
    if (!node || (rewriting->edit(rewriting->context, rewriting->position++, node, pool) &&
                  !mfs_proto_pack(pool, node, &packed, error)))
        return false;
    g_string_append_len(out, (const char *)packed.data, (gssize)packed.len);
    return true;
}

bool mfs_nodes_rewrite(MfsCursor message, MfsRepeated field, MfsNodeEditor edit,
                       const void *context, GString *out, GError **error)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_EDITING);
    Rewriting rewriting = {field.type, edit, context, pool};
    return mfs_fields_rewrite(message, field.number, rewrite_node, &rewriting, out, error);
}
