/*
 * The source of a write: the one tensor, of any modelfs mount, that the writing process has open
 * for reading. If the process writes exactly that tensor's bytes, they keep its dtype and shape.
 */
#pragma once

#include "modelfs/tree/session.h"

/*
 * The extended attribute by which one mount asks another about a file. It is never listed, so no
 * tool copies it. Change its name if its text changes: the mounts may be of two releases.
 */
#define MFS_SOURCE_ATTRIBUTE "user.modelfs.source1"

typedef struct MfsSource MfsSource;

/* That attribute, or NULL unless the inode is a tensor's own file or its file in npy/. Free it. */
char *mfs_source_describe(MfsSession *session, uint64_t number);

/* Each gives NULL if the file is no tensor. */

/* A file of this session, by its st_ino. */
MfsSource *mfs_source_of_inode(MfsSession *session, uint64_t number);
/* A file of another modelfs mount. It stays open, and that mount busy, until the source is freed.
 */
MfsSource *mfs_source_of_path(const char *path);
void mfs_source_free(MfsSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsSource, mfs_source_free)
