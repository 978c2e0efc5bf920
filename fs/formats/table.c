/* The formats. A new one is a folder, a line in meson.build and a row here. */
#include "modelfs/formats/table.h"

extern const MfsFormat mfs_format_hdf5;
extern const MfsFormat mfs_format_keras;
extern const MfsFormat mfs_format_safetensors;
extern const MfsFormat mfs_format_tensorflow;

const MfsFormat *const mfs_formats[] = {
    &mfs_format_tensorflow, &mfs_format_keras, /* before HDF5: an unpacked model has its weights in
                                                  such a file */
    &mfs_format_hdf5,       &mfs_format_safetensors, NULL,
};
