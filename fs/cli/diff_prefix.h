/* Notices that two models have the same paths but for a prefix. */
#pragma once

#include "modelfs/values/diff.h"

/* A line that names the --rename to use, or NULL. `deltas` are paired by path alone. Free it. */
char *mfs_diff_prefix_hint(const GArray *deltas);
