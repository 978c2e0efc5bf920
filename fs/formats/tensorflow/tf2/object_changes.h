/* How the objects are to change, and the rewriting of both graphs to match. */
#pragma once

#include "objects.h"

#include "modelfs/containers/protobuf/splice.h"

typedef struct {
    const char *name;
    uint32_t to;
} MfsTf2NewEdge;

typedef struct {
    bool removed;
    const char *name;      /* a variable's */
    const char *path;      /* what its keys begin with */
    const char *slot_name; /* by which its optimizer knows it */
    GArray *new_edges;     /* MfsTf2NewEdge */
    GBytes *metadata;      /* Keras's, in saved_model.pb; owned */
} MfsTf2ObjectChange;

typedef struct {
    const MfsTf2Objects *objects;
    GArray *per_object; /* for each object, and then for each new one */
    GHashTable *dropped_edges;
    bool closes_gaps;   /* in lists that lose a member */
    bool repairs_slots; /* see mfs_tf2_object_cannot_hold_slots() */
    MfsPool *pool;      /* for the texts */
} MfsTf2Changes;

MfsTf2Changes *mfs_tf2_changes_new(const MfsTf2Objects *objects);
void mfs_tf2_changes_free(MfsTf2Changes *changes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsTf2Changes, mfs_tf2_changes_free)

/* Valid until an object is added. */
MfsTf2ObjectChange *mfs_tf2_change_at(const MfsTf2Changes *changes, size_t id);
MfsTf2ObjectChange *mfs_tf2_change_of(const MfsTf2Changes *changes, const MfsTf2Object *object);
uint32_t mfs_tf2_changes_add_object(MfsTf2Changes *changes);
void mfs_tf2_changes_add_edge(MfsTf2Changes *changes, uint32_t from, const char *name, uint32_t to);

/* Whether `object` is a TF1 optimizer, which loads as a plain object that has no add_slot(). */
bool mfs_tf2_object_cannot_hold_slots(const MfsTf2Object *object);

/* The bundle's graph, and saved_model.pb, with the changes applied. */
GBytes *mfs_tf2_changes_rewrite_trackable(const MfsTf2Changes *changes, GBytes *graph,
                                          GError **error);
MfsProtoSplice *mfs_tf2_changes_splice_saved_model(const MfsTf2Changes *changes, MfsFile *file,
                                                   GError **error);
