/* A node as seen in one view, which is what an inode number stands for. Needs either lock. */
#pragma once

#include "modelfs/tree/inode.h"
#include "session_private.h"

typedef struct {
    MfsNode *node; /* NULL if there is no such thing */
    MfsViewId view;
} MfsSpot;

/* Fails with ENOENT if the node is gone. */
bool mfs_spot_find(const MfsSession *session, uint64_t number, MfsSpot *spot, GError **error);
/* The same, and it must be a folder. */
bool mfs_spot_find_folder(const MfsSession *session, uint64_t number, MfsSpot *spot,
                          GError **error);

/* `child` as it shows in its folder's view, if it does. */
MfsSpot mfs_spot_of_child(const MfsSession *session, MfsViewId view, MfsNode *child);
MfsSpot mfs_spot_lookup(const MfsSession *session, MfsSpot folder, const char *filename);
/* The caller frees these. */
char *mfs_spot_filename(const MfsSession *session, MfsSpot spot);
char *mfs_spot_path_below(MfsSpot folder, const char *filename);
char *mfs_spot_path(const MfsSession *session, MfsSpot spot);
/* `filename` less the view's suffix, or NULL if it has none. */
char *mfs_spot_strip_suffix(MfsViewId view, const char *filename);

/* Needs `lock`. */
MfsInode mfs_spot_describe(MfsSession *session, MfsSpot spot);
/* The relative path that a symlink holds. */
char *mfs_spot_link_text(const MfsSession *session, const MfsNode *link);
