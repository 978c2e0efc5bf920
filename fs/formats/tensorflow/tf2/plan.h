/* How the objects are to change, and the rewriting of both graphs to match. */
#pragma once

#include "objects.h"

typedef struct {
    const char *name;
    uint32_t to;
} MfsNewEdge;

typedef struct {
    bool removed;
    const char *name;      /* a variable's */
    const char *path;      /* what its keys begin with */
    const char *slot_name; /* by which its optimizer knows it */
    GArray *new_edges;     /* MfsNewEdge */
    GBytes *metadata;      /* Keras's, in saved_model.pb; owned */
} MfsObjectFate;

typedef struct {
    const MfsObjects *objects;
    GArray *entry_edits; /* for each object, and then for each new one */
    GHashTable *dropped_edges;
    bool closes_gaps;   /* in lists that lose a member */
    bool repairs_slots; /* see mfs_object_cannot_hold_slots() */
    MfsPool *pool;      /* for the texts */
} MfsObjectPlan;

MfsObjectPlan *mfs_object_plan_new(const MfsObjects *objects);
void mfs_object_plan_free(MfsObjectPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsObjectPlan, mfs_object_plan_free)

/* Valid until an object is added. */
MfsObjectFate *mfs_object_plan_edit(const MfsObjectPlan *plan, size_t id);
MfsObjectFate *mfs_object_plan_edit_of(const MfsObjectPlan *plan, const MfsObject *object);
uint32_t mfs_object_plan_add_object(MfsObjectPlan *plan);
void mfs_object_plan_add_edge(MfsObjectPlan *plan, uint32_t from, const char *name, uint32_t to);

/* Whether it is a TF1 optimizer, which loads as a plain object that has no add_slot(). */
bool mfs_object_cannot_hold_slots(const MfsObject *object);

/* The bundle's graph, and saved_model.pb, as they are to be. */
GBytes *mfs_object_plan_rewrite_trackable(const MfsObjectPlan *plan, GBytes *graph, GError **error);
GBytes *mfs_object_plan_rewrite_saved_model(const MfsObjectPlan *plan, GBytes *saved_model,
                                            GError **error);
