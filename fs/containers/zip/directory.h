#pragma once

#include "modelfs/containers/zip/archive.h"

/* Fills `zip` from the end record and the directory of its file. */
bool mfs_zip_read_directory(MfsZip *zip, GError **error);
