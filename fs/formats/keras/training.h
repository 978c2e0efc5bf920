/*
 * What a rename needs, beyond new keys in the compile settings, to leave training as it was. Each
 * function adds its changes to `splice`, which is of the JSON that holds `after`, or else refuses.
 */
#pragma once

#include "compile.h"
#include "renames.h"

/* Keeps each output's loss, weight and metrics. The two differ only in the names of layers. */
bool mfs_keras_keep_losses(MfsJsonSplice *splice, MfsKerasCompiled before, MfsKerasCompiled after,
                           GError **error);

/* The stored model, whose variables an optimizer may choose by their paths. */
typedef struct {
    const MfsKerasConfig *config; /* with `has_weights` and `folder` filled in */
    const MfsCatalogue *catalogue;
    const MfsKerasRenames *renames;
} MfsKerasVariables;

/*
 * Keeps the variables that each of the optimizer's patterns chooses. Patterns that the user has
 * changed, so that they are not those of the `stored` settings, are left as they are written.
 */
bool mfs_keras_keep_optimizer_patterns(MfsJsonSplice *splice, const MfsJsonValue *stored,
                                       const MfsJsonValue *after, MfsKerasVariables variables,
                                       GError **error);
