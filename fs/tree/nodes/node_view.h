/* A node as seen in one view, which is what an inode number stands for. Needs either lock. */
#pragma once

#include "../session_private.h"
#include "modelfs/tree/inode.h"

typedef struct {
    MfsNode *node; /* NULL if there is no such thing */
    MfsViewId view;
} MfsNodeView;

/* Fails with ENOENT if the node is gone. */
bool mfs_node_view_find(const MfsSession *session, uint64_t number, MfsNodeView *item,
                        GError **error);
/* The same, and it must be a folder. */
bool mfs_node_view_find_folder(const MfsSession *session, uint64_t number, MfsNodeView *item,
                               GError **error);

/* `child` as it shows in its folder's view, if it does. */
MfsNodeView mfs_node_view_of_child(const MfsSession *session, MfsViewId view, MfsNode *child);
MfsNodeView mfs_node_view_lookup(const MfsSession *session, MfsNodeView folder,
                                 const char *filename);
/* The caller frees these. */
char *mfs_node_view_filename(const MfsSession *session, MfsNodeView item);
char *mfs_node_view_path_below(MfsNodeView folder, const char *filename);
char *mfs_node_view_path(const MfsSession *session, MfsNodeView item);
/* `filename` less the view's suffix, or NULL if it has none. */
char *mfs_node_view_strip_suffix(MfsViewId view, const char *filename);

/*
 * Brings the node's size, and its text if it is generated, up to date. Needs `lock`, and releases
 * it while reading the model; a node that the caller has no reference to may then be freed.
 */
void mfs_node_view_prepare(MfsSession *session, MfsNodeView item);
/* mfs_node_view_find() and then mfs_node_view_prepare(). */
bool mfs_node_view_find_prepared(MfsSession *session, uint64_t number, MfsNodeView *item,
                                 GError **error);
/* Needs `lock`. Unless the node was just prepared, its size may be only the last one known. */
MfsInode mfs_node_view_describe(const MfsSession *session, MfsNodeView item);
/* The relative path that a symlink holds. */
char *mfs_node_view_link_text(const MfsSession *session, const MfsNode *link);
