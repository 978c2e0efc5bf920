/* TF1 records no roles. They are known by name, and from what the graph does with a variable. */
#pragma once

#include "variables.h"

/* Whether a component of a key, or of a node's name, is one that an optimizer makes. */
bool mfs_tf1_is_optimizer_name(const char *name);
/* Gives each entry its role. `graphs` may be NULL. */
void mfs_tf1_assign_roles(MfsCatalogue *catalogue, const MfsTf1Graphs *graphs);
