#include "modelfs/containers/protobuf/wire.h"

#define MAX_FIELD_NUMBER ((1U << 29) - 1)

static void read_value(MfsCursor *message, MfsWireField *field)
{
    switch (field->type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        field->value = mfs_cursor_varint(message);
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        field->value = mfs_cursor_uint(message, sizeof(uint64_t));
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        field->value = mfs_cursor_uint(message, sizeof(uint32_t));
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED: {
        uint64_t size = mfs_cursor_varint(message);
        field->content = mfs_cursor(mfs_cursor_take(message, size), size);
        break;
    }
    default: /* groups, which TensorFlow never used */
        message->failed = true;
    }
}

bool mfs_wire_next(MfsCursor *message, MfsWireField *field)
{
    if (message->failed || message->left == 0)
        return false;
    uint64_t tag = mfs_cursor_varint(message);
    *field = (MfsWireField){.number = (uint32_t)(tag >> 3), .type = (ProtobufCWireType)(tag & 7)};
    if (tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER)
        message->failed = true;
    read_value(message, field);
    return !message->failed;
}
