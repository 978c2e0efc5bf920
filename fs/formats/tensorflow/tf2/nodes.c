#include "nodes.h"

#include "modelfs/base/encode.h"
#include "modelfs/containers/protobuf/wire.h"

#include <string.h>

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

/* Makes a field of all that `out` holds from `start` on. */
static void insert_head(GString *out, size_t start, uint32_t number)
{
    size_t size = out->len - start;
    mfs_encode_varint(out, (uint64_t)number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    mfs_encode_varint(out, size);
    char head[MFS_WIRE_MAX_HEAD];
    size_t head_size = out->len - start - size;
    memcpy(head, out->str + start + size, head_size);
    g_string_insert_len(g_string_truncate(out, start + size), (gssize)start, head,
                        (gssize)head_size);
}

void mfs_fields_append(GString *out, uint32_t number, const void *content, size_t size)
{
    g_string_append_len(out, content, (gssize)size);
    insert_head(out, out->len - size, number);
}

bool mfs_fields_rewrite(MfsCursor message, uint32_t number, MfsFieldRewriter rewrite, void *context,
                        GString *out, GError **error)
{
    const uint8_t *start = message.at;
    for (MfsWireField field; mfs_wire_next(&message, &field); start = message.at) {
        if (!is_member(&field, number)) {
            g_string_append_len(out, (const char *)start, message.at - start);
            continue;
        }
        size_t content_start = out->len;
        if (!rewrite(context, field.content, out, error))
            return false;
        insert_head(out, content_start, number);
    }
    return check_end(message, error);
}

typedef struct {
    const ProtobufCMessageDescriptor *type;
    MfsNodeEditor editor;
    MfsPool *pool;
    size_t position;
} Rewriting;

static bool edit_node(const Rewriting *rewriting, ProtobufCBinaryData *bytes, GError **error)
{
    const MfsNodeEditor *editor = &rewriting->editor;
    if (editor->may_change && !editor->may_change(editor->context, rewriting->position))
        return true;
    MfsPool *pool = rewriting->pool;
    mfs_pool_reset(pool);
    void *node = mfs_proto_unpack(pool, rewriting->type, bytes->data, bytes->len, error);
    return node && (!editor->edit(editor->context, rewriting->position, node, pool) ||
                    mfs_proto_pack(pool, node, bytes, error));
}

static bool rewrite_node(void *context, MfsCursor content, GString *out, GError **error)
{
    Rewriting *rewriting = context;
    ProtobufCBinaryData bytes = {content.left, (uint8_t *)content.at};
    if (!edit_node(rewriting, &bytes, error))
        return false;
    rewriting->position++;
    g_string_append_len(out, (const char *)bytes.data, (gssize)bytes.len);
    return true;
}

bool mfs_nodes_rewrite(MfsCursor message, MfsRepeated field, MfsNodeEditor editor, GString *out,
                       GError **error)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_EDITING);
    Rewriting rewriting = {field.type, editor, pool};
    return mfs_fields_rewrite(message, field.number, rewrite_node, &rewriting, out, error);
}
