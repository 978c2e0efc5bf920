/* From new names for nodes to edits for their entries. Every rename goes this way. */
#pragma once

#include "../session_private.h"
#include "modelfs/tree/batch.h"

/* A node that is in neither table goes where its folder goes. */
typedef struct {
    MfsSession *session;
    GHashTable *names;      /* MfsNode -> its whole new name */
    GHashTable *components; /* MfsNode -> its new last component */
} MfsPlan;

MfsPlan mfs_plan_new(MfsSession *session);
void mfs_plan_clear(MfsPlan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsPlan, mfs_plan_clear)

/* Where a typed path leads. */
typedef struct {
    char *name;            /* freed by the caller */
    const MfsNode *folder; /* the last folder on the way that exists already */
    bool is_parent;        /* no folder lies between `folder` and the last component */
} MfsDestination;

/* Reads `path` as the new path of `node`. */
bool mfs_plan_parse_path(const MfsSession *session, const MfsNode *node, const char *path,
                         MfsDestination *destination, GError **error);
/* Sets the edits for the whole tree, has the format check them, and gives the MfsChanges. */
GArray *mfs_plan_carry_out(const MfsPlan *plan, GError **error);
/* The same for one node and all below it, whose move the rules have passed. */
bool mfs_plan_move_one(MfsSession *session, const MfsNode *node, const char *name, GError **error);

GArray *mfs_changes_new(void);
/* `new_name` is NULL for a removal. */
void mfs_changes_add(GArray *changes, const MfsNode *node, const char *new_name);
