/*
 * Makes a model that Keras 2 wrote load in Keras 3, and predict the same. Only the config, the
 * compile settings and the names of layers change. The rules are in rules.c.
 */
#pragma once

#include "../config.h"
#include "../version.h"

#include "modelfs/formats/upgrade.h"

#define MFS_KERAS3_TARGET "keras3"

typedef struct {
    const MfsCatalogue *catalogue;
    const MfsKerasConfig *config; /* with its weights marked; NULL if there is none to be read */
    MfsKerasVersion version;
    bool is_h5; /* Keras 3 has one loader for .h5 files, and another for .keras */
} MfsKeras3Source;

/* For MfsBackend.upgrade. */
bool mfs_keras3_upgrade(MfsKeras3Source source, MfsUpgrade *upgrade, GError **error);
