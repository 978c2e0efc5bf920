/* Writes a new plain HDF5 file for `modelfs convert`. */
#include "plain.h"

#include "modelfs/model/name.h"

#include <string.h>

static bool check(const MfsNewTensor *new, GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_name_append_key(name, new->key, strlen(new->key), '/');
    return mfs_hdf5_check_name(name->str, error) && mfs_hdf5_check_create(&new->tensor, error);
}

static bool write_file(const MfsNewFile *file, GError **error)
{
    g_autofree MfsHdf5NewDataset *datasets = g_new(MfsHdf5NewDataset, file->count);
    for (size_t i = 0; i < file->count; i++)
        datasets[i] = (MfsHdf5NewDataset){file->tensors[i].key, &file->tensors[i].tensor};
    return mfs_hdf5_write_new_file(datasets, file->count, file->out, error);
}

const MfsCreator mfs_hdf5_creator = {
    .name = "hdf5",
    .suffixes = ".h5 .hdf5",
    .separator = '/',
    .has_groups = true,
    .check = check,
    .write = write_file,
};
