/* Renames and removals, carried into the graphs of a TF1 model. */
#pragma once

#include "modelfs/model/edits.h"
#include "variables.h"

/* Refuses the name that `edits` gives to `entry` if another node would have that name. */
bool mfs_tf1_graphs_check_rename(const MfsTf1Graphs *graphs, const MfsEdits *edits,
                                 const MfsEntry *entry, GError **error);
/* Gives the file's new bytes, which `graphs` owns. After this, `graphs` can only be freed. */
bool mfs_tf1_graphs_edit(MfsTf1Graphs *graphs, const MfsEdits *edits, ProtobufCBinaryData *bytes,
                         GError **error);
