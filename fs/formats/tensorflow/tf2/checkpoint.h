/* A TF2 checkpoint, in which a path is a chain of Python attributes, and so of edges. */
#pragma once

#include "store.h"

/* An object, and the edge by which a path reaches it. A folder's origin is one. */
typedef struct {
    const MfsTf2Object *parent;
    const MfsTf2Edge *edge;
} MfsTf2CheckpointStep;

typedef struct {
    MfsTf2Store store;
    MfsTf2CheckpointStep *steps; /* for each value that is a variable; no edge for a slot */
    bool shows_layers;           /* so its paths are no chains of edges */
} MfsTf2Checkpoint;

/* The attribute that a component of a path stands for; NULL if no key could have it. Free it. */
char *mfs_tf2_checkpoint_attribute(const char *component);

/* The number of components in a slot's name from its optimizer's path on; 0 for any other value. */
size_t mfs_tf2_checkpoint_slot_depth(const MfsTf2Value *value);
/* The step that reaches `entry`; NULL for a slot, a table's part, or a key that is off its path. */
const MfsTf2CheckpointStep *mfs_tf2_checkpoint_step(const MfsModel *model, const MfsEntry *entry);

/* checkpoint_layers.c: from each MfsTf2Value that a Keras model holds to its layout=layers name. */
GHashTable *mfs_tf2_checkpoint_layer_paths(const MfsTf2Objects *objects);

/* relink.c: plans the edges and keys that give each entry its new path. */
bool mfs_tf2_checkpoint_relink(const MfsModel *model, const MfsEdits *edits, MfsTf2Changes *changes,
                               GError **error);
