/* Which variables a TF1 graph needs. It does not list its outputs, so they are inferred. */
#pragma once

#include "variables.h"

/* Works out what each node serves, in linear time. */
void mfs_tf1_usage_trace(const MfsTf1Graphs *graphs);
/* Then refuses the removal of `entry` if a graph needs it. */
bool mfs_tf1_usage_check_removal(const MfsTf1Graphs *graphs, const MfsEntry *entry, GError **error);
