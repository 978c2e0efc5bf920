#include "dataset.h"

#include <string.h>

#define PIECE_BYTES (1 << 20)
#define PIECE_CHUNKS 512 /* the library takes some KiB for each chunk that a transfer touches */

static const char *why_outside(hid_t properties)
{
    if (H5Pget_layout(properties) == H5D_VIRTUAL)
        return "it is a virtual dataset, whose sources are never opened";
    if (H5Pget_external_count(properties) != 0)
        return "its values are in external storage, which is never opened";
    return NULL;
}

bool mfs_dataset_init(MfsDataset *dataset, hid_t id, GError **error)
{
    *dataset = (MfsDataset){.id = id, .properties = H5Dget_create_plist(id)};
    if (!mfs_library_check(dataset->properties, error))
        return false;
    const char *why = why_outside(dataset->properties);
    if (why)
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "%s", why);

    g_auto(MfsHid) stored_type = H5Dget_type(id);
    dataset->info = mfs_type_inspect(stored_type);
    dataset->type = mfs_type_for_transfer(stored_type, &dataset->info);
    dataset->space = H5Dget_space(id);
    if (!mfs_library_check(dataset->type, error) ||
        !mfs_space_shape(dataset->space, dataset->dims, &dataset->shape, error))
        return false;

    dataset->is_chunked = mfs_layout_chunk(dataset->properties, dataset->chunk);
    for (int axis = 0; !dataset->is_chunked && axis < dataset->shape.rank; axis++)
        dataset->chunk[axis] = 1;
    MfsShape chunk = {MAX(dataset->shape.rank, 0), dataset->chunk};
    if (!mfs_shape_size(chunk, dataset->info.width, &dataset->chunk_size, error))
        return false;
    return dataset->chunk_size || mfs_damaged(error, "its chunks or its elements have no size");
}

void mfs_dataset_clear(MfsDataset *dataset)
{
    mfs_hid_release(&dataset->type);
    mfs_hid_release(&dataset->space);
    mfs_hid_release(&dataset->properties);
    mfs_hid_release(&dataset->id);
}

bool mfs_dataset_read(const MfsDataset *dataset, const MfsBox *box, const uint64_t *room,
                      void *buffer, GError **error)
{
    MfsBox corner = *box;
    memset(corner.start, 0, sizeof corner.start);
    g_auto(MfsHid) memory = mfs_space_new((MfsShape){box->rank, room});
    if (!mfs_space_select(memory, &corner, error) || !mfs_space_select(dataset->space, box, error))
        return false;
    mfs_worker_allow(MIN(dataset->chunk_size, MFS_HDF5_MAX_LIBRARY_CHUNK));
    return mfs_library_check(
        H5Dread(dataset->id, dataset->type, memory, dataset->space, H5P_DEFAULT, buffer), error);
}

bool mfs_dataset_write(const MfsDataset *dataset, const MfsBox *box, const void *elements,
                       GError **error)
{
    g_auto(MfsHid) memory = mfs_space_new((MfsShape){box->rank, box->count});
    if (!mfs_space_select(dataset->space, box, error))
        return false;
    mfs_worker_allow(4 * MAX(dataset->chunk_size, PIECE_BYTES));
    return mfs_library_check(
        H5Dwrite(dataset->id, dataset->type, memory, dataset->space, H5P_DEFAULT, elements), error);
}

uint64_t mfs_dataset_piece(const MfsDataset *dataset)
{
    uint64_t bytes = PIECE_BYTES;
    if (dataset->is_chunked && dataset->chunk_size < PIECE_BYTES / PIECE_CHUNKS)
        bytes = dataset->chunk_size * PIECE_CHUNKS;
    return MAX(bytes / dataset->info.width, 1);
}
