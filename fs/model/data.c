#include "modelfs/model/data.h"

#include "modelfs/base/progress.h"

#include <inttypes.h>
#include <string.h>

enum { PIECE_SIZE = 1 << 20 };

static bool read_memory(void *source, uint64_t offset, void *buffer, size_t size,
                        G_GNUC_UNUSED GError **error)
{
    memcpy(buffer, (const char *)g_bytes_get_data(source, NULL) + offset, size);
    return true;
}

MfsData mfs_data_of_range(MfsFile *file, uint64_t offset, uint64_t size)
{
    return (MfsData){.size = size, .file = file, .offset = offset};
}

MfsData mfs_data_of_file(MfsFile *file)
{
    return mfs_data_of_range(file, 0, mfs_file_size(file));
}

MfsData mfs_data_of_bytes(GBytes *bytes)
{
    static const MfsDecoder memory = {.read = read_memory};
    return (MfsData){.size = g_bytes_get_size(bytes), .decoder = &memory, .source = bytes};
}

bool mfs_data_is_range(const MfsData *data)
{
    return data->file && !data->decoder && !data->unreadable;
}

static bool measure(const MfsData *data, uint64_t *size, GError **error)
{
    *size = data->size;
    if (data->unreadable)
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "%s", data->unreadable);
    if (data->size != MFS_SIZE_UNKNOWN)
        return true;
    g_assert(data->decoder);
    return data->decoder->measure(data->source, size, error);
}

uint64_t mfs_data_size(const MfsData *data)
{
    uint64_t size;
    if (data->size != MFS_SIZE_UNKNOWN)
        return data->size;
    return measure(data, &size, NULL) ? size : 0;
}

bool mfs_data_check_readable(const MfsData *data, GError **error)
{
    uint64_t size;
    return measure(data, &size, error);
}

bool mfs_data_check_scannable(const MfsData *data, GError **error)
{
    if (data->is_hollow)
        return mfs_fail(error, MFS_ERROR_LIMIT,
                        "it declares %" PRIu64 " bytes, far more than its file can hold, so it "
                        "can be read only in parts",
                        data->size);
    return mfs_data_check_readable(data, error);
}

bool mfs_data_read(const MfsData *data, uint64_t offset, void *buffer, size_t size, GError **error)
{
    uint64_t total;
    if (!measure(data, &total, error))
        return false;
    if (offset > total || size > total - offset)
        return mfs_damaged(error, "it has only %" PRIu64 " bytes", total);
    if (size == 0)
        return true;
    if (data->decoder)
        return data->decoder->read(data->source, offset, buffer, size, error);
    return mfs_file_read(data->file, data->offset + offset, buffer, size, error);
}

GBytes *mfs_data_load(const MfsData *data, uint64_t limit, GError **error)
{
    uint64_t size;
    if (!measure(data, &size, error))
        return NULL;
    if (size > limit) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_LIMIT,
                    "it has %" PRIu64 " bytes, and the limit is %" PRIu64, size, limit);
        return NULL;
    }
    g_autofree char *bytes = g_malloc(size + 1);
    bytes[size] = '\0';
    if (!mfs_data_read(data, 0, bytes, size, error))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

bool mfs_data_stream(const MfsData *data, MfsConsumer consume, void *context, GError **error)
{
    uint64_t total;
    if (!measure(data, &total, error))
        return false;
    g_autofree void *piece = g_malloc(MIN(total, PIECE_SIZE));
    for (uint64_t at = 0; at < total; at += PIECE_SIZE) {
        size_t size = MIN(total - at, PIECE_SIZE);
        if (!mfs_data_read(data, at, piece, size, error) || !consume(context, piece, size, error) ||
            !mfs_progress_advance(size, error))
            return false;
    }
    return true;
}

typedef struct {
    MfsFile *file;
    uint64_t offset;
} Destination;

static bool write_piece(void *context, const void *bytes, size_t size, GError **error)
{
    Destination *to = context;
    to->offset += size;
    return mfs_file_write(to->file, to->offset - size, bytes, size, error);
}

bool mfs_data_copy(const MfsData *data, MfsFile *to, uint64_t to_offset, GError **error)
{
    if (mfs_data_is_range(data))
        return mfs_file_copy(to, to_offset, data->file, data->offset, data->size, error);
    if (data->decoder && data->decoder->copy && !data->unreadable)
        return data->decoder->copy(data->source, to, to_offset, error);
    return mfs_data_stream(data, write_piece, &(Destination){to, to_offset}, error);
}
