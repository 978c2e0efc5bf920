/* `modelfs check`. Each problem is a line like those of `collisions`: kind, place, explanation. */
#include "edit.h"

#include "check_values.h"
#include "modelfs/base/escape.h"
#include "modelfs/storage/hugging_face.h"
#include "modelfs/tree/summary.h"
#include "terminal.h"

#include <stdio.h>

static const char *fix;
static const char *target_name;

static void print_problem(const char *kind, const char *place, const char *problem)
{
    g_autofree char *safe_place = mfs_printable(place);
    g_autofree char *safe_problem = mfs_printable(problem);
    printf("%s\t%s\t%s\n", kind, safe_place, safe_problem);
}

/* `name` is the part of the model that has the defect, or NULL for the whole. */
static void print_defect(const MfsFoundModel *model, const char *name, const char *problem)
{
    g_autofree char *place = name ? g_strconcat(model->place, name, NULL) : g_strdup(model->path);
    print_problem("defect", place, problem);
}

static size_t print_defects(const MfsSession *session, const MfsFoundModel *model)
{
    const GPtrArray *findings = mfs_session_model(session)->catalogue->findings;
    g_autofree char *word = mfs_shell_word(model->path);
    size_t count = 0;
    for (guint i = 0; i < findings->len; i++) {
        const MfsFinding *finding = findings->pdata[i];
        if (finding->kind != MFS_FINDING_DEFECT)
            continue;
        g_autofree char *problem = finding->repairable
                                       ? g_strdup_printf("%s; cure it with: modelfs check --fix %s",
                                                         finding->problem, word)
                                       : g_strdup(finding->problem);
        print_defect(model, finding->name, problem);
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

static char *describe_obstacle(const MfsObstacle *obstacle, const MfsUpgradeTarget *target,
                               const char *path)
{
    if (!obstacle->repairable)
        return g_strdup(obstacle->problem);
    g_autofree char *word = mfs_shell_word(path);
    if (!obstacle->cost)
        return g_strdup_printf("%s; cure it with: modelfs check --for %s --fix %s",
                               obstacle->problem, target->name, word);
    return g_strdup_printf("%s; with this repair, %s, so make it on a copy: modelfs check --for %s "
                           "--fix -o output=NEW %s",
                           obstacle->problem, obstacle->cost, target->name, word);
}

static bool print_obstacles(const MfsSession *session, const MfsUpgradeTarget *target,
                            const MfsFoundModel *model, size_t *problems, GError **error)
{
    g_auto(MfsUpgrade) upgrade = mfs_upgrade_new(target);
    if (!mfs_upgrade_examine(&upgrade, mfs_session_model(session), error))
        return mfs_fail_within(error, "%s: ", model->path);
    for (guint i = 0; i < upgrade.obstacles->len; i++) {
        const MfsObstacle *obstacle = &g_array_index(upgrade.obstacles, MfsObstacle, i);
        g_autofree char *text = describe_obstacle(obstacle, target, model->path);
        print_defect(model, obstacle->place, text);
    }
    *problems += upgrade.obstacles->len;
    return true;
}

static size_t print_collisions(MfsSession *session, const char *place)
{
    g_autoptr(GString) lines = mfs_summary_harm(session, place);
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

static MfsExit check(const MfsInvocation *invocation, const MfsFoundModel *model,
                     const MfsUpgradeTarget *target)
{
    const char *path = model->path;
    MfsExit status = MFS_EXIT_OK;
    g_autoptr(MfsSession) session = open_to_check(invocation, path, &status);
    if (!session)
        return status;
    size_t problems = mfs_session_warning(session) != NULL;
    if (problems > 0)
        print_problem("interrupted", path, mfs_session_warning(session));
    problems += print_collisions(session, model->place);
    problems += print_defects(session, model);
    problems += print_contradictions(session, path);
    g_autoptr(GError) error = NULL;
    if ((target && !print_obstacles(session, target, model, &problems, &error)) ||
        !mfs_check_values(session, model, print_problem, &problems, &error))
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);

    g_autofree char *name = mfs_printable(path);
    if (problems == 0)
        printf("%s: no problems found\n", name);
    else
        printf("%s: %zu problem%s found\n", name, problems, mfs_plural(problems));
    return problems == 0 ? MFS_EXIT_OK : MFS_EXIT_NO;
}

typedef struct {
    GPtrArray *problems; /* of the findings that are repaired */
    MfsUpgrade upgrade;  /* with no target, unless --for names one */
} Repairs;

static GArray *plan_repairs(MfsSession *session, G_GNUC_UNUSED const MfsInvocation *invocation,
                            void *context, GError **error)
{
    Repairs *repairs = context;
    g_autoptr(GArray) changes = mfs_batch_repair(session, repairs->problems, error);
    if (!changes ||
        (repairs->upgrade.target && !mfs_batch_upgrade(session, &repairs->upgrade, error)))
        return NULL;
    return g_steal_pointer(&changes);
}

static void print_repairs(const Repairs *repairs, const char *path)
{
    for (guint i = 0; i < repairs->problems->len; i++)
        print_problem("fixed", path, repairs->problems->pdata[i]);
    for (guint i = 0; i < repairs->upgrade.obstacles->len; i++) {
        const MfsObstacle *obstacle = &g_array_index(repairs->upgrade.obstacles, MfsObstacle, i);
        g_autofree char *text =
            g_strjoin("; with this repair, ", obstacle->problem, obstacle->cost, NULL);
        if (obstacle->is_repaired)
            print_problem("fixed", obstacle->place ? obstacle->place : path, text);
    }
}

/* Repairs the model of the first operand. */
static MfsExit repair(MfsInvocation invocation, const MfsUpgradeTarget *target)
{
    g_autoptr(GError) error = NULL;
    const char *path = invocation.operands[0];
    bool was_interrupted = false;
    if (!invocation.options.output && !mfs_model_recover(path, &was_interrupted, &error))
        return mfs_complain_of(error, was_interrupted ? MFS_EXIT_NO : MFS_EXIT_TROUBLE);
    if (was_interrupted)
        print_problem("fixed", path, "the interrupted commit is complete");

    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    Repairs repairs = {problems, mfs_upgrade_new(target)};
    repairs.upgrade.accepts_costs = invocation.options.output != NULL;
    if (target)
        invocation.options.session.layout = MFS_LAYOUT_NAMES;
    MfsExit status = mfs_edit_run(&invocation, &(MfsEdit){plan_repairs, &repairs});
    if (status == MFS_EXIT_OK)
        print_repairs(&repairs, path);
    mfs_upgrade_clear(&repairs.upgrade);
    return status;
}

static MfsExit repair_and_check(const MfsInvocation *invocation, const MfsUpgradeTarget *target)
{
    const char *output = invocation->options.output;
    MfsExit status = fix ? repair(*invocation, target) : MFS_EXIT_OK;
    if (status != MFS_EXIT_OK)
        return status;
    g_autoptr(GArray) models =
        mfs_models_find(invocation, output ? output : invocation->operands[0], &status);
    for (guint i = 0; i < models->len; i++) {
        MfsExit own = check(invocation, &g_array_index(models, MfsFoundModel, i), target);
        status = MAX(status, own);
        fflush(stdout); /* so that the next model's errors come after these lines */
    }
    return status;
}

static MfsExit reject_target(void)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const MfsUpgradeTarget *target = mfs_upgrade_targets; target->name; target++)
        g_string_append_printf(names, "%s%s", names->len > 0 ? " or " : "", target->name);
    return mfs_complain_of_usage("check", "--for takes %s, not '%s'", names->str, target_name);
}

static MfsExit run(const MfsInvocation *invocation)
{
    if (invocation->options.output && !fix)
        return mfs_complain_of_usage("check", "-o output= goes with --fix");
    if (invocation->options.all && fix)
        return mfs_complain_of_usage("check", "--fix needs one model, so not -o all");
    if (invocation->options.output && invocation->count > 1)
        return mfs_complain_of_usage("check", "-o output= goes with one model");
    const MfsUpgradeTarget *target = target_name ? mfs_upgrade_find_target(target_name) : NULL;
    if (target_name && !target)
        return reject_target();
    MfsExit worst = MFS_EXIT_OK;
    for (int i = 0; i < invocation->count; i++) {
        MfsInvocation one = {invocation->operands + i, 1, invocation->options};
        MfsExit status = repair_and_check(&one, target);
        worst = MAX(worst, status);
    }
    return worst;
}

const MfsCommand mfs_command_check = {
    .name = "check",
    .usage = "[--for keras3] [--fix] MODEL...",
    .summary = "Find name collisions, damage and values that are not finite.",
    .flags =
        (const MfsFlag[]){
            {0, "for", "LOADER", "also find what keeps LOADER (keras3) from loading a model",
             &target_name},
            {0, "fix", NULL, "complete an interrupted commit, and repair what can be", &fix},
            {0},
        },
    .scope = MFS_OPTIONS_EDIT,
    .takes_folders = true,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run,
};
