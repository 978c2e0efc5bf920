#include "edit.h"

#include "terminal.h"

static const char *dry_run;
static const char *optimizer;

static GArray *plan(MfsSession *session, const MfsInvocation *invocation,
                    G_GNUC_UNUSED void *context, GError **error)
{
    return optimizer ? mfs_batch_remove_optimizer(session, error)
                     : mfs_batch_remove(session, invocation->operands + 1, error);
}

static MfsExit run(const MfsInvocation *invocation)
{
    if ((invocation->count > 1) == (optimizer != NULL))
        return mfs_complain_of_usage("rm", "give either paths or --optimizer");
    return mfs_edit_run(invocation, &(MfsEdit){plan, .dry_run = dry_run, .list_changes = dry_run,
                                               .if_none = "it holds no optimizer state"});
}

const MfsCommand mfs_command_rm = {
    .name = "rm",
    .usage = "[-n] MODEL (PATH... | --optimizer)",
    .summary = "Remove tensors or folders, by path, key or glob, and give their space back.",
    .flags =
        (const MfsFlag[]){
            {'n', "dry-run", NULL, "only check and list what would be removed", &dry_run},
            {0, "optimizer", NULL, "remove all optimizer state", &optimizer},
            {0},
        },
    .scope = MFS_OPTIONS_EDIT,
    .min_operands = 1,
    .max_operands = G_MAXINT,
    .run = run,
};
