#include "saved_file.h"

#include "modelfs/containers/protobuf/wire.h"

#include "modelfs/base/limits.h"

enum { MAX_FIELDS = 1000000 }; /* each costs a read */

typedef struct {
    MfsFile *file;
    GPtrArray *graphs;
    size_t fields;
} Search;

typedef struct {
    uint64_t start;
    uint64_t end;
} Range;

/* Moves `message` past its first field. Gives its number, or 0 unless it has `content`. */
static bool take_field(Search *search, Range *message, uint64_t *number, Range *content,
                       GError **error)
{
    const char *name = mfs_file_name(search->file);
    if (++search->fields > MAX_FIELDS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "%s has more than 1,000,000 parts", name);
    uint8_t head[MFS_WIRE_MAX_HEAD];
    size_t head_size = MIN(message->end - message->start, sizeof head);
    if (!mfs_file_read(search->file, message->start, head, head_size, error))
        return false;
    MfsCursor cursor = mfs_cursor(head, head_size);
    uint64_t tag = mfs_cursor_varint(&cursor);
    uint64_t size = 0;
    *number = 0;
    if ((tag & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        *number = tag >> 3;
        size = mfs_cursor_varint(&cursor);
    } else {
        cursor = mfs_cursor(head, head_size);
        mfs_wire_next(&cursor, &(MfsWireField){0});
    }
    content->start = message->start + (head_size - cursor.left);
    if (cursor.failed || size > message->end - content->start)
        return mfs_damaged(error, "%s is cut off or damaged", name);
    message->start = content->end = content->start + size;
    return true;
}

static bool search_meta_graph(Search *search, Range message, GError **error)
{
    while (message.start < message.end) {
        uint64_t number = 0;
        Range content = {0};
        if (!take_field(search, &message, &number, &content, error))
            return false;
        if (number != MFS_FIELD_OBJECT_GRAPH || content.start == content.end)
            continue;
        GBytes *graph =
            mfs_file_load(search->file, content.start, content.end - content.start, error);
        if (!graph)
            return false;
        g_ptr_array_add(search->graphs, graph);
    }
    return true;
}

static bool search_saved_model(Search *search, GError **error)
{
    const char *name = mfs_file_name(search->file);
    Range message = {0, mfs_file_size(search->file)};
    if (message.end > MFS_MAX_PROTOBUF_BYTES)
        return mfs_fail(error, MFS_ERROR_LIMIT, "%s is past the limit of 2 GiB of protobuf", name);
    bool has_graph = false;
    while (message.start < message.end) {
        uint64_t number = 0;
        Range content = {0};
        if (!take_field(search, &message, &number, &content, error) ||
            (number == MFS_FIELD_META_GRAPHS && !search_meta_graph(search, content, error)))
            return false;
        has_graph |= number == MFS_FIELD_META_GRAPHS;
    }
    return has_graph || mfs_damaged(error, "%s is cut off or damaged: it holds no graph", name);
}

GPtrArray *mfs_saved_file_object_graphs(MfsFile *file, GError **error)
{
    g_autoptr(GPtrArray) graphs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    Search search = {file, graphs};
    return search_saved_model(&search, error) ? g_steal_pointer(&graphs) : NULL;
}
