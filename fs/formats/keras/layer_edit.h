/* What an edit of the tree may do to a layer, and what the edit means for the layer's name. */
#pragma once

#include "renames.h"

#include "modelfs/model/edits.h"

/* Refuses a name that Keras would reject. Keras 3 takes no '/', where Keras 2 does. */
bool mfs_keras_check_name(const char *name, bool allow_slash, GError **error);
/* The same for a layer of that class. */
bool mfs_keras_check_layer_name(const char *class_name, const char *name, bool allow_slash,
                                GError **error);
bool mfs_keras_refuse_layer_removal(const char *name, GError **error);

/* For MfsBackend.warn_of_edit: the renamed layer `name` is in no config of the model... */
void mfs_keras_warn_named_by_code(const char *name, GPtrArray *warnings);
/* ...or the file has no config at all. */
void mfs_keras_warn_of_no_config(GPtrArray *warnings);

/* The rest is for formats in which a layer's `folder` lies within that of the model above it. */

/* The name that `edits` gives to `layer`, or NULL if they move it out of its model. Free it. */
char *mfs_keras_edited_name(const MfsKerasLayer *layer, const MfsEdits *edits);
/* Refuses to remove a layer, to move it out of its model, or to name it as Keras would not. */
bool mfs_keras_check_layer_edit(const MfsKerasLayer *layer, const MfsEdits *edits, bool allow_slash,
                                GError **error);
/* All the renames in `edits`, with that of meta/name. NULL if `config` is. */
MfsKerasRenames *mfs_keras_renames_from_edits(const MfsKerasConfig *config,
                                              const MfsCatalogue *catalogue, const MfsEdits *edits);
/* For the folder of a layer whose name another has too: MfsEntry.duplicate_harm. */
const char *mfs_keras_duplicate_harm(bool is_inseparable);
