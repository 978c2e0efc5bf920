/* Whether a config that a user wrote can stand in for the stored one. */
#pragma once

#include "config.h"

/* How a format's loader pairs stored weights with layers. Each asks more than the one before. */
typedef enum {
    MFS_KERAS_BOUND_BY_ORDER, /* .h5: layers without weights may come and go */
    MFS_KERAS_BOUND_BY_CLASS, /* .keras: a layer with weights keeps its class too */
    MFS_KERAS_BOUND_BY_NAME,  /* SavedModel: every layer stays */
} MfsKerasBinding;

/* Refuses a repeated name, or a reference that leads nowhere: some loaders spin on those. */
bool mfs_keras_check_references(const MfsKerasConfig *config, GError **error);
/* Also refuses a config that Keras could not load with the weights that `stored` has marked. */
bool mfs_keras_check_fit(const MfsKerasConfig *written, const MfsKerasConfig *stored,
                         MfsKerasBinding binding, GError **error);
