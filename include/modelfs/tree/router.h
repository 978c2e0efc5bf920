/*
 * What a mount shows: one model, or a folder of models. The router leads each inode number to the
 * session of its model, and itself serves the folders above the models. Thread-safe.
 *
 * In a folder, a model is opened on first use and closed when idle. Its inode numbers outlast
 * that, unless its tree was edited or its files have changed: the old numbers then give ESTALE.
 */
#pragma once

#include "modelfs/tree/inode.h"

typedef struct MfsRouter MfsRouter;

/* Takes over `session`. */
MfsRouter *mfs_router_new_for_model(MfsSession *session);
/* Starts a thread, so a daemon must fork first. */
MfsRouter *mfs_router_new_for_folder(const char *path, const MfsSessionOptions *options,
                                     GError **error);
/* Held edits are dropped. */
void mfs_router_free(MfsRouter *router);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsRouter, mfs_router_free)

/* In a folder, a single model may still be read-only. */
MfsMode mfs_router_mode(const MfsRouter *router);
/* The log for requests about an inode. It lives as long as the router. */
MfsLog *mfs_router_log(MfsRouter *router, uint64_t number);
/* Whether the inode is the /.modelfs/log of a folder of models: the only file outside a model. */
bool mfs_router_is_own_log(const MfsRouter *router, uint64_t number);
/* False for the folders above the models, and for their log. */
bool mfs_router_is_in_model(MfsRouter *router, uint64_t number);
bool mfs_router_is_same_model(uint64_t number, uint64_t other);

/* The way to a session, which stays open until the route is cleared. */
typedef struct {
    MfsRouter *router;
    uint64_t number;
    MfsSession *session;
} MfsRoute;

/* Opens the inode's model if need be. Refuses an inode outside a model: those take no edits. */
bool mfs_route_find(MfsRouter *router, uint64_t number, MfsRoute *route, GError **error);
void mfs_route_clear(MfsRoute *route);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsRoute, mfs_route_clear)

/* As in inode.h, for any inode. A model is opened only for what lies inside it. */
bool mfs_router_stat(MfsRouter *router, uint64_t number, MfsInode *inode, GError **error);
bool mfs_router_lookup(MfsRouter *router, uint64_t folder, const char *filename, MfsInode *inode,
                       GError **error);

/* A folder that is open to be listed. */
typedef struct MfsOpenFolder MfsOpenFolder;

MfsOpenFolder *mfs_open_folder_new(MfsRouter *router, uint64_t number, GError **error);
void mfs_open_folder_free(MfsOpenFolder *folder);
/* Whether the listing changes only by requests about this very folder. */
bool mfs_open_folder_is_stable(const MfsOpenFolder *folder);
/* See mfs_inode_list(). */
bool mfs_open_folder_list(MfsOpenFolder *folder, size_t position, MfsChildVisitor visit,
                          void *context, GError **error);

/* These do for each open model what their namesakes in session.h do. */

/* Only for the inode's own model, or those below the inode. A failure does not stop the rest. */
bool mfs_router_commit(MfsRouter *router, uint64_t number, GError **error);
bool mfs_router_finish(MfsRouter *router, GError **error);
bool mfs_router_holds_edits(MfsRouter *router);
void mfs_router_set_discard(MfsRouter *router, bool discard);
/* Call this before any route is found. */
void mfs_router_set_device(MfsRouter *router, dev_t mount);
