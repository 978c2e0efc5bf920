#include "edit.h"

static GArray *plan(MfsSession *session, const MfsInvocation *invocation,
                    G_GNUC_UNUSED void *context, GError **error)
{
    return mfs_batch_move(session, invocation->operands[1], invocation->operands[2], error);
}

static MfsExit run(const MfsInvocation *invocation)
{
    return mfs_edit_run(invocation, &(MfsEdit){plan});
}

const MfsCommand mfs_command_mv = {
    .name = "mv",
    .usage = "MODEL OLD NEW",
    .summary = "Rename a tensor, a layer or a folder. OLD and NEW may be storage keys.",
    .scope = MFS_OPTIONS_EDIT,
    .min_operands = 3,
    .max_operands = 3,
    .run = run,
};
