/* Makes a tensor of a dataset's record, and reads those that need decoding. */
#include "values.h"

#include <string.h>

#define BAND_DISK_LIMIT (4ULL << 30)
#define HOLLOW_SIZE (4ULL << 30) /* of fill values, that take too long to go through */

MfsTensor mfs_hdf5_unreadable(const char *why)
{
    return (MfsTensor){MFS_DTYPE_OPAQUE, {MFS_RANK_NULL}, {.unreadable = why}};
}

static bool read_stored(MfsHdf5Values *values, uint64_t first, uint64_t count, void *buffer,
                        GError **error)
{
    if (values->storage == MFS_HDF5_STORAGE_RANGE)
        return mfs_file_read(values->hdf5->file, values->offset + first * values->width, buffer,
                             count * values->width, error);
    if (values->storage == MFS_HDF5_STORAGE_LIBRARY) {
        g_autoptr(GByteArray) request = mfs_hdf5_values_request(values, MFS_HDF5_READ_VALUES);
        mfs_message_add_number(request, first);
        mfs_message_add_number(request, count);
        MfsBlob blob = {.memory = buffer, .size = count * values->width};
        return mfs_hdf5_values_fetch(values, MFS_HDF5_QUICK, request, &blob, error);
    }
    MFS_LOCK_SCOPE(&values->lock);
    return mfs_hdf5_read_chunked(values, first, count, buffer, error);
}

static bool read_bytes(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    MfsHdf5Values *values = source;
    size_t lead = offset % values->width;
    uint64_t count = mfs_grid_tiles(lead + size, values->width);
    g_autofree char *wider = count * values->width > size ? g_malloc(count * values->width) : NULL;
    char *elements = wider ? wider : buffer;
    if (!read_stored(values, offset / values->width, count, elements, error))
        return false;
    mfs_tensor_swap_bytes(elements, count * values->width, values->swap);
    if (wider)
        memcpy(buffer, wider + lead, size);
    return true;
}

static const MfsDecoder decoder = {.read = read_bytes};

/* A reader leaves a chunk, and comes back, once for each row of it on its first long axis. */
static uint64_t band_size(const MfsHdf5Values *values)
{
    uint64_t size = values->pipeline.chunk_size;
    bool comes_back = false;
    for (int axis = 0; axis < values->shape.rank; axis++) {
        uint64_t length = values->shape.dims[axis];
        if (comes_back &&
            !g_uint64_checked_mul(&size, size, mfs_grid_tiles(length, values->chunk[axis])))
            return BAND_DISK_LIMIT;
        comes_back |= MIN(length, values->chunk[axis]) > 1;
    }
    return MIN(size, BAND_DISK_LIMIT);
}

static void take_chunking(MfsHdf5Values *values, MfsCursor *reply)
{
    int rank = MAX(values->shape.rank, 0);
    uint64_t *chunk = mfs_hdf5_alloc(values->hdf5, (size_t)rank, sizeof *chunk);
    for (int axis = 0; axis < rank; axis++)
        chunk[axis] = mfs_cursor_varint(reply);
    values->chunk = chunk;

    MfsHdf5Pipeline *pipeline = &values->pipeline;
    pipeline->width = values->width;
    if (values->storage == MFS_HDF5_STORAGE_OWN_CHUNKS)
        pipeline->count = mfs_message_choice(reply, MFS_HDF5_MAX_OWN_FILTERS + 1);
    for (size_t i = 0; i < pipeline->count; i++)
        pipeline->filters[i] = mfs_message_choice(reply, MFS_HDF5_FILTER_FLETCHER32 + 1);
    mfs_shape_size((MfsShape){rank, chunk}, values->width, &pipeline->chunk_size, NULL);
    reply->failed |= pipeline->chunk_size == 0;
    if (!reply->failed)
        values->band_size = band_size(values);
}

static MfsData keep(const MfsHdf5Values *values, const MfsDecoder *how, uint64_t size)
{
    MfsHdf5Values *kept = g_memdup2(values, sizeof *values);
    pthread_mutex_init(&kept->lock, NULL);
    kept->text_size = MFS_SIZE_UNKNOWN;
    g_ptr_array_add(values->hdf5->values, kept);
    bool is_hollow = how == &decoder && size > HOLLOW_SIZE + mfs_hdf5_most_content(values->hdf5);
    return (MfsData){.size = size, .decoder = how, .source = kept, .is_hollow = is_hollow};
}

void mfs_hdf5_values_free(MfsHdf5Values *values)
{
    pthread_mutex_destroy(&values->lock);
    g_free(values);
}

static MfsData data_of_range(MfsHdf5Values *values, uint64_t offset, uint64_t size)
{
    const MfsHdf5 *hdf5 = values->hdf5;
    if (offset > hdf5->size || size > hdf5->size - offset)
        return (MfsData){size, .unreadable = "its values lie past the end of the file"};
    values->offset = hdf5->offset + offset;
    return values->swap ? keep(values, &decoder, size)
                        : mfs_data_of_range(hdf5->file, values->offset, size);
}

static MfsData take_storage(MfsHdf5Values *values, MfsDtype dtype, MfsCursor *reply)
{
    uint64_t offset = 0;
    const char *why = NULL;
    values->storage = mfs_message_choice(reply, MFS_HDF5_STORAGE_COUNT);
    if (values->storage == MFS_HDF5_STORAGE_RANGE)
        offset = mfs_cursor_varint(reply);
    else if (values->storage == MFS_HDF5_STORAGE_UNREADABLE)
        why = g_string_chunk_insert_const(values->hdf5->strings, mfs_message_text(reply));
    else if (values->storage == MFS_HDF5_STORAGE_OWN_CHUNKS ||
             values->storage == MFS_HDF5_STORAGE_LIBRARY_CHUNKS)
        take_chunking(values, reply);

    uint64_t size;
    if (!mfs_shape_size(values->shape, values->width, &size, NULL))
        return (MfsData){.unreadable = "its shape has more elements than a file can hold"};
    if (why || size == 0)
        return (MfsData){dtype == MFS_DTYPE_STRING ? 0 : size, .unreadable = why};
    if (values->storage == MFS_HDF5_STORAGE_RANGE)
        return data_of_range(values, offset, size);
    reply->failed |= values->width > MFS_HDF5_MAX_LIBRARY_CHUNK;
    if (values->storage != MFS_HDF5_STORAGE_STRINGS)
        return keep(values, &decoder, size);
    if (size > mfs_hdf5_most_content(values->hdf5))
        return (MfsData){.unreadable = "it declares far more strings than the file can hold"};
    return keep(values, &mfs_hdf5_string_decoder, MFS_SIZE_UNKNOWN);
}

MfsTensor mfs_hdf5_values_take(MfsHdf5 *hdf5, uint64_t address, MfsCursor *reply)
{
    MfsDtype dtype = mfs_message_choice(reply, MFS_DTYPE_COUNT);
    MfsHdf5Values values = {hdf5, address};
    values.width = mfs_message_choice(reply, UINT32_MAX);
    values.swap = mfs_message_choice(reply, sizeof(uint64_t) + 1);
    reply->failed |= mfs_dtype_width(dtype) ? mfs_dtype_width(dtype) != values.width : values.swap;

    uint64_t dims[MFS_MAX_RANK];
    values.shape = mfs_message_shape(reply, dims);
    uint64_t *kept = mfs_hdf5_alloc(hdf5, (size_t)MAX(values.shape.rank, 0), sizeof *kept);
    values.shape.dims = kept ? memcpy(kept, dims, (size_t)values.shape.rank * sizeof *kept) : NULL;
    return (MfsTensor){dtype, values.shape, take_storage(&values, dtype, reply)};
}

static bool discard(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const void *bytes,
                    G_GNUC_UNUSED size_t size, G_GNUC_UNUSED GError **error)
{
    return true;
}

bool mfs_hdf5_verify_data(const MfsData *data, GError **error)
{
    const MfsHdf5Values *values =
        data->decoder == &decoder && !data->is_hollow ? data->source : NULL;
    if (!values || (values->storage != MFS_HDF5_STORAGE_LIBRARY_CHUNKS && !values->pipeline.count))
        return true;
    return mfs_data_stream(data, discard, NULL, error);
}
