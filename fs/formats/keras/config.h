/*
 * The JSON in which Keras 1 to 3 describe a model, read as a tree of layers. It is the same in
 * .h5, .keras and SavedModel. To change names in it, see renames.h.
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
/* Whether a wrapper holds it, at any depth. */
bool mfs_keras_layer_is_wrapped(const MfsKerasLayer *layer);
/* Whether its own config says that it is not trainable. */
bool mfs_keras_layer_is_frozen(const MfsKerasLayer *layer);
/* Notes that the file stores weights for `layer`, and so for all that hold it. */
void mfs_keras_layer_mark_weights(MfsKerasLayer *layer);

/* Appends the rows of `signatures` for the model's inputs and outputs; "?" where it is silent. */
void mfs_keras_append_signatures(const MfsKerasConfig *config, GString *out);
/* Adds a `layer` finding for each name that several layers with weights and a folder bear. */
void mfs_keras_find_collisions(const MfsKerasConfig *config, MfsCatalogue *catalogue);

/* Refuses a name that Keras would reject. Keras 3 takes no '/', where Keras 2 does. */
bool mfs_keras_check_name(const char *name, bool allow_slash, GError **error);
/* Refuses a repeated name, or a reference that leads nowhere: some loaders spin on those. */
bool mfs_keras_check_references(const MfsKerasConfig *config, GError **error);

/* How a format's loader pairs stored weights with layers. Each asks more than the one before. */
typedef enum {
    MFS_KERAS_BOUND_BY_ORDER, /* .h5: layers without weights may come and go */
    MFS_KERAS_BOUND_BY_CLASS, /* .keras: a layer with weights keeps its class too */
    MFS_KERAS_BOUND_BY_NAME,  /* SavedModel: every layer stays */
} MfsKerasBinding;

/* Refuses a config that Keras could not load with the weights of `stored`, which has_weights. */
bool mfs_keras_check_fit(const MfsKerasConfig *written, const MfsKerasConfig *stored,
                         MfsKerasBinding binding, GError **error);
/* Refuses compile settings that are no object, or that are keyed by what is no output. */
bool mfs_keras_check_compile(const MfsJsonValue *settings, const MfsKerasConfig *config,
                             GError **error);
