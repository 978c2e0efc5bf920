/* New files. Needs `editing`. */
#pragma once

#include "../nodes/node_view.h"
#include "modelfs/tree/source.h"

/*
 * The node for a new file: a scratch file, a tensor that was just removed, or a new one that is
 * in npy/ or has a `source`. Any other is refused, as it could not be saved.
 */
MfsNode *mfs_create_file(MfsSession *session, MfsNodeView folder, const char *filename,
                         const MfsSource *source, GError **error);
/* Stores a scratch file's content at another path, and removes it. */
bool mfs_create_from_scratch(MfsSession *session, MfsNode *scratch, MfsNodeView folder,
                             const char *filename, GError **error);
/* Removes `node` if it is an MFS_NODE_NEW_TENSOR that never got its values. */
void mfs_create_abandon(MfsSession *session, MfsNode *node);
