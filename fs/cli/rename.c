#include "edit.h"

#include "substitution.h"
#include "terminal.h"

static const char *dry_run;
static const char *duplicates;

static char *substitute_all(void *context, const char *path)
{
    const GPtrArray *substitutions = context;
    char *result = g_strdup(path);
    for (guint i = 0; i < substitutions->len; i++) {
        g_autofree char *before = result;
        result = mfs_substitution_apply(substitutions->pdata[i], before);
    }
    return result;
}

static GArray *plan(MfsSession *session, G_GNUC_UNUSED const MfsInvocation *invocation,
                    void *substitutions, GError **error)
{
    return duplicates ? mfs_batch_cure_duplicates(session, error)
                      : mfs_batch_rewrite(session, substitute_all, substitutions, error);
}

static MfsExit run(const MfsInvocation *invocation)
{
    if ((invocation->count > 1) == (duplicates != NULL))
        return mfs_complain_of_usage("rename", "give either 's/REGEX/NEW/' or --duplicates");
    g_autoptr(GPtrArray) substitutions =
        g_ptr_array_new_with_free_func((GDestroyNotify)mfs_substitution_free);
    for (char **expression = invocation->operands + 1; *expression; expression++) {
        g_autoptr(GError) error = NULL;
        MfsSubstitution *substitution = mfs_substitution_parse(*expression, &error);
        if (!substitution)
            return mfs_complain_of_usage("rename", "%s: %s", *expression, error->message);
        g_ptr_array_add(substitutions, substitution);
    }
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
