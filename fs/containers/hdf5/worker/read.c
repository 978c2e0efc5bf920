/* Finds or reads the values that are no plain range of the file. */
#include "dataset.h"
#include "requests.h"

#include <errno.h>

#define REPLY_PIECE (256 << 10)
#define STRINGS_AT_A_TIME 1024

static bool open_dataset(MfsSource *source, MfsCursor *request, MfsDataset *dataset, GError **error)
{
    hid_t id = mfs_object_open(source->file, mfs_cursor_varint(request));
    return mfs_dataset_init(dataset, id, error);
}

static void reply_bytes(const void *bytes, size_t size)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    for (size_t done = 0; done < size; done += REPLY_PIECE) {
        mfs_message_add_bytes(record, (const char *)bytes + done, MIN(REPLY_PIECE, size - done));
        mfs_worker_reply(record);
    }
}

/* Zeroed, as the library leaves alone what has neither storage nor a fill value. */
static void *new_buffer(uint64_t size, GError **error)
{
    void *buffer = g_try_malloc0(size);
    if (!buffer)
        mfs_error_set_errno(error, ENOMEM, "cannot decode it");
    return buffer;
}

/*
 * H5Dget_chunk_info_by_coord() walks the whole index in most versions. A raw read looks the chunk
 * up properly, so we start one, and the driver notes where it would have read.
 */
static bool probe_chunk(MfsImage *image, hid_t dataset, const MfsBox *box, uint32_t *skipped)
{
    hsize_t corner[H5S_MAX_RANK + 1] = {0};
    for (int axis = 0; axis < box->rank; axis++)
        corner[axis] = box->start[axis];
    hsize_t size = 0;
    if (H5Dget_chunk_storage_size(dataset, corner, &size) < 0 || size == 0)
        return false;
    char untouched;
    image->probing = true;
    image->probed.size = 0;
#if H5_VERSION_GE(2, 0, 0)
    herr_t status =
        H5Dread_chunk2(dataset, H5P_DEFAULT, corner, skipped, &untouched, &(size_t){size});
#else
    herr_t status = H5Dread_chunk(dataset, H5P_DEFAULT, corner, skipped, &untouched);
#endif
    image->probing = false;
    return status >= 0 && image->probed.size;
}

/* The library does not tell an absent chunk from a damaged index, but reading one element does. */
static bool add_fill_value(MfsImage *image, const MfsDataset *dataset, MfsBox *box,
                           GByteArray *record, GError **error)
{
    mfs_library_forget_error();
    for (int axis = 0; axis < box->rank; axis++)
        box->count[axis] = 1;
    g_autofree void *element = g_malloc0(dataset->info.width);
    uint64_t reads = image->value_reads;
    if (!mfs_dataset_read(dataset, box, box->count, element, error))
        return false;
    if (image->value_reads != reads)
        return mfs_damaged(error, "its index of chunks contradicts itself");
    mfs_message_add_number(record, MFS_HDF5_CHUNK_ABSENT);
    mfs_message_add_bytes(record, element, dataset->info.width);
    return true;
}

bool mfs_serve_locate(MfsSource *source, MfsCursor *request, GError **error)
{
    g_auto(MfsDataset) dataset = {0};
    if (!open_dataset(source, request, &dataset, error))
        return false;
    g_autoptr(GByteArray) record = g_byte_array_new();
    while (request->left) {
        MfsBox box;
        mfs_box_of_tile(dataset.shape, dataset.chunk, mfs_cursor_varint(request), &box);
        uint32_t skipped = 0;
        if (probe_chunk(&source->image, dataset.id, &box, &skipped)) {
            mfs_message_add_number(record, MFS_HDF5_CHUNK_STORED);
            mfs_message_add_number(record, source->image.probed.offset);
            mfs_message_add_number(record, source->image.probed.size);
            mfs_message_add_number(record, skipped);
        } else if (!add_fill_value(&source->image, &dataset, &box, record, error)) {
            return false;
        }
        mfs_worker_reply(record);
    }
    return true;
}

bool mfs_serve_chunk(MfsSource *source, MfsCursor *request, GError **error)
{
    g_auto(MfsDataset) dataset = {0};
    if (!open_dataset(source, request, &dataset, error))
        return false;
    MfsBox box;
    mfs_box_of_tile(dataset.shape, dataset.chunk, mfs_cursor_varint(request), &box);
    g_autofree void *chunk = new_buffer(dataset.chunk_size, error);
    if (!chunk || !mfs_dataset_read(&dataset, &box, dataset.chunk, chunk, error))
        return false;
    reply_bytes(chunk, dataset.chunk_size);
    return true;
}

typedef void (*Replier)(const MfsDataset *dataset, void *elements, uint64_t count);

static bool read_run(const MfsDataset *dataset, uint64_t first, uint64_t count, uint64_t piece,
                     Replier reply, GError **error)
{
    for (uint64_t done = 0, taken; done < count; done += taken) {
        MfsBox box;
        taken = mfs_box_of_run(dataset->shape, first + done, MIN(piece, count - done), &box);
        g_autofree void *elements = new_buffer(taken * dataset->info.width, error);
        if (!elements || !mfs_dataset_read(dataset, &box, box.count, elements, error))
            return false;
        reply(dataset, elements, taken);
    }
    return true;
}

static void reply_values(const MfsDataset *dataset, void *elements, uint64_t count)
{
    reply_bytes(elements, count * dataset->info.width);
}

bool mfs_serve_values(MfsSource *source, MfsCursor *request, GError **error)
{
    g_auto(MfsDataset) dataset = {0};
    if (!open_dataset(source, request, &dataset, error))
        return false;
    uint64_t first = mfs_cursor_varint(request);
    uint64_t count = mfs_cursor_varint(request);
    return read_run(&dataset, first, count, mfs_dataset_piece(&dataset), reply_values, error);
}

static void reply_strings(const MfsDataset *dataset, void *elements, uint64_t count)
{
    MfsStringType type = mfs_string_type(dataset->type);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (uint64_t i = 0; i < count; i++) {
        size_t size;
        const char *text = mfs_string_at(&type, (char *)elements + i * type.width, &size);
        mfs_tensor_append_string(lines, text, size);
    }
    g_auto(MfsHid) space = mfs_space_new((MfsShape){1, &count});
    mfs_type_reclaim(dataset->type, space, elements);
    reply_bytes(lines->str, lines->len);
}

bool mfs_serve_strings(MfsSource *source, MfsCursor *request, GError **error)
{
    g_auto(MfsDataset) dataset = {0};
    uint64_t count;
    if (!open_dataset(source, request, &dataset, error) ||
        !mfs_shape_size(dataset.shape, 1, &count, error))
        return false;
    uint64_t piece = mfs_dataset_piece(&dataset);
    if (dataset.info.is_variable)
        piece = MIN(piece, STRINGS_AT_A_TIME);
    /* A chunk too large for the library's cache is decoded again for each piece of it. */
    piece = MAX(piece, dataset.chunk_size / dataset.info.width);
    return read_run(&dataset, 0, count, piece, reply_strings, error);
}
