/* What the edits to the tree's shape share. Needs `editing`. */
#pragma once

#include "../nodes/node_view.h"

/* The component that `filename` stands for when `node` (NULL for a new one) takes it. */
char *mfs_change_parse_filename(const MfsNode *node, bool is_folder, const char *filename,
                                GError **error);
/* The same, and refuses unless `node` may have that name in `folder`. */
char *mfs_change_claim_name(const MfsSession *session, const MfsNode *folder, const MfsNode *node,
                            bool is_folder, const char *filename, GError **error);
/* Asks the format about one entry. See mfs_session_check_fates(). */
bool mfs_change_check(MfsSession *session, const MfsEntry *entry, GError **error);
/* What was removed at this path since the last commit, if it was of `kind`. */
const MfsGrave *mfs_change_find_grave(const MfsSession *session, const MfsNode *folder,
                                      const char *filename, MfsEntryKind kind);
/* Brings that back, as it was. */
MfsNode *mfs_change_revive(MfsSession *session, MfsNode *folder, const char *filename,
                           const MfsGrave *grave, GError **error);
