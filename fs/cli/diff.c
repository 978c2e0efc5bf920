#include "diff_print.h"
#include "diff_summary.h"
#include "modelfs/base/progress.h"
#include "models.h"
#include "substitution.h"
#include "terminal.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

static const char *atol_text;
static const char *rtol_text;
static const char *json;
static const char *summary;
static const char *no_config;
static GPtrArray *renames;

static bool parse_tolerance(const char *text, double *tolerance)
{
    if (!text)
        return true;
    char *end;
    *tolerance = g_ascii_strtod(text, &end);
    return end > text && *end == '\0' && isfinite(*tolerance) && *tolerance >= 0;
}

/* See no-color.org. */
static bool wants_colour(void)
{
    const char *refusal = g_getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static bool parse_depth(const char *text, unsigned *depth)
{
    guint64 number = MFS_DEPTH_ALL;
    bool is_valid =
        !text || !*text || g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT, &number, NULL);
    *depth = (unsigned)number;
    return is_valid;
}

static GPtrArray *parse_renames(GError **error)
{
    g_autoptr(GPtrArray) expressions = renames ? g_steal_pointer(&renames) : g_ptr_array_new();
    g_ptr_array_add(expressions, NULL);
    return mfs_substitutions_parse((char *const *)expressions->pdata, error);
}

static void print_report(const MfsDiffReport *report, unsigned depth)
{
    g_autoptr(GArray) folders = summary ? mfs_diff_folders(report->tensors, depth) : NULL;
    if (json) {
        mfs_diff_print_json(report, folders);
    } else if (folders) {
        mfs_diff_folders_print(folders, isatty(STDOUT_FILENO));
        fflush(stdout);
        if (report->documents->len > 0)
            mfs_complain("note: the config differs; diff without --summary shows how");
    } else {
        mfs_diff_print(report, wants_colour());
    }
}

/* `models` are the two as the user named them. */
static MfsExit conclude(const MfsDiffReport *report, char *const *models)
{
    for (guint i = 0; i < report->tensors->len; i++) {
        const MfsDelta *delta = &g_array_index(report->tensors, MfsDelta, i);
        if (delta->values.error)
            mfs_complain("%s: %s: %s", models[delta->values.error_is_in_b], mfs_delta_path(delta),
                         delta->values.error->message);
    }
    if (report->counts[MFS_DELTA_UNREADABLE] > 0 || report->failed_models > 0)
        return MFS_EXIT_TROUBLE;
    return mfs_diff_report_is_empty(report) ? MFS_EXIT_OK : MFS_EXIT_NO;
}

/* What was never written is not in the tree, and two such models must not just pass for equal. */
static MfsSession *open_model(const MfsInvocation *invocation, const char *path)
{
    MfsSession *session = mfs_command_open(invocation, path);
    size_t missing = session ? mfs_summary_counts(session).missing : 0;
    if (missing > 0)
        mfs_complain("warning: %s: %zu missing tensor%s not compared; see modelfs check", path,
                     missing, mfs_plural(missing));
    return session;
}

/* Either path may be NULL, for a model that only one folder has. Reports a failure. */
static bool add_pair(MfsDiffReport *report, const MfsInvocation *invocation, const char *place,
                     const char *path_a, const char *path_b)
{
    g_autoptr(MfsSession) a = path_a ? open_model(invocation, path_a) : NULL;
    if (path_a && !a)
        return false;
    g_autoptr(MfsSession) b = path_b ? open_model(invocation, path_b) : NULL;
    if (path_b && !b)
        return false;
    g_autoptr(GError) error = NULL;
    if (mfs_diff_report_add(report, place, a, b, &error))
        return true;
    mfs_complain_of(error, MFS_EXIT_TROUBLE);
    return false;
}

/* The file of the model at `place`. An operand that is one model stands for every place. */
static const char *path_at(const GArray *models, const char *place)
{
    for (guint i = 0; i < models->len; i++) {
        const MfsFoundModel *model = &g_array_index(models, MfsFoundModel, i);
        if (!*model->place || g_str_equal(model->place, place))
            return model->path;
    }
    return NULL;
}

/* Fails if a folder cannot be listed, or a PATH names nothing in any of the models. */
static bool add_folders(MfsDiffReport *report, const MfsInvocation *invocation)
{
    MfsExit status = MFS_EXIT_OK;
    /* The other folder is mirrored too, even if it has only one model left. */
    MfsInvocation all = *invocation;
    all.options.all = true;
    g_autoptr(GArray) in_a = mfs_models_find(&all, invocation->operands[0], &status);
    g_autoptr(GArray) in_b = mfs_models_find(&all, invocation->operands[1], &status);
    if (status != MFS_EXIT_OK)
        return false;
    g_autoptr(GHashTable) done = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < in_a->len + in_b->len; i++) {
        char *place = i < in_a->len ? g_array_index(in_a, MfsFoundModel, i).place
                                    : g_array_index(in_b, MfsFoundModel, i - in_a->len).place;
        if (*place && g_hash_table_add(done, place))
            report->failed_models +=
                !add_pair(report, invocation, place, path_at(in_a, place), path_at(in_b, place));
        if (!mfs_progress_advance(0, NULL))
            return false;
    }
    mfs_substitutions_warn_of_unused(report->options->substitutions, NULL);
    for (char *const *typed = report->options->paths; *typed; typed++) {
        if (!g_hash_table_contains(report->found_paths, *typed)) {
            mfs_complain("no model has a tensor %s", *typed);
            return false;
        }
    }
    return true;
}

static MfsExit compare(const MfsInvocation *invocation, const MfsDiffOptions *options,
                       unsigned depth)
{
    const char *a = invocation->operands[0], *b = invocation->operands[1];
    g_autoptr(MfsDiffReport) report = mfs_diff_report_new(options);
    bool has_folder = mfs_models_are_many(invocation, a) || mfs_models_are_many(invocation, b);
    if (!(has_folder ? add_folders(report, invocation) : add_pair(report, invocation, "", a, b)))
        return MFS_EXIT_TROUBLE;
    print_report(report, depth);
    return conclude(report, invocation->operands);
}

static MfsExit run(const MfsInvocation *invocation)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) substitutions = parse_renames(&error);
    if (!substitutions)
        return mfs_complain_of_usage("diff", "%s", error->message);
    MfsTolerance tolerance = {0};
    if (!parse_tolerance(atol_text, &tolerance.absolute) ||
        !parse_tolerance(rtol_text, &tolerance.relative))
        return mfs_complain_of_usage("diff", "a tolerance is a number that is not negative");
    unsigned depth;
    if (!parse_depth(summary, &depth))
        return mfs_complain_of_usage("diff", "DEPTH is a count of components, as in --summary=2");
    MfsDiffOptions options = {
        .tolerance = atol_text || rtol_text || summary ? &tolerance : NULL,
        .wanted = json      ? MFS_COMPARE_ALL
                  : summary ? MFS_COMPARE_SQUARES
                            : MFS_COMPARE_COUNTS,
        .substitutions = substitutions,
        .paths = invocation->operands + 2,
        .no_config = no_config,
    };
    return compare(invocation, &options, depth);
}

const MfsCommand mfs_command_diff = {
    .name = "diff",
    .usage = "[--summary[=DEPTH]] [--no-config] [--rename EXPR]... A B [PATH...]",
    .summary = "Say how two models differ, in one format or across two.",
    .flags =
        (const MfsFlag[]){
            {0, "summary", "[=DEPTH]", "rank the folders, or those DEPTH down, by their change",
             &summary},
            {0, "no-config", NULL, "compare the tensors alone", &no_config},
            {0, "rename", "EXPR", "first change B's paths by 's/REGEX/NEW/'; repeatable",
             .values = &renames},
            {0, "atol", "X", "take a and b as equal if |a - b| <= atol + rtol * |b|", &atol_text},
            {0, "rtol", "X", "the same; with either, float types compare by value", &rtol_text},
            {0, "json", NULL, "as a JSON object", &json},
            {0},
        },
    .scope = MFS_OPTIONS_READ,
    .takes_folders = true,
    .min_operands = 2,
    .max_operands = G_MAXINT,
    .run = run,
};
