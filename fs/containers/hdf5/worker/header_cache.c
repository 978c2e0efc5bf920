#include "header_cache.h"

#include <string.h>

/* Headers of version 1, which h5py and Keras write. The later kind has a checksum to verify. */
#define PREFIX_SIZE 16
#define MAX_HEADER 512
#define CONTIGUOUS_LAYOUT 0x0103 /* version 3, class 1; an address follows */

enum { MESSAGE_LAYOUT = 0x08, MESSAGE_CONTINUATION = 0x10, MESSAGE_TIME = 0x12 };

struct MfsHeaderCache {
    const MfsImage *image;
    uint64_t base;
    GHashTable *records; /* by header, both GBytes */
    GBytes *header;      /* the last one read, with what may differ zeroed; NULL if of no use */
    uint64_t offset;     /* of its values */
};

MfsHeaderCache *mfs_header_cache_new(const MfsImage *image, uint64_t base)
{
    MfsHeaderCache *cache = g_new0(MfsHeaderCache, 1);
    cache->image = image;
    cache->base = base;
    cache->records = g_hash_table_new_full(
        g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, (GDestroyNotify)g_bytes_unref);
    return cache;
}

void mfs_header_cache_free(MfsHeaderCache *cache)
{
    g_hash_table_unref(cache->records);
    g_bytes_unref(cache->header);
    g_free(cache);
}

/* Zeroes the next field of `cursor`, which reads `header`, and gives what it held. */
static uint64_t blank(MfsCursor *cursor, uint8_t *header, size_t width)
{
    ptrdiff_t at = cursor->at - header;
    uint64_t value = mfs_cursor_uint(cursor, width);
    if (!cursor->failed)
        memset(header + at, 0, width);
    return value;
}

/* Gives the address of contiguous values, or HADDR_UNDEF. */
static uint64_t blank_messages(uint8_t *header, size_t size)
{
    uint64_t address = HADDR_UNDEF;
    for (MfsCursor messages = mfs_cursor(header + PREFIX_SIZE, size); messages.left;) {
        uint64_t type = mfs_cursor_uint(&messages, 2);
        uint64_t length = mfs_cursor_uint(&messages, 2);
        bool is_shared = mfs_cursor_uint(&messages, 4) & 2;
        MfsCursor body = mfs_cursor(mfs_cursor_take(&messages, length), length);
        if (messages.failed || type == MESSAGE_CONTINUATION)
            return HADDR_UNDEF;
        if (type == MESSAGE_TIME && !is_shared && mfs_cursor_uint(&body, 4) == 1)
            blank(&body, header, 4);
        if (type == MESSAGE_LAYOUT && !is_shared && mfs_cursor_uint(&body, 2) == CONTIGUOUS_LAYOUT)
            address = blank(&body, header, 8);
    }
    return address;
}

static void read_header(MfsHeaderCache *cache, uint64_t address)
{
    g_clear_pointer(&cache->header, g_bytes_unref);
    uint8_t header[MAX_HEADER];
    if (mfs_image_read(cache->image, cache->base + address, header, sizeof header) != 0)
        return;
    MfsCursor prefix = mfs_cursor(header, PREFIX_SIZE);
    uint64_t version = mfs_cursor_uint(&prefix, 8) & 0xff;
    uint64_t size = mfs_cursor_uint(&prefix, 4);
    if (version != 1 || size > MAX_HEADER - PREFIX_SIZE)
        return;
    uint64_t values = blank_messages(header, size);
    if (values >= cache->image->own.size)
        return;
    cache->header = g_bytes_new(header, PREFIX_SIZE + size);
    cache->offset = cache->base + values;
}

bool mfs_header_cache_find(MfsHeaderCache *cache, uint64_t address, GByteArray *record)
{
    read_header(cache, address);
    GBytes *known = cache->header ? g_hash_table_lookup(cache->records, cache->header) : NULL;
    if (!known)
        return false;
    g_byte_array_append(record, g_bytes_get_data(known, NULL), (guint)g_bytes_get_size(known));
    mfs_message_add_number(record, cache->offset);
    return true;
}

void mfs_header_cache_add(MfsHeaderCache *cache, const GByteArray *record, uint64_t offset)
{
    /* Our reading of the header counts only if the library agrees with it. */
    if (cache->header && cache->offset == offset)
        g_hash_table_insert(cache->records, g_bytes_ref(cache->header),
                            g_bytes_new(record->data, record->len));
}
