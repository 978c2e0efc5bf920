/*
 * Walks a protobuf message where it lies, in a file or in memory, a field at a time. Only the tags
 * and lengths are read, so a payload of gigabytes costs nothing to pass over.
 *
 *     MfsProtoWalk walk = mfs_proto_walk(reader, message, error);
 *     for (MfsProtoField field; mfs_proto_next(&walk, &field);)
 *         ...
 *     return !walk.failed;
 *
 * A caller that descends into fields by recursion must bound the depth. A reader is for one thread.
 */
#pragma once

#include "modelfs/containers/protobuf/wire.h"
#include "modelfs/model/data.h"

typedef struct MfsProtoReader MfsProtoReader;

/* Offsets count from the start of the reader's source. */
typedef struct MfsProtoField MfsProtoField;
struct MfsProtoField {
    const MfsProtoField *parent; /* the field whose content it is in; NULL at the top */
    uint32_t number;
    ProtobufCWireType type;
    uint64_t value;   /* of a field that is a number */
    uint64_t start;   /* of the tag */
    uint64_t content; /* of the bytes that a length announces; `end` if the field is a number */
    uint64_t end;
};

typedef struct {
    MfsProtoReader *reader;
    const MfsProtoField *message;
    uint64_t position;
    uint64_t end;
    GError **error;
    bool failed;
} MfsProtoWalk;

/* `source` is one whole message, and `name` stands for it in errors. Both are borrowed. */
MfsProtoReader *mfs_proto_reader_new(MfsData source, const char *name, GError **error);
void mfs_proto_reader_free(MfsProtoReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsProtoReader, mfs_proto_reader_free)

/* Walks the content of `message`, which must outlive the fields; or, for NULL, the whole source. */
MfsProtoWalk mfs_proto_walk(MfsProtoReader *reader, const MfsProtoField *message, GError **error);
/* False at the end of the message, and on a failure, which sets `walk->failed` and the error. */
bool mfs_proto_next(MfsProtoWalk *walk, MfsProtoField *field);
/* The same, passing over all but the fields that have that number and a length. */
bool mfs_proto_next_numbered(MfsProtoWalk *walk, uint32_t number, MfsProtoField *field);
/* The last field of `message` with that number, as protobuf takes it; or else all zeros. */
bool mfs_proto_find(MfsProtoReader *reader, const MfsProtoField *message, uint32_t number,
                    MfsProtoField *field, GError **error);

/* The content of `field` in memory, until the reader is next used. NULL on a failure. */
const uint8_t *mfs_proto_peek(MfsProtoReader *reader, const MfsProtoField *field, GError **error);
/* The same in new memory. A NUL follows the last byte. */
GBytes *mfs_proto_content(MfsProtoReader *reader, const MfsProtoField *field, GError **error);

static inline bool mfs_proto_has_content(const MfsProtoField *field)
{
    return field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
}

static inline uint64_t mfs_proto_content_size(const MfsProtoField *field)
{
    return field->end - field->content;
}
