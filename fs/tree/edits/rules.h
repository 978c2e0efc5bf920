/*
 * What a rename or a new name may do, whatever the format. A mount (by_inode.c) and the commands
 * (batch.c, rewrite.c) both ask here. Needs `editing`.
 */
#pragma once

#include "../session_private.h"

/* The component that `filename` stands for when `node` (NULL for a new one) takes that name. */
char *mfs_rules_parse_filename(const MfsNode *node, bool is_folder, const char *filename,
                               GError **error);
/* The same, and refuses a name that is taken in `folder`. */
char *mfs_rules_claim_name(const MfsSession *session, const MfsNode *folder, const MfsNode *node,
                           bool is_folder, const char *filename, GError **error);
/* Refuses to let `node` enter `folder`, if that or a folder above it is left as a duplicate. */
bool mfs_rules_check_unambiguous(const MfsSession *session, const MfsNode *node,
                                 const MfsNode *folder, GError **error);
/* Refuses to move `node` to anywhere at or below `folder`. */
bool mfs_rules_check_may_enter(const MfsSession *session, const MfsNode *node,
                               const MfsNode *folder, GError **error);
/* Checks the whole move of `node` to `filename` in `folder`, and gives the new component. */
char *mfs_rules_check_move(const MfsSession *session, const MfsNode *node, const MfsNode *folder,
                           const char *filename, GError **error);
