/* The system's table of mounts. */
#pragma once

#include <stdbool.h>

/* Whether the topmost mount on `path`, which is absolute and has no symlinks, is one of modelfs. */
bool mfs_mounts_is_ours(const char *path);
