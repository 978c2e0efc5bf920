/* Renames and removals, carried into the graphs of a TF1 model. */
#pragma once

#include "modelfs/model/edits.h"
#include "variables.h"

/* Refuses the name that `edits` gives to `entry` if a node that stays is in its way. */
bool mfs_tf1_graphs_check_rename(const MfsTf1Graphs *graphs, const MfsEdits *edits,
                                 const MfsEntry *entry, GError **error);
/* Gives the file's new bytes, which last as long as `graphs`. That is of no further use. */
bool mfs_tf1_graphs_edit(MfsTf1Graphs *graphs, const MfsEdits *edits, ProtobufCBinaryData *bytes,
                         GError **error);
