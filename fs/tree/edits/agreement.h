/* When one tensor's bytes may be written over another's, by `cp` on a mount or by `modelfs cp`. */
#pragma once

#include "modelfs/base/limits.h"
#include "modelfs/formats/format.h"

/* The dtypes must be equal, and the shapes too, but for axes of size 1. `remedy` ends a refusal. */
bool mfs_agreement_check(const MfsTensor *source, const MfsTensor *target, const char *remedy,
                         GError **error);

/* A digest of the tensor's attributes "scale" and "zero_point", or NULL if it lacks one. Free it.
 */
char *mfs_agreement_scales(const MfsModel *model, const MfsEntry *entry);
/* Refuses if the source and `target` both have such a digest, and the two differ. */
bool mfs_agreement_check_scales(const char *source_scales, const MfsModel *model,
                                const MfsEntry *target, GError **error);

/* Refuses to overwrite what has no fixed size, or cannot be read. */
bool mfs_agreement_check_overwritable(const MfsTensor *target, GError **error);
/* Refuses to copy a tensor whose bytes are not simply its elements, or cannot be read. */
bool mfs_agreement_check_copyable(const MfsTensor *tensor, GError **error);
