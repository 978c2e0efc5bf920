/* From a catalogue to nodes. */
#pragma once

#include "../session_private.h"

void mfs_build_tree(MfsSession *session);
/* After a commit: every node keeps its path and its number, and takes its entry's successor. */
void mfs_build_rebind(MfsSession *session, GHashTable *successors);
