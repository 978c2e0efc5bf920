#include "modelfs/containers/protobuf/wire.h"

#include "modelfs/base/encode.h"

#define MAX_FIELD_NUMBER ((1U << 29) - 1)

static void read_value(MfsCursor *message, MfsWireField *field)
{
    switch (field->type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        field->value = mfs_cursor_varint(message);
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        field->value = mfs_cursor_uint(message, sizeof(uint64_t));
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        field->value = mfs_cursor_uint(message, sizeof(uint32_t));
        break;
    default: /* groups, which are obsolete and which no model format uses */
        message->failed = true;
    }
}

MfsWireField mfs_wire_read_head(MfsCursor *message)
{
    uint64_t tag = mfs_cursor_varint(message);
    MfsWireField field = {.number = (uint32_t)(tag >> 3), .type = (ProtobufCWireType)(tag & 7)};
    if (tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER)
        message->failed = true;
    read_value(message, &field);
    return field;
}

bool mfs_wire_next(MfsCursor *message, MfsWireField *field)
{
    if (message->failed || message->left == 0)
        return false;
    *field = mfs_wire_read_head(message);
    if (field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        field->content = mfs_cursor(mfs_cursor_take(message, field->value), field->value);
    return !message->failed;
}

void mfs_wire_append_head(GString *out, uint32_t number, uint64_t length)
{
    mfs_encode_varint(out, (uint64_t)number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    mfs_encode_varint(out, length);
}
