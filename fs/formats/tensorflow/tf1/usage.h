/* Which variables a TF1 graph needs. A graph does not list its outputs, so they are inferred. */
#pragma once

#include "variables.h"

/* Works out what each node serves, in linear time. */
void mfs_tf1_usage_trace(const MfsTf1Graphs *graphs);
/* After the trace: refuses the removal of `entry` if a graph needs its variable. */
bool mfs_tf1_usage_check_removal(const MfsTf1Graphs *graphs, const MfsEntry *entry, GError **error);
