/*
 * The tree as a filesystem, by inode number. Numbers are never used twice, so none need be
 * forgotten. A `filename` is one component, as the user sees and types it.
 */
#pragma once

#include "modelfs/tree/session.h"
#include "modelfs/values/view.h"

#define MFS_ROOT_INODE 1

typedef struct {
    uint64_t number;
    struct stat stat; /* hard links have numbers of their own, but share st_ino */
    /* Its name and attributes change only by an operation on that very name. */
    bool stable;
    /* A folder or a model in a folder of models. Any program can change what its name means. */
    bool is_mirrored;
    /* Some handle has opened the file with O_TRUNC. `stat` still has the size that readers get. */
    bool is_truncated;
    uint64_t draft_size;
} MfsInode;

/* May read the model to find the size. Elsewhere, a size is exact only if the inode is stable. */
bool mfs_inode_stat(MfsSession *session, uint64_t number, MfsInode *inode, GError **error);
bool mfs_inode_lookup(MfsSession *session, uint64_t folder, const char *filename, MfsInode *inode,
                      GError **error);
/* Follows a whole path from the root, symlinks included, and gives the tensor in `view` if set. */
bool mfs_inode_resolve(MfsSession *session, const char *path, const MfsView *view, MfsInode *inode,
                       GError **error);
char *mfs_inode_readlink(MfsSession *session, uint64_t number, GError **error);

/* Visits the extended attributes, by their full names. Only those of `prefix` are sure to be. */
bool mfs_inode_attributes(MfsSession *session, uint64_t number, const char *prefix,
                          MfsAttributeVisitor visit, void *context, GError **error);

/* `next` is the position to go on from. Returns false to stop. */
typedef bool (*MfsChildVisitor)(void *context, const char *filename, const MfsInode *inode,
                                size_t next);
/*
 * Visits ".", ".." and the children, from `position` on. `children`, an array of uint64_t that
 * starts empty, remembers them between calls, so that edits make a listing neither skip nor repeat.
 */
void mfs_inode_list(MfsSession *session, uint64_t folder, GArray *children, size_t position,
                    MfsChildVisitor visit, void *context);

bool mfs_inode_rename(MfsSession *session, uint64_t folder, const char *filename,
                      uint64_t new_folder, const char *new_filename, GError **error);
bool mfs_inode_mkdir(MfsSession *session, uint64_t folder, const char *filename, MfsInode *inode,
                     GError **error);
/* A file, or an empty folder. */
bool mfs_inode_remove(MfsSession *session, uint64_t folder, const char *filename, GError **error);
