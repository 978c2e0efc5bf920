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
/* `check --fix` turns the slots of a TF1 optimizer into edges with this prefix. */
#define MFS_EDGE_SLOT_PREFIX "slot_variable_"

typedef struct MfsTf2Object MfsTf2Object;
typedef struct MfsTf2Value MfsTf2Value;

typedef struct {
    const char *name;
    MfsTf2Object *to;
} MfsTf2Edge;

typedef struct {
    MfsTf2Object *variable;
    MfsTf2Object *slot;
} MfsTf2Slot;

struct MfsTf2Object {
    MfsTf2Edge *edges; /* shorter names first, then bytewise: so a list's are in order */
    MfsTf2Slot *slots;
    uint32_t edge_count;
    uint32_t slot_count;
    const char *identifier;  /* of its class, in a SavedModel; else "" */
    const char *name;        /* of a variable; else "" */
    MfsTf2Value *value;      /* of a variable */
    MfsTf2Object *optimizer; /* the optimizer that the object is part of, or NULL */
    MfsTf2Object *slot_of;   /* for a slot, the variable that it trains */
    bool has_values;         /* in the bundle */
    bool is_variable;
    bool is_trainable; /* false where only the bundle's graph is known */
    bool is_captured;  /* by a saved function */
    bool is_metric;    /* a metric, or a metric's variable */
};

/* An entry of the bundle. */
struct MfsTf2Value {
    const MfsBundleEntry *stored;
    MfsTf2Object *object;     /* NULL if none owns it */
    const MfsEntry *entry;    /* in a SavedModel, but for layout=stored */
    MfsTf2Value *counterpart; /* Keras 3 exports each weight twice */
    bool is_copy;             /* the one of the pair that only layout=stored shows */
    bool is_pairing_unclear;  /* another weight has the same name and values */
};

typedef struct {
    MfsTf2Object *all; /* the root first */
    size_t count;
    MfsTf2Value *values; /* in the bundle's order */
    size_t value_count;
    GPtrArray *lost_keys; /* of variables that the graph lists and the bundle lacks */
    GPtrArray *metadata;  /* MfsTf2KerasRecord */
    MfsPool *pool;
} MfsTf2Objects;

/* The JSON that Keras up to 2.4 left in an object. */
typedef struct {
    MfsTf2Object *object;
    ProtobufCBinaryData text;
} MfsTf2KerasRecord;

/* Starts with a root object alone, and with no owner for any value. */
MfsTf2Objects *mfs_tf2_objects_new(const MfsBundle *bundle);
void mfs_tf2_objects_free(MfsTf2Objects *objects);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsTf2Objects, mfs_tf2_objects_free)

/* Reads the objects from the first of a SavedModel's graphs, and what any of them captures. */
bool mfs_tf2_objects_read_saved(MfsTf2Objects *objects, const GPtrArray *graphs, GError **error);
/* Reads the owners of the values; and, unless `is_saved` says that they are known, the objects. */
bool mfs_tf2_objects_read_trackable(MfsTf2Objects *objects, const MfsBundle *bundle, GBytes *graph,
                                    bool is_saved, GError **error);

/* These give NULL if there is no such edge or object, or if `object` is NULL. */
const MfsTf2Edge *mfs_tf2_object_edge(const MfsTf2Object *object, const char *name);
MfsTf2Object *mfs_tf2_object_child(const MfsTf2Object *object, const char *name);
MfsTf2Object *mfs_tf2_objects_at(const MfsTf2Objects *objects, int64_t id);

static inline size_t mfs_tf2_object_id(const MfsTf2Objects *objects, const MfsTf2Object *object)
{
    return (size_t)(object - objects->all);
}

static inline bool mfs_tf2_value_is_variable(const MfsTf2Value *value)
{
    return value->object && value->object->value == value;
}

/* Whether `object` is a Keras 2 model, layer or metric. */
bool mfs_tf2_object_is_keras(const MfsTf2Object *object);

/* roles.c */

/* Fills in `optimizer`, `slot_of` and `is_metric`. */
void mfs_tf2_objects_find_roles(MfsTf2Objects *objects);
MfsRole mfs_tf2_value_role(const MfsTf2Value *value);

/* keras3_copies.c */

void mfs_tf2_objects_pair_keras3_copies(MfsTf2Objects *objects);
