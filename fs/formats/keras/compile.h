/*
 * Compile settings: the JSON that holds a model's optimizer, losses and metrics. In .h5 files and
 * SavedModels it is "training_config", and in a .keras file a record's "compile_config".
 */
#pragma once

#include "config.h"
#include "version.h"

/* The settings of one model, and that model's record. `settings` is NULL if it is not compiled. */
typedef struct {
    const MfsJsonValue *settings;
    const MfsJsonValue *record;
    MfsKerasVersion version;
} MfsKerasCompiled;

/* The settings that may be a dictionary with a key for each output. It ends in NULL. */
extern const char *const mfs_keras_per_output_settings[];

/* The setting `name` if it is such a dictionary, and otherwise NULL. */
const MfsJsonValue *mfs_keras_compile_dictionary(const MfsJsonValue *settings, const char *name);
/* What their keys call the outputs of the layers in `output_layers`. */
GPtrArray *mfs_keras_compile_output_names(const GPtrArray *output_layers, MfsKerasVersion version);
/* Whether the keys name outputs after their layers even if the outputs are a dictionary. */
bool mfs_keras_compile_goes_by_layer(MfsKerasCompiled model, const GPtrArray *output_names);
/* The keys that should each be one of `output_names`, and so follow a renamed layer. */
GPtrArray *mfs_keras_compile_keys(MfsKerasCompiled model, const GPtrArray *output_names);

/* Refuses settings that are no object, or that are keyed by what is no output. */
bool mfs_keras_check_compile(MfsKerasCompiled model, GError **error);
/* Refuses a written "training_config" that drops what the loader reads without a default. */
bool mfs_keras_check_training_config(MfsKerasCompiled written, const MfsJsonValue *stored,
                                     GError **error);
