/* A .weights.h5 file, for the row that tells the kinds of HDF5 file apart. */
#pragma once

#include "modelfs/containers/hdf5/container.h"
#include "modelfs/formats/format.h"

/* Whether the container is laid out as Keras's newer weight files are. */
bool mfs_keras_weights_recognise(const MfsHdf5 *hdf5);
/* Whether the file `name` is a shard of an index beside it. */
bool mfs_keras_weights_is_part(MfsFolder *folder, const char *name);
/* Makes `model` the weights in its anchor. Takes over `hdf5`, even on failure. */
bool mfs_keras_weights_open(MfsModel *model, MfsHdf5 *hdf5, GError **error);
