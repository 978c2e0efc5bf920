/* Reads a run of a chunked dataset's elements from just the chunks that hold them. */
#include "values.h"

#include "modelfs/base/parallel.h"

#include <inttypes.h>

#define CHUNKS_A_REQUEST 512
#define MAX_WORK_GIB 2         /* to decode for one read, which must not take long */
#define LEAST_SHARE (48 << 10) /* to decode, that is worth starting a thread */
#define MOST_THREADS 3
#define DECODING_MEMORY (16 << 20) /* for the chunks that all readers are decoding at once */

/* A chunk that is not in the cache. */
typedef struct {
    uint64_t number;
    MfsHdf5Chunk chunk; /* as stored, and then decoded */
    uint64_t skipped;   /* filters */
    GError *error;
} Missing;

typedef struct {
    const MfsHdf5Values *values;
    MfsBox box;   /* the part of the run that is being read */
    char *buffer; /* for `box` */
    Missing missing[CHUNKS_A_REQUEST];
    size_t count;
    size_t located;
    atomic_size_t next;       /* to decode */
    _Atomic uint64_t decoded; /* bytes */
} Reader;

static bool take_location(void *context, MfsCursor *reply, GError **error)
{
    Reader *reader = context;
    const MfsHdf5 *hdf5 = reader->values->hdf5;
    reply->failed |= reader->located == reader->count;
    if (reply->failed)
        return true;
    Missing *missing = &reader->missing[reader->located++];
    missing->chunk.is_fill = mfs_cursor_varint(reply) == MFS_HDF5_CHUNK_ABSENT;
    if (missing->chunk.is_fill) {
        size_t size;
        const char *element = mfs_message_bytes(reply, &size);
        missing->chunk.blob = (MfsBlob){.memory = g_memdup2(element, size), .size = size};
        reply->failed |= size != reader->values->width;
        return true;
    }
    uint64_t offset = mfs_cursor_varint(reply);
    uint64_t size = mfs_cursor_varint(reply);
    missing->skipped = mfs_cursor_varint(reply);
    missing->chunk.blob = mfs_blob_of_range(hdf5->file, hdf5->offset + offset, size);
    return (offset <= hdf5->size && size <= hdf5->size - offset) ||
           mfs_damaged(error, "a chunk lies past the end of the file");
}

static bool locate(Reader *reader, GError **error)
{
    g_autoptr(GByteArray) request = mfs_hdf5_values_request(reader->values, MFS_HDF5_LOCATE);
    for (size_t i = 0; i < reader->count; i++)
        mfs_message_add_number(request, reader->missing[i].number);
    reader->located = 0;
    return mfs_hdf5_ask(reader->values->hdf5, MFS_HDF5_QUICK, request, take_location, reader,
                        error) &&
           (reader->located == reader->count || mfs_damaged(error, "libhdf5 left chunks out"));
}

static bool count_work(Reader *reader, GError **error)
{
    uint64_t size = reader->values->pipeline.chunk_size;
    return atomic_fetch_add(&reader->decoded, size) + size <= (uint64_t)MAX_WORK_GIB << 30 ||
           mfs_fail(error, MFS_ERROR_LIMIT,
                    "its chunks cut across its rows, so that one read is past the limit of %d GiB "
                    "to decode; make them smaller with h5repack",
                    MAX_WORK_GIB);
}

static bool decode(Reader *reader, Missing *missing, GError **error)
{
    const MfsHdf5Values *values = reader->values;
    const MfsHdf5Pipeline *pipeline = &values->pipeline;
    if (values->storage == MFS_HDF5_STORAGE_LIBRARY_CHUNKS) {
        g_autoptr(GByteArray) request = mfs_hdf5_values_request(values, MFS_HDF5_READ_CHUNK);
        mfs_message_add_number(request, missing->number);
        return count_work(reader, error) &&
               mfs_blob_init(&missing->chunk.blob, pipeline->chunk_size, error) &&
               mfs_hdf5_values_fetch(values, MFS_HDF5_SLOW, request, &missing->chunk.blob, error);
    }
    if (missing->chunk.is_fill)
        return true;
    return (!pipeline->count || count_work(reader, error)) &&
           mfs_hdf5_unfilter(pipeline, missing->skipped, &missing->chunk.blob, error);
}

/* Copies from the chunk, and releases it. */
static bool use_chunk(Reader *reader, uint64_t number, const MfsHdf5Chunk *chunk, GError **error)
{
    uint64_t copied = 0;
    bool ok = mfs_hdf5_copy_overlap(reader->values, number, chunk, &reader->box, reader->buffer,
                                    &copied, error);
    mfs_hdf5_cache_release(chunk, copied);
    return ok;
}

static bool read_missing(Reader *reader, Missing *missing, GError **error)
{
    const MfsHdf5Values *values = reader->values;
    if (!decode(reader, missing, error))
        return mfs_fail_within(error, "chunk %" PRIu64 ": ", missing->number);
    MfsBox tile;
    mfs_box_of_tile(values->shape, values->chunk, missing->number, &tile);
    mfs_shape_size((MfsShape){tile.rank, tile.count}, values->width, &missing->chunk.unread, NULL);
    const MfsHdf5Chunk *chunk = mfs_hdf5_cache_put(values, missing->number, &missing->chunk);
    return use_chunk(reader, missing->number, chunk, error);
}

static struct {
    pthread_mutex_t lock;
    pthread_cond_t freed;
    uint64_t used;
} decoding = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void reserve_memory(uint64_t size)
{
    MFS_LOCK_SCOPE(&decoding.lock);
    while (decoding.used + size > DECODING_MEMORY)
        pthread_cond_wait(&decoding.freed, &decoding.lock);
    decoding.used += size;
}

static void release_memory(uint64_t size)
{
    MFS_LOCK_SCOPE(&decoding.lock);
    decoding.used -= size;
    pthread_cond_broadcast(&decoding.freed);
}

static void *work(void *context)
{
    Reader *reader = context;
    /* A filter holds its input and its output. A chunk past the limit lies on disk. */
    uint64_t size = reader->values->pipeline.chunk_size;
    uint64_t memory = size <= MFS_BLOB_MEMORY_LIMIT ? 2 * size : 0;
    reserve_memory(memory);
    for (size_t i; (i = atomic_fetch_add(&reader->next, 1)) < reader->count;)
        if (!read_missing(reader, &reader->missing[i], &reader->missing[i].error))
            atomic_store(&reader->next, reader->count);
    release_memory(memory);
    return NULL;
}

static bool read_all_missing(Reader *reader, GError **error)
{
    const MfsHdf5Pipeline *pipeline = &reader->values->pipeline;
    bool ok = reader->values->storage == MFS_HDF5_STORAGE_LIBRARY_CHUNKS || locate(reader, error);
    uint64_t shares = pipeline->count ? reader->count * pipeline->chunk_size / LEAST_SHARE : 1;
    atomic_store(&reader->next, 0);
    if (ok)
        mfs_parallel_run(MIN(shares, MIN(reader->count, MOST_THREADS)), work, reader);
    for (Missing *missing = reader->missing; missing < reader->missing + reader->count; missing++) {
        if (missing->error)
            g_propagate_error(ok ? error : NULL, missing->error);
        ok = ok && !missing->error;
        mfs_blob_clear(&missing->chunk.blob);
    }
    reader->count = 0;
    return ok;
}

static bool read_box(Reader *reader, GError **error)
{
    const MfsHdf5Values *values = reader->values;
    const MfsBox *box = &reader->box;
    MfsBox touched = {box->rank};
    uint64_t grid[MFS_MAX_RANK];
    uint64_t at[MFS_MAX_RANK];
    for (int axis = 0; axis < box->rank; axis++) {
        uint64_t length = values->chunk[axis];
        grid[axis] = mfs_grid_tiles(values->shape.dims[axis], length);
        at[axis] = touched.start[axis] = box->start[axis] / length;
        touched.count[axis] =
            mfs_grid_tiles(box->start[axis] + box->count[axis], length) - at[axis];
    }
    do {
        uint64_t number = mfs_grid_element(box->rank, grid, at);
        const MfsHdf5Chunk *chunk = mfs_hdf5_cache_get(values, number);
        if (!chunk)
            reader->missing[reader->count++] = (Missing){number};
        if (chunk ? !use_chunk(reader, number, chunk, error)
                  : reader->count == CHUNKS_A_REQUEST && !read_all_missing(reader, error))
            return false;
    } while (mfs_box_step(&touched, box->rank, at));
    return !reader->count || read_all_missing(reader, error);
}

bool mfs_hdf5_read_chunked(const MfsHdf5Values *values, uint64_t first, uint64_t count,
                           void *buffer, GError **error)
{
    Reader reader = {values};
    for (uint64_t done = 0, taken; done < count; done += taken) {
        taken = mfs_box_of_run(values->shape, first + done, count - done, &reader.box);
        reader.buffer = (char *)buffer + done * values->width;
        if (!read_box(&reader, error))
            return false;
    }
    return true;
}
