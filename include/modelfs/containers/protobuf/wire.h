/* Protobuf's wire format, a field at a time, for bytes that are not worth unpacking. */
#pragma once

#include "modelfs/base/cursor.h"

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

#define MFS_WIRE_MAX_HEAD 20 /* a tag, and a number or a length */

typedef struct {
    uint32_t number;
    ProtobufCWireType type;
    uint64_t value;    /* of a field that is a number; or else its length */
    MfsCursor content; /* of one that has a length */
} MfsWireField;

/* False at the end of the message, and on damage, which sets `message->failed`. */
bool mfs_wire_next(MfsCursor *message, MfsWireField *field);
/* Reads a field's tag and its number or length, but not its content. Damage fails the cursor. */
MfsWireField mfs_wire_read_head(MfsCursor *message);
/* Appends the tag and the length of a field whose content is to follow. */
void mfs_wire_append_head(GString *out, uint32_t number, uint64_t length);
