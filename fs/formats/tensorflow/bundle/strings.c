/* Turns stored strings into lines of text, and loads and stores single ones. */
#include "checksum.h"
#include "internal.h"

#include "modelfs/base/encode.h"
#include "modelfs/base/limits.h"
#include "modelfs/base/scope.h"

#include <pthread.h>
#include <string.h>

enum { MAX_TEXT_IN_MEMORY = 1 << 20 };

/*
 * A line's offset depends on all the lines before it, so the first read makes the whole text, and
 * a long text goes to disk. A stat needs only the size, which is counted without keeping the text.
 */
typedef struct {
    GString *tail; /* what has not gone to `file` */
    MfsFile *file;
    uint64_t size; /* of all that is not in `tail` */
    bool is_kept;
    GError *damage;
} Text;

typedef struct {
    pthread_mutex_t lock;
    Text *text;
} Cache;

/* There are two locks, so that a stat never waits while a read makes the text. */
struct MfsBundleStrings {
    Cache counted;
    Cache kept;
};

static void clear_cache(Cache *cache)
{
    Text *text = cache->text;
    pthread_mutex_destroy(&cache->lock);
    if (!text)
        return;
    g_string_free(text->tail, true);
    g_clear_pointer(&text->file, mfs_file_unref);
    g_clear_error(&text->damage);
    g_free(text);
}

static void clear_strings(void *pointer)
{
    MfsBundleStrings *strings = pointer;
    clear_cache(&strings->counted);
    clear_cache(&strings->kept);
}

MfsBundleStrings *mfs_bundle_strings_new(MfsArena *arena)
{
    MfsBundleStrings *strings = mfs_arena_alloc(arena, sizeof *strings);
    pthread_mutex_init(&strings->counted.lock, NULL);
    pthread_mutex_init(&strings->kept.lock, NULL);
    return mfs_arena_own(arena, strings, clear_strings);
}

static bool drain_tail(Text *text, GError **error)
{
    if (text->is_kept && !text->file && !(text->file = mfs_file_new_scratch(error)))
        return false;
    if (text->is_kept &&
        !mfs_file_write(text->file, text->size, text->tail->str, text->tail->len, error))
        return false;
    text->size += text->tail->len;
    g_string_free(text->tail, true);
    text->tail = g_string_new(NULL);
    return true;
}

static bool append_text(void *context, const char *bytes, size_t size, bool is_end, GError **error)
{
    Text *text = context;
    mfs_tensor_append_string(text->tail, bytes, size);
    if (!is_end)
        g_string_truncate(text->tail, text->tail->len - 1);
    return text->tail->len < MAX_TEXT_IN_MEMORY || drain_tail(text, error);
}

static Text *make_text(const MfsBundleRecord *record, bool is_kept)
{
    Text *text = g_new(Text, 1);
    *text = (Text){g_string_new(NULL), .is_kept = is_kept};
    for (size_t i = 0; i < record->piece_count && !text->damage; i++)
        mfs_bundle_walk_strings(record, &record->pieces[i], append_text, text, &text->damage);
    if (!text->damage && (text->file || !is_kept))
        drain_tail(text, &text->damage);
    return text;
}

static const Text *text_of(const MfsBundleRecord *record, Cache *cache, GError **error)
{
    MFS_LOCK_SCOPE(&cache->lock);
    if (!cache->text)
        cache->text = make_text(record, cache == &record->strings->kept);
    if (!cache->text->damage)
        return cache->text;
    g_propagate_error(error, g_error_copy(cache->text->damage));
    return NULL;
}

static bool measure_text(void *source, uint64_t *size, GError **error)
{
    const MfsBundleRecord *record = source;
    const Text *text = text_of(record, &record->strings->counted, error);
    if (text)
        *size = text->size;
    return text;
}

static bool read_text(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    const MfsBundleRecord *record = source;
    const Text *text = text_of(record, &record->strings->kept, error);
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
    /* The test comes first, because mfs_data_check_readable() would measure sound strings. */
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
