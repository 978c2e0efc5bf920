/*
 * Renames of Keras layers, and the one renamer, which replaces string tokens and leaves every
 * other byte alone. All renames take place at once, so names may be swapped.
 *
 * An MfsKerasRenames stands for one layer, the root for the model, and holds those within it by
 * their old names. So it applies to any copy of a config. NULL stands for no renames.
 */
#pragma once

#include "config.h"

#include "modelfs/model/edits.h"

typedef struct MfsKerasRenames MfsKerasRenames;

MfsKerasRenames *mfs_keras_renames_new(void);
void mfs_keras_renames_free(MfsKerasRenames *renames);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsKerasRenames, mfs_keras_renames_free)

/* Renames a layer at any depth, wrapped or not, or the model itself. Its own name is no rename. */
void mfs_keras_renames_set(MfsKerasRenames *root, const MfsKerasLayer *layer, const char *name);
/* The part that stands for what is called `name` directly within a model or a wrapper. */
const MfsKerasRenames *mfs_keras_renames_within(const MfsKerasRenames *renames, const char *name);
/* The new name of the layer that it stands for, or NULL. */
const char *mfs_keras_renames_name(const MfsKerasRenames *renames);
bool mfs_keras_renames_is_empty(const MfsKerasRenames *renames);

/*
 * Renames within a record: its `name` and `config.name`, all layers and references at any depth,
 * and its `model_config`, `compile_config` and `training_config` if it has them.
 */
void mfs_keras_splice_record(MfsJsonSplice *splice, const MfsJsonValue *record,
                             const MfsKerasRenames *renames);
/* The same for a whole text that is a record. */
GBytes *mfs_keras_rename_record(GBytes *text, const MfsKerasRenames *renames, GError **error);
/* The same for compile settings that are stored apart from the record of their `model`. */
GBytes *mfs_keras_rename_compile(GBytes *text, const MfsKerasLayer *model,
                                 const MfsKerasRenames *renames, GError **error);

/*
 * For accept_document(): `text` was written with `renames` applied. Gives it with them taken
 * back, if it fits `stored`: see mfs_keras_check_fit() and mfs_keras_check_compile().
 */
GBytes *mfs_keras_accept_record(GBytes *text, const MfsKerasConfig *stored,
                                const MfsKerasRenames *renames, MfsKerasBinding binding,
                                GError **error);
GBytes *mfs_keras_accept_compile(GBytes *text, const MfsKerasConfig *config,
                                 const MfsKerasRenames *renames, GError **error);
/* The same for the model's name. */
GBytes *mfs_keras_accept_name(GBytes *text, bool allow_slash, GError **error);

/* For formats in which a layer's `folder` lies within the folder of the model that holds it. */

/* The name that `edits` gives to `layer`, or NULL if they move it out of its model. Free it. */
char *mfs_keras_edited_name(const MfsKerasLayer *layer, const MfsEdits *edits);
/* Refuses to remove a layer, to move it out of its model, or to name it as Keras would not. */
bool mfs_keras_check_layer_edit(const MfsKerasLayer *layer, const MfsEdits *edits, bool allow_slash,
                                GError **error);
/* The parts of that which need only a name. */
bool mfs_keras_refuse_layer_removal(const char *name, GError **error);
bool mfs_keras_check_layer_name(const char *class_name, const char *name, bool allow_slash,
                                GError **error);
/* All the renames in `edits`, with that of the document "name" of `catalogue`. */
MfsKerasRenames *mfs_keras_renames_from_edits(const MfsKerasConfig *config,
                                              const MfsCatalogue *catalogue, const MfsEdits *edits);
