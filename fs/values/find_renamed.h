/* Finds the tensors that were only renamed. */
#pragma once

#include "modelfs/values/diff.h"

/*
 * Joins each removed MfsDelta with an added one of the same content, if there is one. The first
 * becomes the rename, and the second loses both its paths.
 */
bool mfs_renames_pair(GArray *deltas, GError **error);
/* Makes `removed` the pair of the two, and empties `added`. */
void mfs_renames_join(MfsDelta *removed, MfsDelta *added, MfsDeltaKind kind);
