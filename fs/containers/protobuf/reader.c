#include "modelfs/containers/protobuf/reader.h"

#include "modelfs/base/limits.h"

enum { WINDOW_SIZE = 4096 }; /* many small fields for one read, and little waste after a hop */

struct MfsProtoReader {
    MfsData source;
    const char *name;
    uint8_t *window; /* the bytes that were last read */
    size_t capacity;
    uint64_t window_start;
    uint64_t window_end;
};

MfsProtoReader *mfs_proto_reader_new(MfsData source, const char *name, GError **error)
{
    if (source.size > MFS_MAX_PROTOBUF_BYTES) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_LIMIT, "%s is past the limit of 2 GiB of protobuf",
                    name);
        return NULL;
    }
    MfsProtoReader *reader = g_new(MfsProtoReader, 1);
    *reader = (MfsProtoReader){source, name, g_malloc(WINDOW_SIZE), WINDOW_SIZE};
    return reader;
}

void mfs_proto_reader_free(MfsProtoReader *reader)
{
    if (!reader)
        return;
    g_free(reader->window);
    g_free(reader);
}

static const uint8_t *view(MfsProtoReader *reader, uint64_t start, size_t size, GError **error)
{
    if (size == 0)
        return reader->window;
    if (start >= reader->window_start && start + size <= reader->window_end)
        return reader->window + (start - reader->window_start);
    size_t wanted = MAX(size, MIN(reader->source.size - start, WINDOW_SIZE));
    if (wanted > reader->capacity) {
        g_free(reader->window);
        reader->window = g_malloc(wanted);
        reader->capacity = wanted;
    }
    reader->window_start = reader->window_end = start;
    if (!mfs_data_read(&reader->source, start, reader->window, wanted, error))
        return NULL;
    reader->window_end = start + wanted;
    return reader->window;
}

MfsProtoWalk mfs_proto_walk(MfsProtoReader *reader, const MfsProtoField *message, GError **error)
{
    return (MfsProtoWalk){reader, message, message ? message->content : 0,
                          message ? message->end : reader->source.size, error};
}

static bool read_field(const MfsProtoWalk *walk, MfsProtoField *field, GError **error)
{
    size_t size = MIN(walk->end - walk->position, MFS_WIRE_MAX_HEAD);
    const uint8_t *bytes = view(walk->reader, walk->position, size, error);
    if (!bytes)
        return false;
    MfsCursor cursor = mfs_cursor(bytes, size);
    MfsWireField head = mfs_wire_read_head(&cursor);
    uint64_t content = walk->position + (size - cursor.left);
    uint64_t length = head.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED ? head.value : 0;
    if (cursor.failed || length > walk->end - content)
        return mfs_damaged(error, "%s is cut off or damaged", walk->reader->name);
    *field = (MfsProtoField){walk->message,  head.number, head.type,       head.value,
                             walk->position, content,     content + length};
    return true;
}

bool mfs_proto_next(MfsProtoWalk *walk, MfsProtoField *field)
{
    if (walk->failed || walk->position == walk->end)
        return false;
    walk->failed = !read_field(walk, field, walk->error);
    if (!walk->failed)
        walk->position = field->end;
    return !walk->failed;
}

bool mfs_proto_next_numbered(MfsProtoWalk *walk, uint32_t number, MfsProtoField *field)
{
    while (mfs_proto_next(walk, field))
        if (field->number == number && mfs_proto_has_content(field))
            return true;
    return false;
}

bool mfs_proto_find(MfsProtoReader *reader, const MfsProtoField *message, uint32_t number,
                    MfsProtoField *field, GError **error)
{
    *field = (MfsProtoField){0};
    MfsProtoWalk walk = mfs_proto_walk(reader, message, error);
    for (MfsProtoField each; mfs_proto_next(&walk, &each);)
        if (each.number == number)
            *field = each;
    return !walk.failed;
}

const uint8_t *mfs_proto_peek(MfsProtoReader *reader, const MfsProtoField *field, GError **error)
{
    return view(reader, field->content, mfs_proto_content_size(field), error);
}

GBytes *mfs_proto_content(MfsProtoReader *reader, const MfsProtoField *field, GError **error)
{
    size_t size = mfs_proto_content_size(field);
    g_autofree char *bytes = g_malloc(size + 1);
    bytes[size] = '\0';
    if (!mfs_data_read(&reader->source, field->content, bytes, size, error))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}
