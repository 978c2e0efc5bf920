#include "diff_report.h"
#include "modelfs/tree/summary.h"
#include "terminal.h"

#include <math.h>
#include <unistd.h>

static const char *atol_text;
static const char *rtol_text;
static const char *json;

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

/* Borrows from `listing`. */
static GArray *name_tensors(const GArray *listing)
{
    GArray *tensors = g_array_sized_new(false, false, sizeof(MfsNamedTensor), listing->len);
    for (guint i = 0; i < listing->len; i++) {
        const MfsListed *listed = &g_array_index(listing, MfsListed, i);
        g_array_append_vals(tensors, &(MfsNamedTensor){listed->path, &listed->entry->tensor}, 1);
    }
    return tensors;
}

static MfsExit conclude(const MfsDiffReport *report, char *const *paths)
{
    if (json)
        mfs_diff_report_print_json(report);
    else
        mfs_diff_report_print(report, wants_colour());
    for (guint i = 0; i < report->tensors->len; i++) {
        const MfsDelta *delta = &g_array_index(report->tensors, MfsDelta, i);
        if (delta->values.error)
            mfs_complain("%s: %s: %s", paths[delta->values.error_is_in_b], mfs_delta_path(delta),
                         delta->values.error->message);
    }
    if (report->counts[MFS_DELTA_UNREADABLE] > 0)
        return MFS_EXIT_TROUBLE;
    return mfs_diff_report_is_empty(report) ? MFS_EXIT_OK : MFS_EXIT_NO;
}

static MfsExit compare(MfsSession *a, MfsSession *b, const MfsTolerance *tolerance,
                       char *const *paths)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) listing_a = mfs_summary_tensors(a, "", &error);
    g_autoptr(GArray) listing_b = listing_a ? mfs_summary_tensors(b, "", &error) : NULL;
    if (!listing_b)
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);
    g_autoptr(GArray) tensors_a = name_tensors(listing_a);
    g_autoptr(GArray) tensors_b = name_tensors(listing_b);
    g_autoptr(GArray) tensors = mfs_diff_tensors(tensors_a, tensors_b, tolerance, &error);
    g_autoptr(GArray) documents =
        tensors ? mfs_diff_documents(mfs_session_model(a), mfs_session_model(b), &error) : NULL;
    if (!documents)
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);
    MfsDiffReport report = mfs_diff_report(tensors, documents);
    return conclude(&report, paths);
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

static MfsExit run(const MfsInvocation *invocation)
{
    MfsTolerance tolerance = {0};
    if (!parse_tolerance(atol_text, &tolerance.absolute) ||
        !parse_tolerance(rtol_text, &tolerance.relative))
        return mfs_complain_of_usage("diff", "a tolerance is a number that is not negative");
    g_autoptr(MfsSession) a = open_model(invocation, invocation->operands[0]);
    g_autoptr(MfsSession) b = a ? open_model(invocation, invocation->operands[1]) : NULL;
    if (!b)
        return MFS_EXIT_TROUBLE;
    return compare(a, b, atol_text || rtol_text ? &tolerance : NULL, invocation->operands);
}

const MfsCommand mfs_command_diff = {
    .name = "diff",
    .usage = "[--atol X] [--rtol X] [--json] A B",
    .summary = "Say how two models differ, in one format or across two.",
    .flags =
        (const MfsFlag[]){
            {0, "atol", "X", "take a and b as equal if |a - b| <= atol + rtol * |b|", &atol_text},
            {0, "rtol", "X", "the same; with either, float types compare by value", &rtol_text},
            {0, "json", NULL, "as a JSON object", &json},
            {0},
        },
    .scope = MFS_OPTIONS_READ,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
