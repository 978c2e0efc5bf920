/* Keras's original HDF5 format: a whole model, or its weights alone. */
#pragma once

#include "modelfs/containers/hdf5/container.h"
#include "modelfs/formats/format.h"

/* Whether `hdf5` is in this format. It loads the texts that it needs. */
bool mfs_legacy_recognise(MfsHdf5 *hdf5, bool *recognised, GError **error);
/* Takes over `hdf5`, even on failure. */
bool mfs_legacy_open(MfsModel *model, MfsHdf5 *hdf5, GError **error);
