/* The formats. A new one is a folder, a line in meson.build and a row here. */
#include "place.h"

const MfsFormat *const mfs_formats[] = {
    NULL,
};
