/*
 * Keras's newer weight files mirror the model's Python objects. An object lies at the name of the
 * attribute that holds it or, in a list or dict, at its class and a count: "layers/dense_1". Its
 * variables are "vars/0", "vars/1". This is that tree, merged from all the shards.
 */
#pragma once

#include "builtin.h"

#include "../config.h"
#include "modelfs/containers/hdf5/container.h"
#include "modelfs/formats/format.h"

typedef struct MfsKerasObject MfsKerasObject;

typedef enum {
    MFS_KERAS_AT_OBJECT,   /* the object's own group */
    MFS_KERAS_AT_VARS,     /* its group "vars" */
    MFS_KERAS_AT_VARIABLE, /* anything within that */
    MFS_KERAS_AT_EXTRA,    /* anything else, which Keras passes over */
} MfsKerasPosition;

/* A link in one of the HDF5 files, and the `origin` of an entry. */
typedef struct {
    MfsKerasObject *object;
    MfsKerasPosition position;
    const MfsHdf5Node *node; /* NULL for the folder of a layer that is stored nowhere */
    size_t store;
    const MfsEntry *entry; /* if one stands for this very link */
} MfsKerasLink;

/* A layer, an optimizer, a metric, or a list of such. */
struct MfsKerasObject {
    MfsKerasObject *parent;
    const char *attribute; /* the last component of its path; "" for a layer of the config alone */
    GQueue children;
    GList among_siblings; /* the node in its parent's `children` */
    size_t depth;
    const MfsKerasLink *vars; /* NULL for a list. Of several shards' groups, the one with a name. */
    const char *stored_name;  /* in the attribute "name" of `vars`, which later Keras 3 writes */
    MfsKerasWeights *weights; /* NULL if the object has no variables */
    bool holds_tensors;       /* at any depth */
    bool is_incomplete;       /* some of its variables may be in a shard that we lack */

    /* Set by mfs_keras_identify(). */
    bool is_identified;
    MfsRole role;
    const MfsKerasObject *optimizer; /* the optimizer that this object is, or is part of */
    const char *class_name;          /* NULL if the class is unknown, or is known to be custom */
    const char *name;
    const MfsJsonValue *config; /* from the object's record, if it has one */
    MfsKerasLayer *layer;       /* if that record is a layer of the model's config */
    const MfsKerasPart *part;   /* if a built-in layer makes this object for itself */
    bool is_shown_as_stored;    /* of a list of layers: some member has no known name */

    /* Set by mfs_keras_add_entries(). */
    const MfsEntry *folder;
};

/* All but the index is in the arena of `catalogue`. */
typedef struct {
    MfsCatalogue *catalogue;
    MfsKerasObject *root;
    GHashTable *index;
    MfsKerasLink *links; /* each store's nodes in their order, store after store */
    size_t link_count;
    bool has_names;       /* some object has a `stored_name` */
    bool has_backslashes; /* Keras 2 on Windows joins a path's components so */
    bool is_keras3;
    bool pairs_by_position; /* as Keras does on load, whatever the counts and stored names say */
} MfsKerasObjects;

/* `stores` holds an MfsHdf5 for each shard. */
MfsKerasObjects *mfs_keras_objects_new(const GPtrArray *stores, MfsCatalogue *catalogue,
                                       GError **error);
void mfs_keras_objects_free(MfsKerasObjects *objects);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsKerasObjects, mfs_keras_objects_free)

/* `parent` may be NULL. Gives NULL if there is no such child. */
MfsKerasObject *mfs_keras_objects_child(const MfsKerasObjects *objects,
                                        const MfsKerasObject *parent, const char *attribute);
/* The object at `path` below `start`, which is made if need be. */
MfsKerasObject *mfs_keras_objects_reach(MfsKerasObjects *objects, MfsKerasObject *start,
                                        const char *path, GError **error);
/* A new last child that no path leads to. */
MfsKerasObject *mfs_keras_objects_add_unstored(MfsKerasObjects *objects, MfsKerasObject *parent);

/* Whether the object is the list of a model's layers. */
bool mfs_keras_object_is_layer_list(const MfsKerasObject *object);
/* Whether the object is in a list, and so is stored at its class and a count. */
bool mfs_keras_object_is_listed(const MfsKerasObject *object);

/* The MfsKerasLink of another node in the same file as `link`. */
MfsKerasLink *mfs_keras_link_beside(const MfsKerasLink *link, const MfsHdf5Node *node);
bool mfs_keras_link_is_tensor(const MfsKerasLink *link);
/* The N of "vars/N", or -1 for any other node. */
int64_t mfs_keras_variable_number(const MfsHdf5Node *node);

/* Finds each object's class, name and role. `config` may be NULL. */
void mfs_keras_identify(MfsKerasObjects *objects, MfsKerasConfig *config);
/* Fills the catalogue with the identified objects. */
bool mfs_keras_add_entries(MfsKerasObjects *objects, MfsLayout layout, GError **error);
