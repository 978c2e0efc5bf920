/*
 * The Python objects that TensorFlow 2 saved, and which of them owns each entry of the bundle.
 *
 * A bundle holds a graph of them, which gives the keys. A SavedModel has a second and richer one
 * in saved_model.pb, with the same numbering. This joins the two.
 */
#pragma once

#include "../bundle/bundle.h"
#include "modelfs/containers/protobuf/unpack.h"

#include <tensorflow.pb-c.h>

/* A key is PATH/.ATTRIBUTES/NAME. A slot's PATH is VARIABLE/.OPTIMIZER_SLOT/OPTIMIZER/NAME. */
#define MFS_KEY_ATTRIBUTES "/.ATTRIBUTES/"
#define MFS_KEY_SLOT "/.OPTIMIZER_SLOT/"
#define MFS_KEY_VARIABLE "VARIABLE_VALUE"
/* How the edges begin that the repair of an optimizer makes of its slots. */
#define MFS_EDGE_SLOT_PREFIX "slot_variable_"

typedef struct MfsObject MfsObject;
typedef struct MfsValue MfsValue;

typedef struct {
    const char *name;
    MfsObject *to;
} MfsObjectEdge;

typedef struct {
    MfsObject *variable;
    MfsObject *slot;
} MfsSlot;

struct MfsObject {
    MfsObjectEdge *edges; /* shorter names first, then bytewise: so a list's are in order */
    MfsSlot *slots;
    uint32_t edge_count;
    uint32_t slot_count;
    const char *identifier; /* of its class, in a SavedModel; else "" */
    const char *name;       /* of a variable; else "" */
    MfsValue *value;        /* of a variable */
    MfsObject *optimizer;   /* whose state it is */
    MfsObject *slot_of;
    bool has_values; /* in the bundle */
    bool is_variable;
    bool is_trainable; /* false where only the bundle's graph is known */
    bool is_captured;  /* by a saved function */
    bool is_metric;    /* it is a metric's variable */
};

/* An entry of the bundle. */
struct MfsValue {
    const MfsBundleEntry *stored;
    MfsObject *object;     /* NULL if none owns it */
    const MfsEntry *entry; /* in a SavedModel with layout=names */
    MfsValue *twin;        /* Keras 3 exports each weight twice */
    bool is_copy;          /* it is the twin that layout=names hides */
    bool is_twin_unclear;
};

typedef struct {
    MfsObject *all; /* the root first */
    size_t count;
    MfsValue *values; /* in the bundle's order */
    size_t value_count;
    GPtrArray *lost_keys; /* of variables that the graph lists and the bundle lacks */
    GPtrArray *metadata;  /* MfsMetadata */
    MfsPool *pool;
} MfsObjects;

/* The JSON that Keras up to 2.4 left in an object. */
typedef struct {
    MfsObject *object;
    ProtobufCBinaryData text;
} MfsMetadata;

/* A lone root, and values that none owns. */
MfsObjects *mfs_objects_new(const MfsBundle *bundle);
void mfs_objects_free(MfsObjects *objects);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsObjects, mfs_objects_free)

/* Reads the objects from the first of a SavedModel's graphs, and what any of them captures. */
bool mfs_objects_read_saved(MfsObjects *objects, const GPtrArray *graphs, GError **error);
/* Reads the owners of the values; and, unless `is_saved` says that they are known, the objects. */
bool mfs_objects_read_trackable(MfsObjects *objects, const MfsBundle *bundle, GBytes *graph,
                                bool is_saved, GError **error);

/* These take NULL for `object`, and give NULL for what there is not. */
const MfsObjectEdge *mfs_object_edge(const MfsObject *object, const char *name);
MfsObject *mfs_object_child(const MfsObject *object, const char *name);
MfsObject *mfs_objects_at(const MfsObjects *objects, int64_t id);

static inline size_t mfs_object_id(const MfsObjects *objects, const MfsObject *object)
{
    return (size_t)(object - objects->all);
}

static inline bool mfs_value_is_variable(const MfsValue *value)
{
    return value->object && value->object->value == value;
}

/* Whether it is a Keras 2 model, layer or metric. */
bool mfs_object_is_keras(const MfsObject *object);

/* roles.c */

/* Fills in `optimizer`, `slot_of` and `is_metric`. */
void mfs_objects_find_roles(MfsObjects *objects);
MfsRole mfs_value_role(const MfsValue *value);

/* twins.c */

void mfs_objects_find_twins(MfsObjects *objects);
