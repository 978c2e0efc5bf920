/* Where names occur in the JSON of a layer or a model. Any MfsJsonValue may be NULL. */
#pragma once

#include "modelfs/base/json.h"

/* A layer of this class puts the prefix before the `config.name` that it is given. */
#define MFS_KERAS_OP_CLASS "TensorFlowOpLayer"
#define MFS_KERAS_OP_PREFIX "tf_op_layer_"

/* One use of a layer's output: ["dense", node, tensor]. */
typedef struct {
    const MfsJsonValue *name;
    uint64_t node; /* which call of that layer */
} MfsKerasReference;

bool mfs_keras_is_record(const MfsJsonValue *value);
/* Whether its "module" shows a class to be none of Keras's, whatever it is called. */
bool mfs_keras_record_is_custom(const MfsJsonValue *record);
/* The string by which a model refers to the record. */
const MfsJsonValue *mfs_keras_record_name(const MfsJsonValue *record);
/* What the copies of a layer that several models share have in common, or NULL. Free it. */
char *mfs_keras_record_shared_id(const MfsJsonValue *record);
/* Whether the Python module of the record's class begins with `prefix`. */
bool mfs_keras_record_module_begins(const MfsJsonValue *record, const char *prefix);
/* The array of a model's records, or NULL if it is no model. */
const MfsJsonValue *mfs_keras_record_members(const MfsJsonValue *record);

/* A table from each name to how many members of one model have had it so far. */
GHashTable *mfs_keras_name_counts_new(void);
/* Counts the next member, and gives the number of earlier ones with its name. */
guint mfs_keras_count_name(GHashTable *counts, const MfsJsonValue *member);

/* Whether a node of `inbound_nodes` is in Keras 3's form, {"args": ..., "kwargs": ...}. */
bool mfs_keras_is_keras3_call(const MfsJsonValue *node);
/* The keys of an object in the order in which Keras flattens a dictionary. */
GPtrArray *mfs_keras_sorted_keys(const MfsJsonValue *object);
/*
 * The MfsKerasReferences in `inbound_nodes` or one of its nodes, in `input_layers` or in
 * `output_layers`, in the order in which Keras flattens them.
 */
GArray *mfs_keras_references(const MfsJsonValue *value);

/* The name of the layer behind each of a model's outputs. */
GPtrArray *mfs_keras_output_layers(const MfsJsonValue *record);
/* What Keras calls those outputs: a layer's second one is "NAME_1". */
GPtrArray *mfs_keras_output_names(const GPtrArray *output_layers);
/* The set of the keys of a model's outputs. It is empty unless the outputs are a dictionary. */
GHashTable *mfs_keras_output_keys(const MfsJsonValue *record);
