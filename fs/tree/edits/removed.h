/*
 * What was removed since the last commit. Tools such as tar overwrite a file by removing it and
 * creating it again, which restores the entry. Needs `editing`.
 */
#pragma once

#include "../session_private.h"

typedef struct {
    const MfsEntry *entry;
    uint64_t first_link; /* as in MfsNodeExtra; 0 unless the entry is a hard link */
} MfsRemoved;

void mfs_removed_remember(MfsSession *session, const MfsNode *node);
/* The entry of `kind` that was removed at this path, or NULL. */
const MfsRemoved *mfs_removed_find(const MfsSession *session, const MfsNode *folder,
                                   const char *filename, MfsEntryKind kind);
/* Puts the entry back at that path, and gives its new node. */
MfsNode *mfs_removed_restore(MfsSession *session, MfsNode *folder, const char *filename,
                             const MfsRemoved *removed, GError **error);
