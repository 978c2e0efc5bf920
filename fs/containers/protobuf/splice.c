#include "modelfs/containers/protobuf/splice.h"

#include "modelfs/base/arena.h"
#include "modelfs/base/limits.h"

#include <string.h>

enum { BUFFER_SIZE = 256 << 10 }; /* small pieces are gathered into writes of this size */

typedef enum { ENCLOSES_CHANGES, REPLACED, REMOVED } ChangeKind;

/* A field that changes, or that has a changed one within it. */
typedef struct Change Change;
struct Change {
    MfsProtoField field; /* without its parent */
    Change *parent;
    ChangeKind kind;
    MfsData content;  /* if it is replaced */
    int64_t growth;   /* of its content, by the changes within it */
    MfsData head;     /* the new tag and length; empty if the old ones serve */
    MfsData inserted; /* in front of the field */
};

struct MfsProtoSplice {
    MfsData source;
    MfsArena *arena;
    GHashTable *by_start;
    GPtrArray *changes;
};

MfsProtoSplice *mfs_proto_splice_new(MfsData source)
{
    MfsProtoSplice *splice = g_new(MfsProtoSplice, 1);
    *splice = (MfsProtoSplice){source, mfs_arena_new(),
                               g_hash_table_new(g_int64_hash, g_int64_equal), g_ptr_array_new()};
    return splice;
}

void mfs_proto_splice_free(MfsProtoSplice *splice)
{
    if (!splice)
        return;
    g_hash_table_unref(splice->by_start);
    g_ptr_array_unref(splice->changes);
    mfs_arena_free(splice->arena);
    g_free(splice);
}

static Change *change_of(MfsProtoSplice *splice, const MfsProtoField *field)
{
    Change *change = field ? g_hash_table_lookup(splice->by_start, &field->start) : NULL;
    if (change || !field)
        return change;
    change = mfs_arena_alloc(splice->arena, sizeof *change);
    *change = (Change){*field, change_of(splice, field->parent)};
    change->field.parent = NULL;
    g_hash_table_insert(splice->by_start, &change->field.start, change);
    g_ptr_array_add(splice->changes, change);
    return change;
}

static bool read_memory(void *source, uint64_t offset, void *buffer, size_t size,
                        G_GNUC_UNUSED GError **error)
{
    memcpy(buffer, (const char *)source + offset, size);
    return true;
}

static MfsData keep_bytes(MfsProtoSplice *splice, const void *bytes, size_t size)
{
    static const MfsDecoder memory = {.read = read_memory};
    return (MfsData){size, .decoder = &memory,
                     .source = mfs_arena_copy(splice->arena, bytes, size)};
}

void mfs_proto_splice_replace(MfsProtoSplice *splice, const MfsProtoField *field, MfsData content)
{
    Change *change = change_of(splice, field);
    change->kind = REPLACED;
    change->field.number = field->number;
    change->content = content;
}

void mfs_proto_splice_set(MfsProtoSplice *splice, const MfsProtoField *field, const void *bytes,
                          size_t size)
{
    mfs_proto_splice_replace(splice, field, keep_bytes(splice, bytes, size));
}

void mfs_proto_splice_remove(MfsProtoSplice *splice, const MfsProtoField *field)
{
    change_of(splice, field)->kind = REMOVED;
}

void mfs_proto_splice_insert(MfsProtoSplice *splice, const MfsProtoField *field, const void *bytes,
                             size_t size)
{
    change_of(splice, field)->inserted = keep_bytes(splice, bytes, size);
}

static int compare_starts(const void *a, const void *b)
{
    uint64_t x = (*(Change *const *)a)->field.start;
    uint64_t y = (*(Change *const *)b)->field.start;
    return (x > y) - (x < y);
}

/* Makes the field's new head, and gives by how much the whole field grows. */
static int64_t resize(MfsProtoSplice *splice, Change *change, GString *buffer)
{
    const MfsProtoField *field = &change->field;
    int64_t old_size = (int64_t)(field->end - field->start);
    change->head = (MfsData){0};
    if (change->kind == REMOVED)
        return -old_size;
    if (change->kind == ENCLOSES_CHANGES && change->growth == 0)
        return 0;
    uint64_t length = change->kind == REPLACED
                          ? change->content.size
                          : mfs_proto_content_size(field) + (uint64_t)change->growth;
    mfs_wire_append_head(g_string_truncate(buffer, 0), field->number, length);
    change->head = keep_bytes(splice, buffer->str, buffer->len);
    return (int64_t)(buffer->len + length) - old_size;
}

/* A field starts after those that enclose it, so going backwards sizes the inner ones first. */
static int64_t resize_all(MfsProtoSplice *splice)
{
    g_autoptr(GString) buffer = g_string_new(NULL);
    int64_t growth = 0;
    for (guint i = splice->changes->len; i-- > 0;) {
        Change *change = splice->changes->pdata[i];
        *(change->parent ? &change->parent->growth : &growth) +=
            resize(splice, change, buffer) + (int64_t)change->inserted.size;
        change->growth = 0;
    }
    return growth;
}

static void add_piece(GArray *pieces, MfsData data, uint64_t start, uint64_t end)
{
    if (start < end)
        g_array_append_vals(pieces, &(MfsProtoPiece){data, start, end - start}, 1);
}

GArray *mfs_proto_splice_pieces(MfsProtoSplice *splice, GError **error)
{
    g_ptr_array_sort(splice->changes, compare_starts);
    if ((int64_t)splice->source.size + resize_all(splice) > MFS_MAX_PROTOBUF_BYTES) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_LIMIT,
                    "it would pass the limit of 2 GiB of protobuf");
        return NULL;
    }
    GArray *pieces = g_array_new(false, false, sizeof(MfsProtoPiece));
    uint64_t done = 0;
    for (guint i = 0; i < splice->changes->len; i++) {
        const Change *change = splice->changes->pdata[i];
        bool keeps_content = change->kind == ENCLOSES_CHANGES;
        bool keeps_head = keeps_content && change->head.size == 0;
        if (change->field.start < done || (keeps_head && change->inserted.size == 0))
            continue;
        add_piece(pieces, splice->source, done, change->field.start);
        add_piece(pieces, change->inserted, 0, change->inserted.size);
        done = change->field.start;
        if (keeps_head)
            continue;
        add_piece(pieces, change->head, 0, change->head.size);
        if (change->kind == REPLACED)
            add_piece(pieces, change->content, 0, change->content.size);
        done = keeps_content ? change->field.content : change->field.end;
    }
    add_piece(pieces, splice->source, done, splice->source.size);
    return pieces;
}

static bool append_piece(GString *out, const MfsProtoPiece *piece, GError **error)
{
    size_t start = out->len;
    g_string_set_size(out, start + piece->size);
    return mfs_data_read(&piece->data, piece->offset, out->str + start, piece->size, error);
}

GBytes *mfs_proto_splice_load(MfsProtoSplice *splice, GError **error)
{
    g_autoptr(GArray) pieces = mfs_proto_splice_pieces(splice, error);
    if (!pieces)
        return NULL;
    g_autoptr(GString) out = g_string_sized_new(splice->source.size);
    for (guint i = 0; i < pieces->len; i++)
        if (!append_piece(out, &g_array_index(pieces, MfsProtoPiece, i), error))
            return NULL;
    return g_string_free_to_bytes(g_steal_pointer(&out));
}

typedef struct {
    MfsFile *file;
    uint64_t written;
    GString *buffer; /* what comes next */
} Output;

static bool flush(Output *out, GError **error)
{
    if (!mfs_file_write(out->file, out->written, out->buffer->str, out->buffer->len, error))
        return false;
    out->written += out->buffer->len;
    g_string_truncate(out->buffer, 0);
    return true;
}

static bool write_piece(Output *out, MfsProtoPiece piece, GError **error)
{
    if (piece.size >= BUFFER_SIZE && mfs_data_is_range(&piece.data)) {
        if (!flush(out, error))
            return false;
        out->written += piece.size;
        return mfs_file_copy(out->file, out->written - piece.size, piece.data.file,
                             piece.data.offset + piece.offset, piece.size, error);
    }
    for (uint64_t end = piece.offset + piece.size; piece.offset < end; piece.offset += piece.size) {
        piece.size = MIN(end - piece.offset, BUFFER_SIZE);
        if (!append_piece(out->buffer, &piece, error) ||
            (out->buffer->len >= BUFFER_SIZE && !flush(out, error)))
            return false;
    }
    return true;
}

bool mfs_proto_splice_write(MfsProtoSplice *splice, MfsFile *file, GError **error)
{
    g_autoptr(GArray) pieces = mfs_proto_splice_pieces(splice, error);
    g_autoptr(GString) buffer = g_string_new(NULL);
    Output out = {file, 0, buffer};
    for (guint i = 0; pieces && i < pieces->len; i++)
        if (!write_piece(&out, g_array_index(pieces, MfsProtoPiece, i), error))
            return false;
    return pieces && flush(&out, error);
}
