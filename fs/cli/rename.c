#include "edit.h"

#include "substitution.h"
#include "terminal.h"

static const char *dry_run;
static const char *duplicates;

static GArray *plan(MfsSession *session, G_GNUC_UNUSED const MfsInvocation *invocation,
                    void *substitutions, GError **error)
{
    if (duplicates)
        return mfs_batch_cure_duplicates(session, error);
    GArray *changes = mfs_batch_rewrite(session, mfs_substitutions_apply, substitutions, error);
    if (changes)
        mfs_substitutions_warn_of_unused(substitutions, session);
    return changes;
}

static MfsExit run(const MfsInvocation *invocation)
{
    if ((invocation->count > 1) == (duplicates != NULL))
        return mfs_complain_of_usage("rename", "give either 's/REGEX/NEW/' or --duplicates");
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) substitutions = mfs_substitutions_parse(invocation->operands + 1, &error);
    if (!substitutions)
        return mfs_complain_of_usage("rename", "%s", error->message);
    const char *if_none = duplicates
                              ? "no duplicate needs a new name"
                              : "no path changes; the paths are those that modelfs ls prints";
    return mfs_edit_run(invocation, &(MfsEdit){plan, substitutions, dry_run, true, if_none});
}

const MfsCommand mfs_command_rename = {
    .name = "rename",
    .usage = "[-n] MODEL ('s/REGEX/NEW/'... | --duplicates)",
    .summary = "Rename many tensors and layers in one commit.",
    .flags =
        (const MfsFlag[]){
            {'n', "dry-run", NULL, "only check and list the new names", &dry_run},
            {0, "duplicates", NULL, "give each colliding tensor or layer a free name", &duplicates},
            {0},
        },
    .scope = MFS_OPTIONS_EDIT,
    .min_operands = 1,
    .max_operands = G_MAXINT,
    .run = run,
};
