/* Reads and writes tensors of fixed width, whose bytes may be swapped or spread over slices. */
#include "checksum.h"
#include "internal.h"
#include "slice.h"

#include "modelfs/base/progress.h"

#include <string.h>

enum { CHUNK_SIZE = 1 << 20 };

/* The width of the numbers whose bytes are reversed: a complex element has two. */
static size_t swap_width(const MfsBundleRecord *record)
{
    MfsDtype dtype = record->entry.tensor.dtype;
    if (!record->bundle->big_endian)
        return 1;
    bool is_complex = dtype == MFS_DTYPE_COMPLEX64 || dtype == MFS_DTYPE_COMPLEX128;
    return mfs_dtype_width(dtype) / (is_complex ? 2 : 1);
}

/* The part of a piece that lies within a range of its tensor. */
typedef struct {
    MfsSlice slice;
    uint64_t range_offset;
    uint64_t position; /* within the piece */
    size_t size;
} Overlap;

static Overlap overlap_of(const MfsBundleRecord *record, const MfsBundlePiece *piece,
                          uint64_t offset, size_t size)
{
    const MfsTensor *tensor = &record->entry.tensor;
    MfsSlice slice = {tensor->shape, mfs_dtype_width(tensor->dtype), piece->start, piece->length};
    uint64_t position = mfs_slice_bytes_before(&slice, offset);
    return (Overlap){slice, offset, position,
                     mfs_slice_bytes_before(&slice, offset + size) - position};
}

typedef enum { INTO_RANGE, INTO_PIECE } Direction;

static void copy_overlap(const Overlap *overlap, uint8_t *range, uint8_t *piece, Direction where)
{
    uint64_t run = 0;
    for (size_t done = 0; done < overlap->size; done += run) {
        uint64_t offset = mfs_slice_locate(&overlap->slice, overlap->position + done, &run);
        run = MIN(run, overlap->size - done);
        if (where == INTO_RANGE)
            memcpy(range + (offset - overlap->range_offset), piece + done, run);
        else
            memcpy(piece + done, range + (offset - overlap->range_offset), run);
    }
}

static bool read_pieces(const MfsBundleRecord *record, uint64_t offset, uint8_t *range, size_t size,
                        GError **error)
{
    g_autofree uint8_t *stored = g_malloc(size);
    uint64_t covered = 0;
    for (size_t i = 0; i < record->piece_count; i++) {
        Overlap overlap = overlap_of(record, &record->pieces[i], offset, size);
        if (overlap.size == 0)
            continue;
        MfsData data = mfs_bundle_piece_data(record, &record->pieces[i]);
        if (!mfs_data_read(&data, overlap.position, stored, overlap.size, error))
            return false;
        copy_overlap(&overlap, range, stored, INTO_RANGE);
        covered += overlap.size;
    }
    if (covered != size)
        return mfs_damaged(error, "%s: the slices of %s overlap", record->bundle->index_name,
                           record->entry.key);
    return true;
}

static bool read_numbers(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    const MfsBundleRecord *record = source;
    size_t width = swap_width(record);
    size_t lead = offset % width;
    size_t whole_size = (lead + size + width - 1) / width * width;
    g_autofree uint8_t *whole = g_malloc0(whole_size);
    if (!read_pieces(record, offset - lead, whole, whole_size, error))
        return false;
    mfs_tensor_swap_bytes(whole, whole_size, width);
    memcpy(buffer, whole + lead, size);
    return true;
}

const MfsDecoder mfs_bundle_number_decoder = {.read = read_numbers};

bool mfs_bundle_write_numbers(const MfsBundleRecord *record, const MfsData *values,
                              MfsBundlePieceTarget *targets, GError **error)
{
    uint64_t total = mfs_data_size(values);
    g_autofree uint8_t *range = g_malloc(MIN(total, CHUNK_SIZE));
    g_autofree uint8_t *stored = g_malloc(MIN(total, CHUNK_SIZE));
    for (uint64_t offset = 0; offset < total; offset += CHUNK_SIZE) {
        size_t size = MIN(total - offset, CHUNK_SIZE);
        if (!mfs_data_read(values, offset, range, size, error) ||
            !mfs_progress_advance(size, error))
            return false;
        mfs_tensor_swap_bytes(range, size, swap_width(record));
        for (size_t i = 0; i < record->piece_count; i++) {
            Overlap overlap = overlap_of(record, &record->pieces[i], offset, size);
            copy_overlap(&overlap, range, stored, INTO_PIECE);
            targets[i].crc = mfs_crc32c(targets[i].crc, stored, overlap.size);
            if (!mfs_file_write(targets[i].file, targets[i].offset + overlap.position, stored,
                                overlap.size, error))
                return false;
        }
    }
    return true;
}
