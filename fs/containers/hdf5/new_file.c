/*
 * Writes a new file. libhdf5 only lays it out, with room for each dataset's values. Those are then
 * copied straight into place, so that they pass through no second process and no scratch file.
 */
#include "internal.h"

#include "modelfs/containers/hdf5/batch.h"

static bool lay_out(const MfsHdf5NewDataset *datasets, size_t count, MfsFile *out, GError **error)
{
    g_autoptr(MfsWorker) worker = mfs_hdf5_worker_new();
    g_autoptr(GByteArray) request = g_byte_array_new();
    mfs_message_add_number(request, MFS_HDF5_BEGIN);
    for (int field = 0; field < 2; field++)
        mfs_message_add_number(request, 0);
    if (!mfs_worker_call(worker, &(MfsWorkerCall){request, {out}}, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        mfs_message_add_number(g_byte_array_set_size(request, 0), MFS_HDF5_EDIT);
        mfs_message_add_number(request, MFS_HDF5_EDIT_CREATE);
        mfs_message_add_text(request, datasets[i].path);
        mfs_message_add_number(request, datasets[i].tensor->dtype);
        mfs_message_add_shape(request, datasets[i].tensor->shape);
        mfs_message_add_number(request, 0);
        if (!mfs_worker_call(worker, &(MfsWorkerCall){request}, error))
            return mfs_fail_within(error, "%s: ", datasets[i].path);
    }
    mfs_message_add_number(g_byte_array_set_size(request, 0), MFS_HDF5_FINISH);
    return mfs_worker_call(worker, &(MfsWorkerCall){request}, error);
}

static bool fill(const MfsHdf5 *hdf5, const MfsHdf5NewDataset *dataset, MfsFile *out,
                 GError **error)
{
    const MfsData *values = &dataset->tensor->data;
    const MfsHdf5Node *node = mfs_hdf5_find(hdf5, NULL, dataset->path);
    if (values->size == 0)
        return true;
    if (!node || !mfs_data_is_range(&node->tensor.data) || node->tensor.data.size != values->size)
        return mfs_refuse(error, "libhdf5 has left no room for %s", dataset->path);
    return mfs_data_copy(values, out, node->tensor.data.offset, error);
}

bool mfs_hdf5_write_new_file(const MfsHdf5NewDataset *datasets, size_t count, MfsFile *out,
                             GError **error)
{
    if (!lay_out(datasets, count, out, error))
        return false;
    g_autoptr(MfsHdf5) hdf5 = mfs_hdf5_open(out, 0, mfs_file_size(out), error);
    for (size_t i = 0; hdf5 && i < count; i++)
        if (!fill(hdf5, &datasets[i], out, error))
            return false;
    return hdf5 != NULL;
}
