/* A dataset of strings, as lines. Only reading them all tells their size, or where one starts. */
#include "values.h"

typedef struct {
    uint64_t size;
    uint64_t limit;
} Count;

static bool count_bytes(void *context, MfsCursor *reply, GError **error)
{
    Count *count = context;
    size_t size;
    mfs_message_bytes(reply, &size);
    count->size += size;
    return count->size <= count->limit ||
           mfs_fail(error, MFS_ERROR_LIMIT, "its strings come to far more than the file can hold");
}

static bool measure(void *source, uint64_t *size, GError **error)
{
    MfsHdf5Values *values = source;
    *size = values->text_size;
    if (*size != MFS_SIZE_UNKNOWN)
        return true;
    g_autoptr(GByteArray) request = mfs_hdf5_values_request(values, MFS_HDF5_READ_STRINGS);
    Count count = {0, mfs_hdf5_most_content(values->hdf5)};
    if (!mfs_hdf5_ask_unless_hung(values->hdf5, &values->hung, request, count_bytes, &count, error))
        return false;
    *size = count.size;
    values->text_size = count.size;
    return true;
}

/* The whole text goes into the cache, as the dataset's only chunk. */
static const MfsHdf5Chunk *load(MfsHdf5Values *values, GError **error)
{
    MFS_LOCK_SCOPE(&values->lock);
    const MfsHdf5Chunk *cached = mfs_hdf5_cache_get(values, 0);
    if (cached)
        return cached;
    g_autoptr(GByteArray) request = mfs_hdf5_values_request(values, MFS_HDF5_READ_STRINGS);
    uint64_t size = values->text_size;
    MfsHdf5Chunk text = {.unread = size};
    MfsHdf5WorkerKind kind = size > MFS_BLOB_MEMORY_LIMIT ? MFS_HDF5_SLOW : MFS_HDF5_QUICK;
    if (mfs_blob_init(&text.blob, size, error) &&
        mfs_hdf5_values_fetch(values, kind, request, &text.blob, error))
        return mfs_hdf5_cache_put(values, 0, &text);
    mfs_blob_clear(&text.blob);
    return NULL;
}

static bool read_text(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    const MfsHdf5Chunk *text = load(source, error);
    if (!text)
        return false;
    bool ok = mfs_blob_read(&text->blob, offset, buffer, size, error);
    mfs_hdf5_cache_release(text, size);
    return ok;
}

const MfsDecoder mfs_hdf5_string_decoder = {read_text, measure};
