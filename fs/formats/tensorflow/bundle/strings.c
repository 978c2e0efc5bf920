/* Turns stored strings into lines of text, and loads and stores single ones. */
#include "checksum.h"
#include "internal.h"

#include "modelfs/base/encode.h"
#include "modelfs/base/limits.h"
#include "modelfs/base/scope.h"

#include <string.h>

enum { MAX_TEXT_IN_MEMORY = 1 << 20 };

/* A line's offset depends on all before it, so the text is made once. A long one goes to disk. */
struct MfsStringText {
    GString *tail;
    MfsFile *file;
    uint64_t size;
    GError *damage;
};

void mfs_string_text_free(struct MfsStringText *text)
{
    if (!text)
        return;
    g_string_free(text->tail, true);
    g_clear_pointer(&text->file, mfs_file_unref);
    g_clear_error(&text->damage);
    g_free(text);
}

static bool spill(struct MfsStringText *text, GError **error)
{
    if (!text->file)
        text->file = mfs_file_new_scratch(error);
    if (!text->file ||
        !mfs_file_write(text->file, text->size, text->tail->str, text->tail->len, error))
        return false;
    text->size += text->tail->len;
    g_string_free(text->tail, true);
    text->tail = g_string_new(NULL);
    return true;
}

static bool append_text(void *context, const char *bytes, size_t size, bool is_end, GError **error)
{
    struct MfsStringText *text = context;
    mfs_tensor_append_string(text->tail, bytes, size);
    if (!is_end)
        g_string_truncate(text->tail, text->tail->len - 1);
    return text->tail->len < MAX_TEXT_IN_MEMORY || spill(text, error);
}

static bool fill_text(const MfsBundleRecord *record, struct MfsStringText *text, GError **error)
{
    for (size_t i = 0; i < record->piece_count; i++)
        if (!mfs_bundle_walk_strings(record, &record->pieces[i], append_text, text, error))
            return false;
    if (text->file)
        return spill(text, error);
    text->size = text->tail->len;
    return true;
}

static const struct MfsStringText *text_of(MfsBundleRecord *record, GError **error)
{
    MFS_LOCK_SCOPE(record->text_lock);
    if (!record->text) {
        record->text = g_new0(struct MfsStringText, 1);
        record->text->tail = g_string_new(NULL);
        fill_text(record, record->text, &record->text->damage);
    }
    if (!record->text->damage)
        return record->text;
    g_propagate_error(error, g_error_copy(record->text->damage));
    return NULL;
}

static bool measure_text(void *source, uint64_t *size, GError **error)
{
    const struct MfsStringText *text = text_of(source, error);
    if (text)
        *size = text->size;
    return text;
}

static bool read_text(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    const struct MfsStringText *text = text_of(source, error);
    if (!text)
        return false;
    if (text->file)
        return mfs_file_read(text->file, offset, buffer, size, error);
    memcpy(buffer, text->tail->str + offset, size);
    return true;
}

const MfsDecoder mfs_bundle_string_decoder = {.read = read_text, .measure = measure_text};

static bool append_raw(void *context, const char *bytes, size_t size, G_GNUC_UNUSED bool is_end,
                       G_GNUC_UNUSED GError **error)
{
    g_string_append_len(context, bytes, (gssize)size);
    return true;
}

static bool walk_scalar(const MfsBundleRecord *record, GString *out, GError **error)
{
    const MfsBundleEntry *entry = &record->entry;
    const char *index = record->bundle->index_name;
    /* To measure it would be to make its text, which is not wanted here. */
    if (entry->tensor.data.unreadable)
        return mfs_data_check_readable(&entry->tensor.data, error);
    if (entry->tensor.dtype != MFS_DTYPE_STRING || entry->tensor.shape.rank != 0 || entry->sliced)
        return mfs_damaged(error, "%s: %s is not a single string", index, entry->key);
    if (mfs_bundle_piece_data(record, record->pieces).size > MFS_MAX_PROTOBUF_BYTES)
        return mfs_fail(error, MFS_ERROR_LIMIT, "%s: %s is past the limit of 2 GiB of protobuf",
                        index, entry->key);
    return mfs_bundle_walk_strings(record, record->pieces, append_raw, out, error);
}

GBytes *mfs_bundle_load_string(const MfsBundleEntry *entry, GError **error)
{
    g_autoptr(GString) string = g_string_new(NULL);
    if (!walk_scalar(mfs_bundle_record(entry), string, error))
        return NULL;
    return g_string_free_to_bytes(g_steal_pointer(&string));
}

GBytes *mfs_bundle_encode_string(const MfsBundle *bundle, GBytes *string, uint32_t *crc)
{
    size_t size = 0;
    const char *bytes = g_bytes_get_data(string, &size);
    GString *stored = g_string_sized_new(size + 16);
    mfs_encode_varint(stored, size);
    size_t start = stored->len;
    *crc = mfs_bundle_crc_of_length(bundle, 0, size);
    uint32_t masked = mfs_crc32c_mask(*crc);
    mfs_encode_fixed(stored, bundle->big_endian ? GUINT32_SWAP_LE_BE(masked) : masked, 4);
    g_string_append_len(stored, bytes, (gssize)size);
    *crc = mfs_crc32c(*crc, stored->str + start, stored->len - start);
    return g_string_free_to_bytes(stored);
}
