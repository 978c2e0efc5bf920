/* Finds the tensor that the process behind a request is copying. See modelfs/tree/source.h. */
#pragma once

#include "modelfs/tree/source.h"

#include <fuse_lowlevel.h>

/* NULL unless the caller is the mounting user's, and has exactly one tensor open for reading. */
MfsSource *mfs_find_source(fuse_req_t request);
