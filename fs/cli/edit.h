/* What mv, rename, rm and check --fix share: one batch, one commit. */
#pragma once

#include "command.h"
#include "modelfs/tree/batch.h"

typedef struct {
    /* Gives the MfsChanges. */
    GArray *(*plan)(MfsSession *session, const MfsInvocation *invocation, void *context,
                    GError **error);
    void *context;
    bool dry_run;
    bool list_changes;
    const char *if_none; /* what to say if there is nothing to do */
} MfsEdit;

/* Edits the model of the first operand, or its copy at `output=`, which a failure removes again. */
MfsExit mfs_edit_run(const MfsInvocation *invocation, const MfsEdit *edit);
