/* Reads a run of a chunked dataset's elements from just the chunks that hold them. */
#include "values.h"

#include <inttypes.h>
#include <string.h>

#define CHUNKS_A_REQUEST 512
#define MAX_WORK_GIB 2 /* to decode for one read, which must not take long */
#define WINDOW (96 << 10)

typedef struct {
    MfsHdf5Chunk chunk; /* as stored */
    uint64_t skipped;   /* filters */
} Location;

typedef struct {
    const MfsHdf5Values *values;
    MfsBox box;   /* the part of the run that is being read */
    char *buffer; /* for `box` */
    uint64_t work;
    uint64_t numbers[CHUNKS_A_REQUEST]; /* of some chunks that `box` touches */
    size_t count;
    Location locations[CHUNKS_A_REQUEST];
    size_t located; /* the chunks before this are located or done with */
} Reader;

static bool take_location(void *context, MfsCursor *reply, GError **error)
{
    Reader *reader = context;
    const MfsHdf5 *hdf5 = reader->values->hdf5;
    reply->failed |= reader->located == reader->count;
    if (reply->failed)
        return true;
    Location *location = &reader->locations[reader->located++];
    location->chunk.is_fill = mfs_cursor_varint(reply) == MFS_HDF5_CHUNK_ABSENT;
    if (location->chunk.is_fill) {
        size_t size;
        const char *element = mfs_message_bytes(reply, &size);
        location->chunk.blob = (MfsBlob){.memory = g_memdup2(element, size), .size = size};
        reply->failed |= size != reader->values->width;
        return true;
    }
    uint64_t offset = mfs_cursor_varint(reply);
    uint64_t size = mfs_cursor_varint(reply);
    location->skipped = mfs_cursor_varint(reply);
    location->chunk.blob = mfs_blob_of_range(hdf5->file, hdf5->offset + offset, size);
    return (offset <= hdf5->size && size <= hdf5->size - offset) ||
           mfs_damaged(error, "a chunk lies past the end of the file");
}

/* A chunk that is not in the cache is seldom the only one, so all the rest are asked for too. */
static bool locate_from(Reader *reader, size_t index, GError **error)
{
    g_autoptr(GByteArray) request = mfs_hdf5_values_request(reader->values, MFS_HDF5_LOCATE);
    for (size_t i = index; i < reader->count; i++)
        mfs_message_add_number(request, reader->numbers[i]);
    reader->located = index;
    return mfs_hdf5_ask(reader->values->hdf5, MFS_HDF5_QUICK, request, take_location, reader,
                        error) &&
           (reader->located == reader->count || mfs_damaged(error, "libhdf5 left chunks out"));
}

static bool count_work(Reader *reader, GError **error)
{
    reader->work += reader->values->pipeline.chunk_size;
    return reader->work <= (uint64_t)MAX_WORK_GIB << 30 ||
           mfs_fail(error, MFS_ERROR_LIMIT,
                    "its chunks cut across its rows, so that one read is past the limit of %d GiB "
                    "to decode; make them smaller with h5repack",
                    MAX_WORK_GIB);
}

static bool decode(Reader *reader, size_t index, GError **error)
{
    const MfsHdf5Values *values = reader->values;
    const MfsHdf5Pipeline *pipeline = &values->pipeline;
    Location *location = &reader->locations[index];
    if (values->storage == MFS_HDF5_STORAGE_LIBRARY_CHUNKS) {
        g_autoptr(GByteArray) request = mfs_hdf5_values_request(values, MFS_HDF5_READ_CHUNK);
        mfs_message_add_number(request, reader->numbers[index]);
        return count_work(reader, error) &&
               mfs_blob_init(&location->chunk.blob, pipeline->chunk_size, pipeline->to_disk,
                             error) &&
               mfs_hdf5_values_fetch(values, MFS_HDF5_SLOW, request, &location->chunk.blob, error);
    }
    if (index >= reader->located && !locate_from(reader, index, error))
        return false;
    if (location->chunk.is_fill)
        return true;
    return (!pipeline->count || count_work(reader, error)) &&
           mfs_hdf5_unfilter(pipeline, location->skipped, &location->chunk.blob, error);
}

/* Reads a blob in rising order, with few system calls however short the runs. */
typedef struct {
    const MfsBlob *blob;
    uint64_t end; /* of all that will be wanted */
    uint8_t *bytes;
    uint64_t start;
    size_t size;
} Window;

static bool window_read(Window *window, uint64_t at, void *buffer, size_t size, GError **error)
{
    if (window->blob->memory || size >= WINDOW / 2)
        return mfs_blob_read(window->blob, at, buffer, size, error);
    if (at + size > window->start + window->size) {
        window->start = at;
        window->size = MIN(WINDOW, window->end - at);
        if (!mfs_blob_read(window->blob, at, window->bytes, window->size, error))
            return false;
    }
    memcpy(buffer, window->bytes + (at - window->start), size);
    return true;
}

static void repeat(char *buffer, size_t size, const MfsBlob *element)
{
    memcpy(buffer, element->memory, element->size);
    for (size_t done = element->size; done < size; done *= 2)
        memcpy(buffer + done, buffer, MIN(done, size - done));
}

static uint64_t element_in(const MfsBox *box, const uint64_t *at)
{
    uint64_t element = 0;
    for (int axis = 0; axis < box->rank; axis++)
        element = element * box->count[axis] + at[axis] - box->start[axis];
    return element;
}

/* Copies what the chunk and the box have in common. A chunk at an edge is stored at full size. */
static bool copy_overlap(const Reader *reader, uint64_t number, const MfsHdf5Chunk *chunk,
                         GError **error)
{
    const MfsHdf5Values *values = reader->values;
    const MfsBox *box = &reader->box;
    MfsBox tile;
    MfsBox common = {box->rank};
    uint64_t at[MFS_MAX_RANK];
    uint64_t last[MFS_MAX_RANK];
    mfs_box_of_tile(values->shape, values->chunk, number, &tile);
    for (int axis = 0; axis < box->rank; axis++) {
        tile.count[axis] = values->chunk[axis];
        at[axis] = common.start[axis] = MAX(tile.start[axis], box->start[axis]);
        last[axis] =
            MIN(tile.start[axis] + tile.count[axis], box->start[axis] + box->count[axis]) - 1;
        common.count[axis] = last[axis] + 1 - at[axis];
    }
    size_t run = values->width;
    int axes = box->rank;
    for (bool is_whole = true; axes > 0 && is_whole; run *= common.count[axes]) {
        axes--;
        is_whole = common.count[axes] == tile.count[axes] && common.count[axes] == box->count[axes];
    }

    g_autofree uint8_t *bytes = chunk->blob.memory ? NULL : g_malloc(WINDOW);
    Window window = {&chunk->blob, (element_in(&tile, last) + 1) * values->width, bytes};
    do {
        char *to = reader->buffer + element_in(box, at) * values->width;
        if (chunk->is_fill)
            repeat(to, run, &chunk->blob);
        else if (!window_read(&window, element_in(&tile, at) * values->width, to, run, error))
            return false;
    } while (mfs_box_step(&common, axes, at));
    return true;
}

static bool read_chunk(Reader *reader, size_t index, GError **error)
{
    uint64_t number = reader->numbers[index];
    const MfsHdf5Chunk *chunk = mfs_hdf5_cache_get(reader->values, number);
    if (!chunk) {
        if (!decode(reader, index, error))
            return mfs_fail_within(error, "chunk %" PRIu64 ": ", number);
        chunk = mfs_hdf5_cache_put(reader->values, number, &reader->locations[index].chunk);
    }
    bool ok = copy_overlap(reader, number, chunk, error);
    mfs_hdf5_cache_release(chunk);
    return ok;
}

static bool read_chunks(Reader *reader, GError **error)
{
    memset(reader->locations, 0, reader->count * sizeof *reader->locations);
    reader->located = 0;
    bool ok = true;
    for (size_t i = 0; i < reader->count; i++) {
        ok = ok && read_chunk(reader, i, error);
        mfs_blob_clear(&reader->locations[i].chunk.blob);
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
    for (bool more = true; more;) {
        reader->numbers[reader->count++] = mfs_grid_element(box->rank, grid, at);
        more = mfs_box_step(&touched, box->rank, at);
        if ((!more || reader->count == CHUNKS_A_REQUEST) && !read_chunks(reader, error))
            return false;
    }
    return true;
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
