/*
 * What Keras's built-in layers call their weights and their parts, which its newer files number
 * or do not name at all. A class is spelled as in a stored path: "conv2d_transpose".
 */
#pragma once

#include "modelfs/base/json.h"
#include "modelfs/model/tensor.h"

#define MFS_KERAS_MAX_WEIGHTS 9 /* of any one built-in layer */

/* The variables that a layer stores itself, in their order. */
typedef struct {
    const char *class_name;
    const MfsJsonValue *config; /* NULL if it is not known */
    bool is_keras3;
    size_t count;
    const MfsTensor *tensors[MFS_KERAS_MAX_WEIGHTS]; /* NULL where a number is missing */
} MfsKerasWeights;

/* Fills in `weights->count` static names, if class, config and shapes allow just one reading. */
bool mfs_keras_builtin_names(const MfsKerasWeights *weights, const char **names);
/* Whether a weight of that name is a copy of another, which Keras overwrites on load. */
bool mfs_keras_builtin_is_copy(const char *weight_name);

/* A layer that a built-in layer makes for itself. */
typedef struct {
    const char *owners; /* classes, parted by spaces */
    const char *attribute;
    const char *class_name; /* NULL if only the config can tell */
    const char *name;       /* likewise */
    bool is_unscoped;       /* Keras 2 names its weights as the owner's own */
} MfsKerasPart;

/* The part that the class `owner` keeps in `attribute`, or NULL. */
const MfsKerasPart *mfs_keras_builtin_part(const char *owner, const char *attribute);

/* A Python class's name as a stored path spells it. The caller frees it. */
char *mfs_keras_path_class(const char *python_class, bool is_keras3);
