#include "write.h"

#include "dataset.h"
#include "image.h"
#include "links.h"
#include "lzf_filter.h"

#include <errno.h>
#include <string.h>

typedef struct {
    const MfsDataset *dataset;
    MfsExtent values;
    uint64_t tile[MFS_MAX_RANK];
    uint64_t tile_count;
    uint64_t tile_size;
} Tiling;

/* A tile is some whole chunks, so that none is encoded twice. */
static void choose_tiles(Tiling *tiling)
{
    const MfsDataset *dataset = tiling->dataset;
    uint64_t spare = MAX(mfs_dataset_piece(dataset) * dataset->info.width / dataset->chunk_size, 1);
    tiling->tile_count = 1;
    tiling->tile_size = dataset->info.width;
    for (int axis = dataset->shape.rank - 1; axis >= 0; axis--) {
        uint64_t length = dataset->dims[axis];
        uint64_t chunks = MIN(mfs_grid_tiles(length, dataset->chunk[axis]), spare);
        spare /= chunks;
        tiling->tile[axis] = MIN(chunks * dataset->chunk[axis], length);
        tiling->tile_count *= mfs_grid_tiles(length, tiling->tile[axis]);
        tiling->tile_size *= tiling->tile[axis];
    }
}

/* Reads the new values of `box`, in the dataset's byte order, and gives their size. */
static bool gather(const Tiling *tiling, const MfsBox *box, char *buffer, size_t *size,
                   GError **error)
{
    const MfsDataset *dataset = tiling->dataset;
    size_t run = dataset->info.width;
    int axes = box->rank;
    for (bool is_whole = true; axes > 0 && is_whole; run *= box->count[axes]) {
        axes--;
        is_whole = box->count[axes] == dataset->dims[axes];
    }
    uint64_t at[MFS_MAX_RANK];
    memcpy(at, box->start, sizeof at);
    *size = 0;
    do {
        uint64_t offset = mfs_grid_element(box->rank, dataset->dims, at) * dataset->info.width;
        int errnum = mfs_extent_read(&tiling->values, offset, buffer + *size, run);
        if (errnum)
            return mfs_fail_errno(error, errnum, "cannot read the new values");
        *size += run;
        mfs_worker_step(0);
    } while (mfs_box_step(box, axes, at));
    mfs_tensor_swap_bytes(buffer, *size, dataset->info.swap);
    return true;
}

static bool check_tile(const MfsDataset *dataset, const MfsBox *box, const char *wanted,
                       size_t size, GError **error)
{
    g_autofree char *found = g_malloc0(size);
    if (!mfs_dataset_read(dataset, box, box->count, found, error))
        return false;
    return memcmp(found, wanted, size) == 0 ||
           mfs_refuse(error, "its type or its filter loses precision, and cannot hold these "
                             "values; add them as a new tensor instead");
}

static bool visit_tiles(const MfsDataset *dataset, int fd, uint64_t offset, bool only_check,
                        GError **error)
{
    Tiling tiling = {.dataset = dataset, .values = {.fd = fd, .offset = offset}};
    if (!mfs_shape_size(dataset->shape, dataset->info.width, &tiling.values.size, error))
        return false;
    if (tiling.values.size == 0)
        return true;
    choose_tiles(&tiling);
    g_autofree char *buffer = g_try_malloc(tiling.tile_size);
    if (!buffer)
        return mfs_fail_errno(error, ENOMEM, "cannot encode its chunks");
    for (uint64_t number = 0; number < tiling.tile_count; number++) {
        MfsBox box = {0};
        mfs_box_of_tile(dataset->shape, tiling.tile, number, &box);
        size_t size;
        if (!gather(&tiling, &box, buffer, &size, error) ||
            !(only_check ? check_tile(dataset, &box, buffer, size, error)
                         : mfs_dataset_write(dataset, &box, buffer, error)))
            return false;
        mfs_worker_step(only_check ? 0 : size);
    }
    return true;
}

static bool may_lose_precision(const MfsDataset *dataset)
{
    for (int i = 0, count = H5Pget_nfilters(dataset->properties); i < count; i++) {
        H5Z_filter_t id =
            H5Pget_filter2(dataset->properties, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
        if (id > H5Z_FILTER_FLETCHER32 && id != MFS_LZF_FILTER)
            return true;
    }
    return dataset->info.is_padded;
}

/* Closing writes out the chunks in the cache, so it can fail. */
static bool write_and_close(MfsDataset *dataset, int fd, uint64_t offset, GError **error)
{
    if (!visit_tiles(dataset, fd, offset, false, error))
        return false;
    herr_t closed = H5Dclose(dataset->id);
    dataset->id = H5I_INVALID_HID;
    return mfs_library_check(closed, error);
}

bool mfs_write_over(hid_t file, uint64_t address, int fd, uint64_t offset, GError **error)
{
    g_auto(MfsDataset) dataset = {0};
    if (!mfs_dataset_init(&dataset, mfs_object_open(file, address), error))
        return false;
    if (dataset.info.is_variable)
        return mfs_damaged(error, "its type has changed since it was listed");
    if (!write_and_close(&dataset, fd, offset, error))
        return false;
    g_auto(MfsDataset) written = {0};
    return !may_lose_precision(&dataset) ||
           (mfs_dataset_init(&written, mfs_object_open(file, address), error) &&
            visit_tiles(&written, fd, offset, true, error));
}

bool mfs_write_new(hid_t file, const char *path, MfsDtype dtype, MfsShape shape, int fd,
                   uint64_t offset, GError **error)
{
    if (!mfs_links_make_way(file, path, error))
        return false;
    g_auto(MfsHid) type = mfs_type_new(dtype);
    g_auto(MfsHid) space = mfs_space_new(shape);
    g_auto(MfsHid) properties = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(properties, false);
    if (fd < 0) { /* only room is made, which the parent fills */
        H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY);
        H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER);
    }
    hid_t id =
        H5Dcreate2(file, path, type, space, mfs_links_properties(path), properties, H5P_DEFAULT);
    g_auto(MfsDataset) dataset = {0};
    return mfs_dataset_init(&dataset, id, error) &&
           (fd < 0 || write_and_close(&dataset, fd, offset, error));
}
