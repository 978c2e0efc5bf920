/*
 * For the commands that also take a folder of models. A model's place is its path in a mount of
 * that folder, and stands before the path of each of its tensors.
 */
#pragma once

#include "command.h"
#include "modelfs/tree/summary.h"

typedef struct {
    char *place; /* escaped, and ending in '/'; but empty for an operand that is one model */
    char *path;  /* for mfs_command_open() */
} MfsFoundModel;

/* Whether the operand `path` is to be taken as a folder of models. */
bool mfs_models_are_many(const MfsInvocation *invocation, const char *path);
/*
 * The MfsFoundModels that the operand names, in numeric order. If a folder cannot be listed, or
 * there are none, that is reported and `*status` becomes MFS_EXIT_TROUBLE.
 */
GArray *mfs_models_find(const MfsInvocation *invocation, const char *path, MfsExit *status);
/* If `typed` is a place, or lies above or below some, drops the models in all other places. */
void mfs_models_narrow(GArray *models, const char *typed);

/*
 * mfs_summary_tensors(), with `place` before each path. In a folder, `typed` is tried first as a
 * path or glob that begins with the place, and a model in which it names nothing gives no tensors.
 */
GArray *mfs_models_tensors(MfsSession *session, const char *place, const char *typed,
                           GError **error);
