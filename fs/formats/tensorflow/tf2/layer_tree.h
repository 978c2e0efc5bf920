/*
 * layout=layers in a SavedModel: each layer is a folder within the layer that holds it, and each
 * weight is a file in its own layer's folder. A path is then no variable's name, so an edit works
 * out the variable's new name from the layers above it.
 */
#pragma once

#include "layers.h"

/* Adds the folders. The variables get their entries afterwards. */
bool mfs_saved_layer_tree_add_folders(MfsSavedLayers *layers, GError **error);
/* Whether the tree gives `value` its path. False for all in any other layout; `layers` may be NULL.
 */
bool mfs_saved_layer_tree_holds(const MfsSavedLayers *layers, const MfsTf2Value *value);
/* For such a value: sets the name, which is kept in `name`, and the folder of its entry. */
void mfs_saved_layer_tree_place(const MfsSavedLayers *layers, const MfsTf2Value *value,
                                MfsEntry *entry, GString *name);
/* Reports the layers whose variables have the same names, which this layout would hide. */
void mfs_saved_layer_tree_find_collisions(const MfsSavedLayers *layers);

/* The name that `edits` gives to a layer of the tree; NULL if it leaves its holder. Free it. */
char *mfs_saved_layer_tree_layer_name(const MfsSavedLayer *layer, const MfsEdits *edits);
/* The same for the variable of a value that the tree holds, which must stay in its layer. */
char *mfs_saved_layer_tree_variable_name(const MfsSavedLayers *layers, const MfsTf2Value *value,
                                         const MfsEdits *edits);
