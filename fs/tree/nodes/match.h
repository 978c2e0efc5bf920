/* The nodes that a typed path, key or glob names. See modelfs/tree/naming.h. */
#pragma once

#include "../session_private.h"

typedef struct {
    GPtrArray *nodes; /* MfsNode; never empty, and none lies below another */
    /* The bytes at which the format splits a key, if a key was typed and a name is its key. */
    const char *key_separators;
} MfsMatch;

bool mfs_match(const MfsSession *session, const char *typed, MfsMatch *match, GError **error);
/* Also fails if several nodes match. */
bool mfs_match_one(const MfsSession *session, const char *typed, MfsMatch *match, GError **error);
void mfs_match_clear(MfsMatch *match);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsMatch, mfs_match_clear)

/* The path, without marks, that a tensor with this key would have. The caller frees it. */
char *mfs_match_path_of_key(const char *key, const char *separators);
