/* Which variables a TF1 graph needs. It does not list its outputs, so they are inferred. */
#pragma once

#include "variables.h"

/* Works out what each node serves, in linear time. */
void mfs_usage_trace(const MfsGraphs *graphs);
/* Then refuses the removal of `entry` if a graph needs it. */
bool mfs_usage_check_removal(const MfsGraphs *graphs, const MfsEntry *entry, GError **error);
