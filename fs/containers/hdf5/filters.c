#include "filters.h"

#include "modelfs/base/cursor.h"

#include <isa-l/igzip_lib.h>

#define WINDOW (96 << 10) /* malloc keeps blocks of this size at hand */
#define CHECKSUM_SIZE 4

static bool feed(struct inflate_state *state, const MfsBlob *in, uint64_t *fed, uint8_t *window,
                 GError **error)
{
    if (state->avail_in)
        return true;
    state->next_in = window;
    state->avail_in = (uint32_t)MIN(WINDOW, in->size - *fed);
    *fed += state->avail_in;
    return mfs_blob_read(in, *fed - state->avail_in, window, state->avail_in, error);
}

static bool inflate_blob(const MfsBlob *in, MfsBlob *out, GError **error)
{
    g_autofree struct inflate_state *state = g_new(struct inflate_state, 1);
    g_autofree uint8_t *input = g_malloc(WINDOW);
    g_autofree uint8_t *output = g_malloc(WINDOW);
    isal_inflate_init(state);
    state->crc_flag = ISAL_ZLIB;
    uint64_t made = 0;
    for (uint64_t fed = 0; state->block_state != ISAL_BLOCK_FINISH;) {
        if (!feed(state, in, &fed, input, error))
            return false;
        uint32_t offered = state->avail_in;
        bool in_place = out->memory && made < out->size;
        uint32_t room = in_place ? (uint32_t)(out->size - made) : WINDOW;
        state->next_out = in_place ? out->memory + made : output;
        state->avail_out = room;
        int status = isal_inflate(state);
        size_t size = room - state->avail_out;
        bool is_stuck =
            !size && state->avail_in == offered && state->block_state != ISAL_BLOCK_FINISH;
        if (status != ISAL_DECOMP_OK || is_stuck)
            return mfs_damaged(error, "its gzip data is damaged");
        if (!in_place && !mfs_blob_write(out, made, output, size, error))
            return false;
        made += size;
    }
    return made == out->size || mfs_damaged(error, "its stored bytes do not fit its shape");
}

static inline void interleave(uint8_t *restrict elements, const uint8_t *restrict planes,
                              size_t count, size_t width)
{
    for (size_t i = 0; i < count; i++)
#pragma GCC unroll 8
        for (size_t byte = 0; byte < width; byte++)
            elements[i * width + byte] = planes[byte * count + i];
}

/* A shuffled chunk has the first bytes of all elements, then the second, and then any remainder. */
static bool unshuffle(const MfsBlob *in, size_t width, MfsBlob *out, GError **error)
{
    size_t most = MAX(WINDOW / width, 1);
    g_autofree uint8_t *planes = g_malloc(most * width);
    g_autofree uint8_t *elements = g_malloc(most * width);
    uint64_t total = in->size / width;
    for (uint64_t first = 0; first < total; first += most) {
        size_t count = MIN(most, total - first);
        for (size_t byte = 0; byte < width; byte++)
            if (!mfs_blob_read(in, byte * total + first, planes + byte * count, count, error))
                return false;
        if (width == sizeof(float)) /* the compiler does far better with a constant */
            interleave(elements, planes, count, sizeof(float));
        else
            interleave(elements, planes, count, width);
        if (!mfs_blob_write(out, first * width, elements, count * width, error))
            return false;
    }
    return mfs_blob_read(in, total * width, planes, in->size % width, error) &&
           mfs_blob_write(out, total * width, planes, in->size % width, error);
}

static uint64_t fold(uint64_t sum)
{
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return sum;
}

/* Fletcher's sums of big-endian 16-bit words follow the data, which this leaves in `blob`. */
static bool strip_checksum(MfsBlob *blob, GError **error)
{
    g_autofree uint8_t *bytes = g_malloc(WINDOW + 1);
    uint64_t size = blob->size - MIN(blob->size, CHECKSUM_SIZE);
    uint64_t low = 0;
    uint64_t high = 0;
    for (uint64_t at = 0; at < size; at += WINDOW, low = fold(low), high = fold(high)) {
        size_t count = MIN(WINDOW, size - at);
        if (!mfs_blob_read(blob, at, bytes, count, error))
            return false;
        bytes[count] = 0;
        for (size_t i = 0; i < count; i += 2) {
            low += (unsigned)bytes[i] << 8 | bytes[i + 1];
            high += low;
        }
    }
    if (!mfs_blob_read(blob, size, bytes, CHECKSUM_SIZE, error))
        return false;
    blob->size = size;
    MfsCursor cursor = mfs_cursor(bytes, CHECKSUM_SIZE);
    uint64_t stored = mfs_cursor_uint(&cursor, CHECKSUM_SIZE);
    /* Before version 1.6.3, libhdf5 swapped the bytes of each sum. */
    uint64_t swapped = (stored & 0x00ff00ff) << 8 | (stored >> 8 & 0x00ff00ff);
    uint64_t sum = high << 16 | low;
    return sum == stored || sum == swapped ||
           mfs_damaged(error, "its Fletcher-32 checksum does not match");
}

/* Whether `filter` is among those before `end` that the chunk went through. */
static bool comes_before(const MfsHdf5Pipeline *pipeline, uint64_t skipped, size_t end,
                         MfsHdf5Filter filter)
{
    for (size_t i = 0; i < end; i++)
        if (pipeline->filters[i] == filter && !(skipped >> i & 1))
            return true;
    return false;
}

static bool undo(const MfsHdf5Pipeline *pipeline, uint64_t skipped, size_t index, MfsBlob *chunk,
                 GError **error)
{
    MfsHdf5Filter filter = pipeline->filters[index];
    if (filter == MFS_HDF5_FILTER_FLETCHER32)
        return strip_checksum(chunk, error);
    uint64_t size = chunk->size;
    if (filter == MFS_HDF5_FILTER_DEFLATE)
        size = pipeline->chunk_size +
               comes_before(pipeline, skipped, index, MFS_HDF5_FILTER_FLETCHER32) * CHECKSUM_SIZE;

    g_auto(MfsBlob) in = *chunk;
    *chunk = (MfsBlob){0};
    if (!mfs_blob_init(chunk, size, error))
        return false;
    return filter == MFS_HDF5_FILTER_DEFLATE ? inflate_blob(&in, chunk, error)
                                             : unshuffle(&in, pipeline->width, chunk, error);
}

bool mfs_hdf5_unfilter(const MfsHdf5Pipeline *pipeline, uint64_t skipped, MfsBlob *chunk,
                       GError **error)
{
    for (size_t index = pipeline->count; index-- > 0;)
        if (!(skipped >> index & 1) && !undo(pipeline, skipped, index, chunk, error))
            return false;
    return chunk->size == pipeline->chunk_size ||
           mfs_damaged(error, "its stored bytes do not fit its shape");
}
