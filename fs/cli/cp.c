#include "edit.h"

#include "shaping.h"
#include "terminal.h"

enum { FROM, PATH, TO, NEW_PATH };

static const char *dry_run;
static const char *missing;
static const char *replace;

static GArray *plan(MfsSession *session, G_GNUC_UNUSED const MfsInvocation *invocation,
                    void *transfer, GError **error)
{
    MfsCopyMode mode = missing ? MFS_COPY_SKIP : replace ? MFS_COPY_REPLACE : MFS_COPY_OVERWRITE;
    return mfs_batch_copy(session, transfer, mode, error);
}

static MfsExit run(const MfsInvocation *invocation)
{
    g_autoptr(GError) error = NULL;
    g_auto(MfsShaping) shaping = {0};
    if (!mfs_shaping_parse(&shaping, &error))
        return mfs_complain_of_usage("cp", "%s", error->message);
    if (missing && replace)
        return mfs_complain_of_usage("cp", "give only one of --missing and --replace");
    char **operands = invocation->operands;
    g_autoptr(MfsSession) source = mfs_command_open(invocation, operands[FROM]);
    if (!source)
        return MFS_EXIT_TROUBLE;
    g_autoptr(MfsTransfer) transfer =
        mfs_shaping_select(&shaping, source, operands[PATH], operands[NEW_PATH]);
    if (!transfer)
        return MFS_EXIT_NO;

    MfsInvocation on_target = {operands + TO, 1, invocation->options};
    MfsExit status = mfs_edit_run(
        &on_target, &(MfsEdit){plan, transfer, dry_run, .if_none = "no tensor is missing"});
    if (status == MFS_EXIT_OK && dry_run)
        mfs_shaping_print(transfer);
    return status;
}

const MfsCommand mfs_command_cp = {
    .name = "cp",
    .usage = "[-n] [--missing] [--replace] [SHAPING] FROM PATH TO [NEW_PATH]",
    .summary = "Copy a tensor or a folder into a model, with its dtype and shape.",
    .flags =
        (const MfsFlag[]){
            {'n', "dry-run", NULL, "only check, and list each new path, dtype and shape", &dry_run},
            {0, "missing", NULL, "skip the tensors that TO has", &missing},
            {0, "replace", NULL, "let an existing tensor's dtype and shape change", &replace},
            {0},
        },
    .shared_flags = mfs_shaping_flags,
    .scope = MFS_OPTIONS_EDIT,
    .min_operands = 3,
    .max_operands = 4,
    .run = run,
};
