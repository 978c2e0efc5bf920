/*
 * meta/vocabularies: what a graph puts into its lookup tables. Those keys and values are constants
 * of the graph, so no tensor of the model shows them.
 */
#pragma once

#include "graph.h"
#include "modelfs/model/catalogue.h"

bool mfs_tf_node_fills_table(const Tf__Node *node);
/* Adds the document. It is made from `file`, a saved_model.pb or a .meta, when it is first read. */
void mfs_tf_add_vocabularies(MfsCatalogue *catalogue, MfsFile *file, bool is_saved_model);
