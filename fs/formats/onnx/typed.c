/*
 * Decodes values that lie in typed fields: varints, strings, or floats in several fields. Where a
 * value lies depends on all before it, so the first read goes through them once and keeps a
 * bookmark for each chunk. Later reads decode only their own chunks.
 */
#include "parser.h"

#include "modelfs/base/encode.h"
#include "modelfs/base/scope.h"

#include <string.h>

enum { CHUNK_SIZE = 32 << 10, MAX_VARINT_BYTES = 10 };

typedef struct {
    uint64_t decoded;     /* bytes that came out before this place */
    uint64_t position;    /* in the file */
    uint64_t content_end; /* past `position` if that is inside a field */
    uint64_t fields;      /* passed so far; for strings, that counts the elements */
} Bookmark;

typedef struct {
    MfsFile *file;
    const MfsOnnxTensor *stored;
    uint32_t field_number;
    size_t width; /* of what one number in a field stands for */
    pthread_mutex_t lock;
    GArray *bookmarks; /* the last is at the end; NULL until the first read */
} Typed;

static void clear_typed(void *pointer)
{
    Typed *typed = pointer;
    pthread_mutex_destroy(&typed->lock);
    g_clear_pointer(&typed->bookmarks, g_array_unref);
}

static bool is_finished(const Typed *typed, const Bookmark *at)
{
    return at->position == typed->stored->message->end;
}

/* Leaves a number that may go on in the next piece. */
static void decode_varints(const Typed *typed, MfsCursor *piece, bool is_last, GString *out)
{
    while (!piece->failed && piece->left >= (is_last ? 1 : MAX_VARINT_BYTES))
        mfs_encode_fixed(out, mfs_cursor_varint(piece), typed->width);
}

static bool decode_piece(const Typed *typed, MfsProtoReader *reader, Bookmark *at, GString *out,
                         GError **error)
{
    size_t size = MIN(at->content_end - at->position, CHUNK_SIZE);
    MfsProtoField range = {.content = at->position, .end = at->position + size};
    const uint8_t *bytes = mfs_proto_peek(reader, &range, error);
    if (!bytes)
        return false;
    bool is_last = range.end == at->content_end;
    at->position = range.end;
    if (typed->field_number == ONNX_TENSOR_STRING_DATA) {
        mfs_tensor_append_string(out, (const char *)bytes, size);
        g_string_truncate(out, out->len - !is_last);
    } else if (typed->field_number == ONNX_TENSOR_FLOAT_DATA ||
               typed->field_number == ONNX_TENSOR_DOUBLE_DATA) {
        g_string_append_len(out, (const char *)bytes, (gssize)size);
    } else {
        MfsCursor piece = mfs_cursor(bytes, size);
        decode_varints(typed, &piece, is_last, out);
        at->position -= piece.left;
        return !piece.failed || mfs_damaged(error, "one of its numbers is cut off or damaged");
    }
    return true;
}

static bool enter_field(const Typed *typed, MfsProtoReader *reader, Bookmark *at, GString *out,
                        GError **error)
{
    MfsProtoWalk walk = mfs_proto_walk(reader, typed->stored->message, error);
    walk.position = at->position;
    MfsProtoField field;
    if (!mfs_proto_next(&walk, &field))
        return false;
    at->position = field.end;
    if (field.number != typed->field_number)
        return true;
    at->fields++;
    if (!mfs_proto_has_content(&field)) {
        mfs_encode_fixed(out, field.value, typed->width);
        return true;
    }
    at->position = field.content;
    at->content_end = field.end;
    return decode_piece(typed, reader, at, out, error);
}

/* Puts the chunk at `at` into `out`, and moves `at` to the next one. */
static bool decode_chunk(const Typed *typed, Bookmark *at, GString *out, GError **error)
{
    g_autoptr(MfsProtoReader) reader =
        mfs_proto_reader_new(mfs_data_of_file(typed->file), mfs_file_name(typed->file), error);
    bool is_sound = reader != NULL;
    g_string_truncate(out, 0);
    while (is_sound && out->len < CHUNK_SIZE && !is_finished(typed, at))
        is_sound = at->position < at->content_end ? decode_piece(typed, reader, at, out, error)
                                                  : enter_field(typed, reader, at, out, error);
    at->decoded += out->len;
    return is_sound;
}

static bool check_total(const MfsTensor *tensor, const Bookmark *end, GError **error)
{
    bool agrees = tensor->dtype == MFS_DTYPE_STRING ? end->fields == mfs_shape_count(tensor->shape)
                                                    : end->decoded == tensor->data.size;
    return agrees || mfs_damaged(error, "the number of its values does not fit its shape");
}

static const GArray *bookmarks_of(Typed *typed, GError **error)
{
    MFS_LOCK_SCOPE(&typed->lock);
    if (typed->bookmarks)
        return typed->bookmarks;
    g_autoptr(GArray) bookmarks = g_array_new(false, false, sizeof(Bookmark));
    g_autoptr(GString) chunk = g_string_new(NULL);
    Bookmark at = {.position = typed->stored->payload.start};
    g_array_append_val(bookmarks, at);
    while (!is_finished(typed, &at)) {
        if (!decode_chunk(typed, &at, chunk, error))
            return NULL;
        g_array_append_val(bookmarks, at);
    }
    if (check_total(&typed->stored->tensor, &at, error))
        typed->bookmarks = g_steal_pointer(&bookmarks);
    return typed->bookmarks;
}

static bool measure_typed(void *source, uint64_t *size, GError **error)
{
    const GArray *bookmarks = bookmarks_of(source, error);
    if (bookmarks)
        *size = g_array_index(bookmarks, Bookmark, bookmarks->len - 1).decoded;
    return bookmarks != NULL;
}

/* The last bookmark that is not past `offset`. */
static Bookmark bookmark_before(const GArray *bookmarks, uint64_t offset)
{
    guint low = 0;
    for (guint high = bookmarks->len; high - low > 1;) {
        guint middle = low + (high - low) / 2;
        *(g_array_index(bookmarks, Bookmark, middle).decoded <= offset ? &low : &high) = middle;
    }
    return g_array_index(bookmarks, Bookmark, low);
}

static bool read_typed(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    const GArray *bookmarks = bookmarks_of(source, error);
    if (!bookmarks)
        return false;
    g_autoptr(GString) chunk = g_string_new(NULL);
    for (Bookmark at = bookmark_before(bookmarks, offset); size > 0;) {
        uint64_t skipped = offset - at.decoded;
        if (!decode_chunk(source, &at, chunk, error))
            return false;
        if (chunk->len <= skipped)
            return mfs_fail(error, MFS_ERROR_STALE, "its values have changed on disk");
        size_t taken = MIN(size, chunk->len - skipped);
        buffer = mempcpy(buffer, chunk->str + skipped, taken);
        offset += taken;
        size -= taken;
    }
    return true;
}

MfsData mfs_onnx_typed_data(MfsOnnxParser *parser, const MfsOnnxTensor *stored, uint64_t size)
{
    static const MfsDecoder decoder = {.read = read_typed, .measure = measure_typed};
    const MfsDtypeInfo *type = mfs_dtype_info(stored->tensor.dtype);
    Typed *typed = mfs_onnx_alloc(parser, sizeof *typed);
    *typed = (Typed){parser->onnx->file, stored, stored->payload.number,
                     type->block_bytes / (type->kind == MFS_KIND_COMPLEX ? 2 : 1),
                     PTHREAD_MUTEX_INITIALIZER};
    mfs_arena_own(parser->model->catalogue->arena, typed, clear_typed);
    return (MfsData){.size = size, .decoder = &decoder, .source = typed};
}
