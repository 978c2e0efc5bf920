/* `modelfs check`. Each problem is a line like those of `collisions`: kind, place, explanation. */
#include "edit.h"

#include "check_values.h"
#include "modelfs/base/escape.h"
#include "modelfs/storage/hugging_face.h"
#include "modelfs/tree/summary.h"
#include "terminal.h"

#include <stdio.h>

static const char *fix;

static void print_problem(const char *kind, const char *place, const char *problem)
{
    g_autofree char *safe_place = mfs_printable(place);
    g_autofree char *safe_problem = mfs_printable(problem);
    printf("%s\t%s\t%s\n", kind, safe_place, safe_problem);
}

static size_t print_defects(const MfsSession *session, const char *path)
{
    const GPtrArray *findings = mfs_session_model(session)->catalogue->findings;
    g_autofree char *word = mfs_shell_word(path);
    size_t count = 0;
    for (guint i = 0; i < findings->len; i++) {
        const MfsFinding *finding = findings->pdata[i];
        if (finding->kind != MFS_FINDING_DEFECT)
            continue;
        g_autofree char *problem = finding->repairable
                                       ? g_strdup_printf("%s; cure it with: modelfs check --fix %s",
                                                         finding->problem, word)
                                       : g_strdup(finding->problem);
        print_problem("defect", finding->name ? finding->name : path, problem);
        count++;
    }
    return count;
}

static size_t print_contradictions(const MfsSession *session, const char *path)
{
    g_autoptr(GPtrArray) problems =
        mfs_hugging_face_find_contradictions(mfs_session_model(session), NULL);
    for (guint i = 0; i < problems->len; i++)
        print_problem("config", path, problems->pdata[i]);
    return problems->len;
}

static size_t print_collisions(MfsSession *session)
{
    g_autoptr(GString) lines = mfs_summary_harm(session);
    fputs(lines->str, stdout);
    size_t count = 0;
    for (const char *c = lines->str; (c = strchr(c, '\n')); c++)
        count++;
    return count;
}

static MfsSession *open_to_check(const MfsInvocation *invocation, const char *path, MfsExit *status)
{
    g_autoptr(GError) error = NULL;
    MfsSessionOptions options = invocation->options.session;
    options.mode = MFS_MODE_READ_ONLY;
    MfsSession *session = mfs_session_open(path, &options, &error);
    /* These two can keep a model from opening at all, and they are what we are here to find. */
    bool interrupted = g_error_matches(error, MFS_ERROR, MFS_ERROR_INTERRUPTED);
    if (interrupted || g_error_matches(error, MFS_ERROR, MFS_ERROR_CHECKSUM)) {
        print_problem(interrupted ? "interrupted" : "checksum", path, error->message);
        *status = MFS_EXIT_NO;
    } else if (error) {
        *status = mfs_complain_of(error, MFS_EXIT_TROUBLE);
    }
    return session;
}

static MfsExit check(const MfsInvocation *invocation, const char *path)
{
    MfsExit status = MFS_EXIT_OK;
    g_autoptr(MfsSession) session = open_to_check(invocation, path, &status);
    if (!session)
        return status;
    size_t problems = mfs_session_warning(session) != NULL;
    if (problems > 0)
        print_problem("interrupted", path, mfs_session_warning(session));
    problems += print_collisions(session);
    problems += print_defects(session, path);
    problems += print_contradictions(session, path);
    g_autoptr(GError) error = NULL;
    if (!mfs_check_values(session, path, print_problem, &problems, &error))
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);

    g_autofree char *name = mfs_printable(path);
    if (problems == 0)
        printf("%s: no problems found\n", name);
    else
        printf("%s: %zu problem%s found\n", name, problems, mfs_plural(problems));
    return problems == 0 ? MFS_EXIT_OK : MFS_EXIT_NO;
}

static GArray *plan_repairs(MfsSession *session, G_GNUC_UNUSED const MfsInvocation *invocation,
                            void *repaired, GError **error)
{
    return mfs_batch_repair(session, repaired, error);
}

static MfsExit repair(const MfsInvocation *invocation)
{
    g_autoptr(GError) error = NULL;
    const char *path = invocation->operands[0];
    bool was_interrupted = false;
    if (!invocation->options.output && !mfs_model_recover(path, &was_interrupted, &error))
        return mfs_complain_of(error, was_interrupted ? MFS_EXIT_NO : MFS_EXIT_TROUBLE);
    if (was_interrupted)
        print_problem("fixed", path, "the interrupted commit is complete");
    g_autoptr(GPtrArray) repaired = g_ptr_array_new_with_free_func(g_free);
    MfsExit status = mfs_edit_run(invocation, &(MfsEdit){plan_repairs, repaired});
    for (guint i = 0; status == MFS_EXIT_OK && i < repaired->len; i++)
        print_problem("fixed", path, repaired->pdata[i]);
    return status;
}

static MfsExit run(const MfsInvocation *invocation)
{
    const char *output = invocation->options.output;
    if (output && !fix)
        return mfs_complain_of_usage("check", "-o output= goes with --fix");
    MfsExit status = fix ? repair(invocation) : MFS_EXIT_OK;
    return status == MFS_EXIT_OK ? check(invocation, output ? output : invocation->operands[0])
                                 : status;
}

const MfsCommand mfs_command_check = {
    .name = "check",
    .usage = "[--fix] MODEL",
    .summary = "Find name collisions, damage and values that are not finite.",
    .flags =
        (const MfsFlag[]){
            {0, "fix", NULL, "complete an interrupted commit, and repair what can be", &fix},
            {0},
        },
    .scope = MFS_OPTIONS_EDIT,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
