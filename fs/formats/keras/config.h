/*
 * The JSON in which Keras 1 to 3 describe a model, read as a tree of layers. It is the same in
 * .h5, .keras and SavedModel. To show or change it, see documents.h.
 *
 * A "record" is the object {"class_name": ..., "config": ...} that stands for a layer or a model.
 */
#pragma once

#include "modelfs/base/json.h"
#include "modelfs/model/catalogue.h"

typedef struct MfsKerasLayer MfsKerasLayer;
struct MfsKerasLayer {
    char *name;       /* "" if it has none, as a Keras 1 Sequential */
    char *class_name; /* "" likewise */
    const MfsJsonValue *record;
    const MfsJsonValue *config;
    MfsKerasLayer *parent;   /* the model or wrapper that holds it; NULL for the model itself */
    GPtrArray *layers;       /* a model's own layers in order, inputs too; NULL if it is no model */
    GHashTable *by_name;     /* for mfs_keras_layer_find() */
    MfsKerasLayer *wrapped;  /* config.layer, as of TimeDistributed and Bidirectional */
    MfsKerasLayer *backward; /* config.backward_layer */
    bool is_input;
    bool is_ambiguous; /* another layer of its model has its name */
    guint occurrence;  /* how many earlier layers of its model have its name */
    /* Filled in by the format, for the functions that say so. */
    bool has_weights; /* set by mfs_keras_layer_mark_weights() */
    const MfsEntry *folder;
};

typedef struct {
    MfsJson *json;
    MfsKerasLayer *model; /* with no `layers` if it is subclassed */
    GPtrArray *all;       /* every MfsKerasLayer, the model first, each before those it holds */
} MfsKerasConfig;

/* `text` is a model's record. Fails only if it is no JSON object; odd parts are passed over. */
MfsKerasConfig *mfs_keras_config_parse(GBytes *text, GError **error);
void mfs_keras_config_free(MfsKerasConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsKerasConfig, mfs_keras_config_free)

/* The first layer of that name among a model's own, in constant time. `model` may be NULL. */
MfsKerasLayer *mfs_keras_layer_find(const MfsKerasLayer *model, const char *name);
/* Whether a wrapper holds the layer, at any depth. */
bool mfs_keras_layer_is_wrapped(const MfsKerasLayer *layer);
/* Whether the layer's own config says that it is not trainable. */
bool mfs_keras_layer_is_frozen(const MfsKerasLayer *layer);
/* Whether the layer is a model that wires its layers by name. A Sequential does not. */
bool mfs_keras_layer_is_functional(const MfsKerasLayer *layer);
/* Whether the layer shares its name with another, and references to that name could mean either. */
bool mfs_keras_layer_is_inseparable(const MfsKerasLayer *layer);
/* Whether the layer's class is one of Keras's that are sure to have weights. */
bool mfs_keras_layer_must_have_weights(const MfsKerasLayer *layer);
/* Notes that the file stores weights for `layer`, and so for all that hold it. */
void mfs_keras_layer_mark_weights(MfsKerasLayer *layer);

/* signatures.c */

/* Appends the rows of `signatures` for the model's inputs and outputs; "?" marks the unknown. */
void mfs_keras_append_signatures(const MfsKerasConfig *config, GString *out);

/* collisions.c */

/* Adds a `layer` finding for each name that does harm by being that of several layers' folders. */
void mfs_keras_find_collisions(const MfsKerasConfig *config, MfsCatalogue *catalogue);
