/*
 * A set of renames of Keras layers. They all take place at once, so names may be swapped.
 * rename_json.h applies them.
 *
 * An MfsKerasRenames stands for one layer, the root for the model, and holds those within it by
 * their old names. So it applies to any copy of a config. NULL stands for no renames.
 */
#pragma once

#include "config.h"

typedef struct MfsKerasRenames MfsKerasRenames;

MfsKerasRenames *mfs_keras_renames_new(void);
void mfs_keras_renames_free(MfsKerasRenames *renames);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsKerasRenames, mfs_keras_renames_free)

/* Renames a layer at any depth, wrapped or not, or the model itself. Its own name is no rename. */
void mfs_keras_renames_set(MfsKerasRenames *root, const MfsKerasLayer *layer, const char *name);
/* The part for a layer directly within a model or a wrapper. See MfsKerasLayer.occurrence. */
const MfsKerasRenames *mfs_keras_renames_within(const MfsKerasRenames *renames, const char *name,
                                                guint occurrence);
/* The new name of the layer that `renames` stands for, or NULL. */
const char *mfs_keras_renames_name(const MfsKerasRenames *renames);
/* The name that a layer at any depth is to have, whether or not that is new. */
const char *mfs_keras_renames_name_of(const MfsKerasRenames *root, const MfsKerasLayer *layer);
bool mfs_keras_renames_is_empty(const MfsKerasRenames *renames);
/* Whether some rename is of, or within, a layer that shares its name with another. */
bool mfs_keras_renames_touch_namesakes(const MfsKerasRenames *root);
/* The renames that undo these, if they touch no namesakes. */
MfsKerasRenames *mfs_keras_renames_invert(const MfsKerasRenames *renames);
