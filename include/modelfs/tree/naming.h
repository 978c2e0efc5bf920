/*
 * How every command reads the name of a tensor or a folder that exists. What was typed is tried as
 * a path; then as a storage key, or a key's prefix that ends at a separator; then as a glob.
 * Only for a session that one thread has to itself.
 */
#pragma once

#include "modelfs/tree/session.h"

/*
 * The paths of all that `typed` names, in the tree's order. A folder's ends in '/', and nothing
 * below that folder is given too. Fails if there are none. The root is never among them.
 */
GPtrArray *mfs_naming_find(MfsSession *session, const char *typed, GError **error);
/* The same, and fails unless there is exactly one. The caller frees the path. */
char *mfs_naming_find_one(MfsSession *session, const char *typed, GError **error);

/* Matches whole paths: `*` is any text within a component, and `**` any text at all. */
GRegex *mfs_naming_glob(const char *glob, GError **error);
