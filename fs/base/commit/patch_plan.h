/* Working out the patch that turns a file into the content of an overlay on it. */
#pragma once

#include "patch.h"

/*
 * `tensors` is of MfsFileRange, and may hold those of other files. If the overlay is no patch of
 * `old`, this succeeds with no `*patch`, and `*why_not` completes "because".
 */
bool mfs_patch_plan(MfsFile *old, MfsFile *overlay, MfsSignatureFinder find_signature,
                    const GArray *tensors, MfsPatch **patch, const char **why_not, GError **error);
