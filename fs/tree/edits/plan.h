/* New names for many nodes at once, and the checks that they pass together. */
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

/* The name that `path` stands for when `node` takes it. */
char *mfs_plan_parse_path(const MfsSession *session, const MfsNode *node, const char *path,
                          GError **error);
/* Sets the fates, and has them checked. */
GArray *mfs_plan_carry_out(const MfsPlan *plan, GError **error);

GArray *mfs_changes_new(void);
/* `new_name` is NULL for a removal. */
void mfs_changes_add(GArray *changes, const MfsNode *node, const char *new_name);
