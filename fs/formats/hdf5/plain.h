/* An HDF5 file shown as it is stored: groups are folders, and a name is its HDF5 path. */
#pragma once

#include "modelfs/containers/hdf5/batch.h"
#include "modelfs/formats/create.h"

extern const MfsCreator mfs_hdf5_creator;

/* Makes `model` a plain HDF5 model whose file is its anchor. Takes over `hdf5`, even on failure. */
bool mfs_hdf5_open_plain(MfsModel *model, MfsHdf5 *hdf5, GError **error);

/* For the formats that are stored in HDF5, under layout=stored. */

/*
 * Adds an entry for each link, with role `weight` and the MfsHdf5Node as its `origin`. The caller
 * may then change the roles and origins of the entries that this appended to the catalogue.
 */
bool mfs_hdf5_add_stored(MfsHdf5 *hdf5, MfsCatalogue *catalogue, GError **error);
/* The MfsEntry.key of a node. */
const char *mfs_hdf5_key(MfsCatalogue *catalogue, const MfsHdf5Node *node);
/* Refuses a name (see name.h) that no HDF5 path can spell. */
bool mfs_hdf5_check_name(const char *name, GError **error);
/* MfsBackend.verify for a model in which each tensor's data comes from some container. */
bool mfs_hdf5_verify_model(const MfsModel *model, MfsDamageVisitor visit, void *context,
                           GError **error);
