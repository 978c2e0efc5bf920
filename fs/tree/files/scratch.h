/* New files. Needs `editing`. */
#pragma once

#include "../nodes/node_view.h"

/*
 * The node for a new file: a scratch file, a tensor that was just removed, or a newcomer in npy/.
 * Any other is refused, as it could not be saved.
 */
MfsNode *mfs_scratch_create(MfsSession *session, MfsNodeView folder, const char *filename,
                            GError **error);
/* Stores a scratch file's content at another path, and removes it. */
bool mfs_scratch_rename(MfsSession *session, MfsNode *scratch, MfsNodeView folder,
                        const char *filename, GError **error);
/* Removes `node` if it is a newcomer that never became a tensor. */
void mfs_scratch_abandon(MfsSession *session, MfsNode *node);
