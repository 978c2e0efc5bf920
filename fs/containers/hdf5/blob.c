#include "blob.h"

#include "modelfs/base/scope.h"

#include <string.h>

/* Blobs share scratch files, to spare descriptors. A file goes when its last blob does. */
#define SEGMENT_SIZE (32 << 20)

static pthread_mutex_t segment_lock = PTHREAD_MUTEX_INITIALIZER;
static MfsFile *segment;
static uint64_t segment_used;

MfsBlob mfs_blob_of_range(MfsFile *file, uint64_t offset, uint64_t size)
{
    return (MfsBlob){.file = mfs_file_ref(file), .offset = offset, .size = size};
}

static bool init_on_disk(MfsBlob *blob, uint64_t size, GError **error)
{
    MFS_LOCK_SCOPE(&segment_lock);
    if (!segment) {
        segment = mfs_file_new_scratch(error);
        segment_used = 0;
    }
    if (!segment)
        return false;
    *blob = mfs_blob_of_range(segment, segment_used, size);
    segment_used += size;
    if (segment_used >= SEGMENT_SIZE)
        g_clear_pointer(&segment, mfs_file_unref);
    return true;
}

bool mfs_blob_init(MfsBlob *blob, uint64_t size, GError **error)
{
    if (size > MFS_BLOB_MEMORY_LIMIT)
        return init_on_disk(blob, size, error);
    *blob = (MfsBlob){.memory = g_malloc(MAX(size, 1)), .size = size};
    return true;
}

bool mfs_blob_spill(const MfsBlob *blob, MfsBlob *copy, GError **error)
{
    return init_on_disk(copy, blob->size, error) &&
           mfs_blob_write(copy, 0, blob->memory, blob->size, error);
}

void mfs_blob_clear(MfsBlob *blob)
{
    g_free(blob->memory);
    mfs_file_unref(blob->file);
    *blob = (MfsBlob){0};
}

void mfs_blob_trim(void)
{
    MFS_LOCK_SCOPE(&segment_lock);
    g_clear_pointer(&segment, mfs_file_unref);
}

static bool check_range(const MfsBlob *blob, uint64_t at, size_t size, GError **error)
{
    return (at <= blob->size && size <= blob->size - at) ||
           mfs_damaged(error, "its stored bytes do not fit its shape");
}

bool mfs_blob_read(const MfsBlob *blob, uint64_t at, void *buffer, size_t size, GError **error)
{
    if (!check_range(blob, at, size, error))
        return false;
    if (!blob->memory)
        return mfs_file_read(blob->file, blob->offset + at, buffer, size, error);
    memcpy(buffer, blob->memory + at, size);
    return true;
}

bool mfs_blob_write(MfsBlob *blob, uint64_t at, const void *bytes, size_t size, GError **error)
{
    if (!check_range(blob, at, size, error))
        return false;
    if (!blob->memory)
        return mfs_file_write(blob->file, blob->offset + at, bytes, size, error);
    memcpy(blob->memory + at, bytes, size);
    return true;
}
