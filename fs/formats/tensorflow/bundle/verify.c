/*
 * Walks stored bytes and verifies their checksums.
 *
 * Strings are a varint length for each element, a checksum of those, and then the elements.
 * A variant is a varint length, a payload and a checksum for each element. In both, the checksum
 * takes a length in as a fixed-width integer, not as it is stored.
 */
#include "checksum.h"
#include "internal.h"

#include "modelfs/base/cursor.h"
#include "modelfs/base/progress.h"

#include <inttypes.h>

enum { BUFFER_SIZE = 256 * 1024, MAX_VARINT_SIZE = 10, CHECKSUM_SIZE = 4 };

/* Reads a piece from start to end. After a failure, further reads do nothing. */
typedef struct {
    MfsData data;
    uint64_t position;
    uint8_t *buffer;
    MfsCursor buffered; /* the bytes at `position` */
    bool failed;
    GError *error; /* NULL if the failure is only that the bytes ran out */
} Reader;

static void reader_clear(Reader *reader)
{
    g_free(reader->buffer);
    g_clear_error(&reader->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

/* Buffers `wanted` bytes, or as many as are left. */
static void reader_fill(Reader *reader, size_t wanted)
{
    size_t size = MIN(reader->data.size - reader->position, BUFFER_SIZE);
    if (reader->failed || reader->buffered.left >= MIN(wanted, size))
        return;
    if (!reader->buffer)
        reader->buffer = g_malloc(size);
    if (mfs_data_read(&reader->data, reader->position, reader->buffer, size, &reader->error))
        reader->buffered = mfs_cursor(reader->buffer, size);
    else
        reader->failed = true;
}

static uint64_t reader_varint(Reader *reader)
{
    reader_fill(reader, MAX_VARINT_SIZE);
    size_t before = reader->buffered.left;
    uint64_t value = mfs_cursor_varint(&reader->buffered);
    reader->position += before - reader->buffered.left;
    reader->failed |= reader->buffered.failed;
    return value;
}

/* Passes the next `size` bytes through the checksum, and to `visit` if there is one. */
static void reader_pass(Reader *reader, uint64_t size, uint32_t *crc, MfsBundleStringVisitor visit,
                        void *context)
{
    reader->failed |= size > reader->data.size - reader->position;
    do {
        reader_fill(reader, 1);
        if (reader->failed)
            return;
        size_t step = MIN(size, reader->buffered.left);
        const char *bytes = step ? (const char *)mfs_cursor_take(&reader->buffered, step) : "";
        reader->position += step;
        size -= step;
        *crc = mfs_crc32c(*crc, bytes, step);
        reader->failed = visit && !visit(context, bytes, step, size == 0, &reader->error);
    } while (size > 0);
}

static uint32_t crc_of_integer(const MfsBundle *bundle, uint32_t crc, uint64_t value, size_t width)
{
    uint8_t bytes[8];
    for (size_t i = 0; i < width; i++)
        bytes[bundle->big_endian ? width - 1 - i : i] = (uint8_t)(value >> 8 * i);
    return mfs_crc32c(crc, bytes, width);
}

uint32_t mfs_bundle_crc_of_length(const MfsBundle *bundle, uint32_t crc, uint64_t length)
{
    return crc_of_integer(bundle, crc, length, length > UINT32_MAX ? 8 : 4);
}

static bool conclude(const MfsBundleRecord *record, const MfsBundlePiece *piece, Reader *reader,
                     uint32_t crc, GError **error)
{
    const MfsBundleRow *row = mfs_bundle_row(record->bundle, piece->row);
    if (reader->error) {
        g_propagate_error(error, g_steal_pointer(&reader->error));
        return false;
    }
    if (!reader->failed && reader->position == row->size && mfs_crc32c_mask(crc) == row->crc)
        return true;
    return mfs_damaged(
        error, "%s: the %" PRIu64 " bytes at %" PRIu64 " do not match the checksum of %s",
        record->bundle->shards[row->shard].name, row->size, row->offset, record->entry.key);
}

bool mfs_bundle_walk_strings(const MfsBundleRecord *record, const MfsBundlePiece *piece,
                             MfsBundleStringVisitor visit, void *context, GError **error)
{
    uint64_t count = mfs_bundle_piece_elements(record, piece);
    g_auto(Reader) reader = {mfs_bundle_piece_data(record, piece)};
    g_auto(Reader) lengths = {reader.data};
    if (!mfs_data_check_readable(&reader.data, error))
        return false;
    uint32_t crc = 0;
    for (uint64_t i = 0; i < count && !reader.failed; i++)
        crc = mfs_bundle_crc_of_length(record->bundle, crc, reader_varint(&reader));
    reader_pass(&reader, MIN(CHECKSUM_SIZE, reader.data.size), &crc, NULL, NULL);
    for (uint64_t i = 0; i < count && !reader.failed; i++) {
        uint64_t length = reader_varint(&lengths);
        if (lengths.failed)
            return conclude(record, piece, &lengths, crc, error);
        reader_pass(&reader, length, &crc, visit, context);
    }
    return conclude(record, piece, &reader, crc, error);
}

static bool count_progress(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *bytes,
                           size_t size, G_GNUC_UNUSED bool is_end, GError **error)
{
    return mfs_progress_advance(size, error);
}

static bool verify_piece(const MfsBundleRecord *record, const MfsBundlePiece *piece, GError **error)
{
    MfsDtype dtype = record->entry.tensor.dtype;
    if (dtype == MFS_DTYPE_STRING)
        return mfs_bundle_walk_strings(record, piece, count_progress, NULL, error);
    g_auto(Reader) reader = {mfs_bundle_piece_data(record, piece)};
    uint32_t crc = 0;
    if (dtype != MFS_DTYPE_VARIANT)
        reader_pass(&reader, reader.data.size, &crc, count_progress, NULL);
    while (!reader.failed && reader.position < reader.data.size) {
        uint64_t length = reader_varint(&reader);
        crc = crc_of_integer(record->bundle, crc, length, 8);
        reader_pass(&reader, length, &crc, count_progress, NULL);
        reader_pass(&reader, CHECKSUM_SIZE, &crc, NULL, NULL);
    }
    return conclude(record, piece, &reader, crc, error);
}

static bool verify_record(const MfsBundleRecord *record, GError **error)
{
    for (size_t i = 0; i < record->piece_count; i++)
        if (!verify_piece(record, &record->pieces[i], error))
            return false;
    return true;
}

static GHashTable *index_by_key(const MfsCatalogue *catalogue)
{
    GHashTable *by_key = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < catalogue->entries->len; i++) {
        MfsEntry *entry = catalogue->entries->pdata[i];
        if (entry->kind == MFS_ENTRY_TENSOR)
            g_hash_table_insert(by_key, (char *)entry->key, entry);
    }
    return by_key;
}

bool mfs_bundle_verify(const MfsBundle *bundle, const MfsCatalogue *catalogue,
                       MfsDamageVisitor visit, void *context, GError **error)
{
    g_autoptr(GHashTable) by_key = NULL;
    g_autoptr(MfsCatalogue) keys = mfs_catalogue_new();
    for (size_t i = 0; i < mfs_bundle_count(bundle); i++) {
        const MfsBundleEntry *entry = mfs_bundle_at(bundle, i);
        g_autoptr(GError) damage = NULL;
        if (entry->tensor.data.unreadable || verify_record(mfs_bundle_record(entry), &damage))
            continue;
        if (!g_error_matches(damage, MFS_ERROR, MFS_ERROR_DAMAGED)) {
            g_propagate_error(error, g_steal_pointer(&damage));
            return false;
        }
        if (!by_key)
            by_key = index_by_key(catalogue);
        const char *key = mfs_catalogue_key(keys, entry->key, entry->key_size);
        visit(context, g_hash_table_lookup(by_key, key), damage->message);
    }
    return true;
}
