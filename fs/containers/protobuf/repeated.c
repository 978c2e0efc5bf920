#include "modelfs/containers/protobuf/repeated.h"

static MfsCursor cursor_of(GBytes *bytes)
{
    return mfs_cursor(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static bool is_member(const MfsWireField *field, uint32_t number)
{
    return field->number == number && field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
}

size_t mfs_repeated_count(GBytes *message, uint32_t number)
{
    MfsCursor cursor = cursor_of(message);
    size_t count = 0;
    for (MfsWireField field; mfs_wire_next(&cursor, &field);)
        count += is_member(&field, number);
    return count;
}

bool mfs_repeated_read(GBytes *message, MfsRepeated field, MfsMemberVisitor visit, void *context,
                       GError **error)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_READING);
    MfsCursor cursor = cursor_of(message);
    size_t position = 0;
    for (MfsWireField next; mfs_wire_next(&cursor, &next);) {
        if (!is_member(&next, field.number))
            continue;
        mfs_pool_reset(pool);
        void *member =
            mfs_proto_unpack(pool, field.type, next.content.at, next.content.left, error);
        if (!member || !visit(context, position++, member, error))
            return false;
    }
    return !cursor.failed || mfs_damaged(error, "a protobuf message is malformed or cut off");
}

bool mfs_repeated_edit(MfsProtoWalk walk, MfsRepeated field, MfsMemberEditor editor,
                       MfsProtoSplice *splice)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_EDITING);
    size_t position = 0;
    for (MfsProtoField next; mfs_proto_next_numbered(&walk, field.number, &next); position++) {
        if (editor.may_change && !editor.may_change(editor.context, position))
            continue;
        mfs_pool_reset(pool);
        const uint8_t *bytes = mfs_proto_peek(walk.reader, &next, walk.error);
        size_t size = mfs_proto_content_size(&next);
        void *member = bytes ? mfs_proto_unpack(pool, field.type, bytes, size, walk.error) : NULL;
        if (!member)
            return false;
        if (!editor.edit(editor.context, position, member, pool))
            continue;
        ProtobufCBinaryData packed;
        if (!mfs_proto_pack(pool, member, &packed, walk.error))
            return false;
        mfs_proto_splice_set(splice, &next, packed.data, packed.len);
    }
    return !walk.failed;
}

GBytes *mfs_repeated_rewrite(GBytes *message, MfsRepeated field, MfsMemberEditor editor,
                             GError **error)
{
    MfsData source = mfs_data_of_bytes(message);
    g_autoptr(MfsProtoReader) reader = mfs_proto_reader_new(source, "a protobuf message", error);
    g_autoptr(MfsProtoSplice) splice = mfs_proto_splice_new(source);
    if (!reader || !mfs_repeated_edit(mfs_proto_walk(reader, NULL, error), field, editor, splice))
        return NULL;
    return mfs_proto_splice_load(splice, error);
}
