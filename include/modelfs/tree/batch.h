/*
 * Many edits, named by path, checked together and saved in one commit. They do not show in the
 * tree, so a session takes one batch and is then freed. It is of MFS_MODE_EDIT or
 * MFS_MODE_PREVIEW.
 *
 * Each function gives the MfsChanges that it has planned; nothing is written until
 * mfs_batch_commit().
 */
#pragma once

#include "modelfs/formats/upgrade.h"
#include "modelfs/tree/session.h"

typedef struct {
    char *path;     /* a folder's ends in '/' */
    char *new_path; /* NULL if it is removed */
} MfsChange;

/* As mv(1) would, but missing folders are made. If `old` is a key (see naming.h), `new` is too. */
GArray *mfs_batch_move(MfsSession *session, const char *old, const char *new, GError **error);

/* Gives the new form of a path, which the caller frees. */
typedef char *(*MfsRewriter)(void *context, const char *path);
/* Rewrites each tensor's path. A folder moves too when all that is in it moves alike. */
GArray *mfs_batch_rewrite(MfsSession *session, MfsRewriter rewrite, void *context, GError **error);
/* Gives a free name to each tensor or layer that collides with another, where that does harm. */
GArray *mfs_batch_cure_duplicates(MfsSession *session, GError **error);

/* `paths` (see naming.h) ends in NULL. A folder goes with all that is in it. */
GArray *mfs_batch_remove(MfsSession *session, char *const *paths, GError **error);
GArray *mfs_batch_remove_optimizer(MfsSession *session, GError **error);

/* Plans the repairs that the format offers. They change no path; `problems` gets their texts. */
GArray *mfs_batch_repair(MfsSession *session, GPtrArray *problems, GError **error);
/* Adds to those the repairs for `upgrade`, whose obstacles it fills. */
bool mfs_batch_upgrade(MfsSession *session, MfsUpgrade *upgrade, GError **error);

/* Saves (a preview only checks), and gives the format's warnings. Then free the session. */
bool mfs_batch_commit(MfsSession *session, GError **error);
