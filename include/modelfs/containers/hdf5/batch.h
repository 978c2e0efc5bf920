/*
 * Edits to an HDF5 container, written out together as a new image. The order of the calls does
 * not matter: a node is a link as it is now, and a `path` (raw, with no leading '/') is a place as
 * it will be. Missing groups on a path are made. Arguments are copied, but MfsData only borrows.
 */
#pragma once

#include "modelfs/containers/hdf5/container.h"

typedef struct MfsHdf5Batch MfsHdf5Batch;

MfsHdf5Batch *mfs_hdf5_batch_new(MfsHdf5 *hdf5);
void mfs_hdf5_batch_free(MfsHdf5Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsHdf5Batch, mfs_hdf5_batch_free)
bool mfs_hdf5_batch_is_empty(const MfsHdf5Batch *batch);

/*
 * All moves happen at once, so names may be swapped. A group takes along what is in it, unless
 * that has a move of its own: a move to the path that a node has now keeps it there. Soft links
 * that lead to or through a moved link are rewritten to follow it.
 */
void mfs_hdf5_batch_move(MfsHdf5Batch *batch, const MfsHdf5Node *node, const char *path);
/* Removes a link, and all below it that is not moved. The space of datasets is given back. */
void mfs_hdf5_batch_remove(MfsHdf5Batch *batch, const MfsHdf5Node *node);
/* A group that is there already will do. */
void mfs_hdf5_batch_make_group(MfsHdf5Batch *batch, const char *path);

/*
 * Sets the attribute `text->name` of the group at `path`. To keep the kind and the character set
 * found, copy the old MfsHdf5Text and change its items. An empty list is written as h5py writes it.
 */
void mfs_hdf5_batch_set_text(MfsHdf5Batch *batch, const char *path, const MfsHdf5Text *text);
/* Removes an attribute, if it is there. This happens before any is set. */
void mfs_hdf5_batch_remove_attribute(MfsHdf5Batch *batch, const char *path, const char *name);

/* `values` are as the tensor reads, and of its size. Layout, filters and byte order are kept. */
void mfs_hdf5_batch_overwrite(MfsHdf5Batch *batch, const MfsHdf5Node *dataset,
                              const MfsData *values);
/* Adds a contiguous dataset. */
void mfs_hdf5_batch_create(MfsHdf5Batch *batch, const char *path, const MfsTensor *tensor);
/* For check_edit(): these refuse values that cannot be replaced, and a type that HDF5 lacks. */
bool mfs_hdf5_check_overwrite(const MfsHdf5Node *dataset, GError **error);
bool mfs_hdf5_check_create(const MfsTensor *tensor, GError **error);

/*
 * Writes the edited image into the staged or scratch file `to`, from `offset` on. `to` must hold
 * nothing from there on, and ends with the image and whatever followed the old one. A path that is
 * taken is a refusal.
 */
bool mfs_hdf5_batch_write(MfsHdf5Batch *batch, MfsCommit *commit, MfsFile *to, uint64_t offset,
                          GError **error);
/* The same, as the new content of the model's file `name`. */
bool mfs_hdf5_batch_stage(MfsHdf5Batch *batch, MfsCommit *commit, const char *name, GError **error);

typedef struct {
    const char *path;
    const MfsTensor *tensor; /* that mfs_hdf5_check_create() accepts */
} MfsHdf5NewDataset;

/* Makes the empty `out` a file of these contiguous datasets, and of the groups on their paths. */
bool mfs_hdf5_write_new_file(const MfsHdf5NewDataset *datasets, size_t count, MfsFile *out,
                             GError **error);
