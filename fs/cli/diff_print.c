#include "diff_print.h"

#include "diff_summary.h"
#include "modelfs/base/escape.h"
#include "modelfs/base/json.h"
#include "modelfs/base/text.h"
#include "terminal.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { RED = 31, GREEN, YELLOW, BLUE, MAGENTA, CYAN };
enum { LINES_A_DOCUMENT = 20, LONGEST_VALUE = 60 };

static const struct {
    const char *name;
    int colour;
} kinds[MFS_DELTA_KINDS] = {
    [MFS_DELTA_NONE] = {"equal"},
    [MFS_DELTA_VALUES] = {"changed", YELLOW},
    [MFS_DELTA_RETYPED] = {"retyped", MAGENTA},
    [MFS_DELTA_RESHAPED] = {"reshaped", MAGENTA},
    [MFS_DELTA_RENAMED] = {"renamed", CYAN},
    [MFS_DELTA_ADDED] = {"added", GREEN},
    [MFS_DELTA_REMOVED] = {"removed", RED},
    [MFS_DELTA_UNREADABLE] = {"unreadable", RED},
};

static void print_line(const char *kind, int colour, bool in_colour, const char *text)
{
    g_autofree char *safe = mfs_printable(text);
    if (in_colour)
        printf("\033[%dm%-8s\033[m %s\n", colour, kind, safe);
    else
        printf("%-8s %s\n", kind, safe);
}

static void append_form(GString *out, const char *before, const MfsTensor *tensor)
{
    g_string_append_printf(out, "%s%s", before, mfs_dtype_name(tensor->dtype));
    mfs_shape_append(out, tensor->shape);
}

static void append_figures(GString *out, const MfsComparison *values)
{
    if (!values->differs) {
        g_string_append(out, "same values");
        return;
    }
    g_string_append_printf(out, "%" PRIu64 " of %" PRIu64 " differ", values->differing,
                           values->elements);
    if (values->non_finite > 0)
        g_string_append_printf(out, ", %" PRIu64 " by NaN or infinity", values->non_finite);
    if (values->differing > values->non_finite)
        g_string_append_printf(out, ", max abs %g, max rel %g", values->max_absolute,
                               values->max_relative);
}

static bool has_figures_to_show(const MfsDelta *delta)
{
    return delta->values.has_figures && !delta->values.error && delta->kind != MFS_DELTA_RENAMED;
}

static void print_tensor(const MfsDelta *delta, bool in_colour)
{
    const MfsComparison *values = &delta->values;
    g_autoptr(GString) text = g_string_new(mfs_delta_path(delta));
    const char *separator = "  ";
    if (delta->kind == MFS_DELTA_RENAMED) {
        g_string_append_printf(text, " -> %s", delta->path_b);
    } else if (!values->a || !values->b) {
        append_form(text, separator, values->a ? values->a : values->b);
    } else if (delta->kind == MFS_DELTA_RESHAPED || values->a->dtype != values->b->dtype) {
        append_form(text, separator, values->a);
        append_form(text, " -> ", values->b);
        separator = ", ";
    }
    if (has_figures_to_show(delta))
        append_figures(g_string_append(text, separator), values);
    print_line(kinds[delta->kind].name, kinds[delta->kind].colour, in_colour, text->str);
}

/* On one line, and cut short. */
static void append_value(GString *out, const char *before, const char *value)
{
    g_string_append(out, before);
    const char *at = value ? value : "(none)";
    for (size_t size = 0; *at && (size < LONGEST_VALUE || (*at & 0xC0) == 0x80); size++) {
        size_t spaces = strspn(at, " \t\r\n");
        g_string_append_c(out, spaces ? ' ' : *at);
        at += MAX(spaces, 1);
    }
    if (*at)
        g_string_append(out, "...");
}

/* One inserted layer shifts all the later ones, so only the first few lines tell much. */
static void print_document(const MfsDocumentDelta *deltas, size_t count, bool in_colour)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < count && i <= LINES_A_DOCUMENT; i++) {
        const MfsDocumentDelta *delta = &deltas[i];
        g_string_printf(text, "%smeta/%s", delta->model, delta->document);
        if (i == LINES_A_DOCUMENT) {
            g_string_append_printf(text, "  and %zu more; --json lists them all", count - i);
        } else if (delta->a || delta->b) {
            if (delta->place)
                g_string_append_printf(text, "  %s", delta->place);
            append_value(text, "  ", delta->a);
            append_value(text, " -> ", delta->b);
        }
        print_line("config", BLUE, in_colour, text->str);
    }
}

static void print_documents(const GArray *documents, bool in_colour)
{
    const MfsDocumentDelta *deltas = (const void *)documents->data;
    for (guint start = 0, end = 0; start < documents->len; start = end) {
        while (end < documents->len && g_str_equal(deltas[end].model, deltas[start].model) &&
               g_str_equal(deltas[end].document, deltas[start].document))
            end++;
        print_document(deltas + start, end - start, in_colour);
    }
}

static void print_counts(const MfsDiffReport *report)
{
    guint total = report->tensors->len;
    printf("%u tensor%s: ", total, mfs_plural(total));
    if (mfs_diff_report_is_empty(report)) {
        puts("no differences");
        return;
    }
    for (MfsDeltaKind kind = MFS_DELTA_VALUES; kind < MFS_DELTA_KINDS; kind++) {
        if (report->counts[kind] > 0)
            printf("%zu %s, ", report->counts[kind], kinds[kind].name);
    }
    printf("%zu equal%s", report->counts[MFS_DELTA_NONE],
           report->documents->len > 0 ? "; the config differs" : "");
    if (report->failed_models > 0)
        printf("; %zu model%s not compared", report->failed_models,
               mfs_plural(report->failed_models));
    putchar('\n');
}

void mfs_diff_print(const MfsDiffReport *report, bool in_colour)
{
    for (guint i = 0; i < report->tensors->len; i++) {
        const MfsDelta *delta = &g_array_index(report->tensors, MfsDelta, i);
        if (delta->kind != MFS_DELTA_NONE)
            print_tensor(delta, in_colour);
    }
    print_documents(report->documents, in_colour);
    print_counts(report);
}

static void append_json_side(GString *out, const char *side, const char *path,
                             const MfsTensor *tensor)
{
    g_string_append_printf(out, ", \"%s\": %s", side, tensor ? "" : "null");
    if (!tensor)
        return;
    mfs_json_append_text(out, "{\"path\": ", path);
    g_string_append_printf(out, ", \"dtype\": \"%s\", \"shape\": ", mfs_dtype_name(tensor->dtype));
    mfs_shape_append(out, tensor->shape);
    g_string_append_c(out, '}');
}

/* JSON has no infinity, which the difference of two doubles can be. */
static void append_json_figures(GString *out, const MfsComparison *values)
{
    g_string_append_printf(
        out, ", \"elements\": %" PRIu64 ", \"differing\": %" PRIu64 ", \"non_finite\": %" PRIu64,
        values->elements, values->differing, values->non_finite);
    mfs_text_append_real(g_string_append(out, ", \"max_abs\": "),
                         MIN(values->max_absolute, DBL_MAX), false);
    mfs_text_append_real(g_string_append(out, ", \"max_rel\": "),
                         MIN(values->max_relative, DBL_MAX), false);
}

/* A NaN or an infinity is null. */
static void append_json_movement(GString *out, MfsSquares squares)
{
    const char *const members[] = {"relative", "cosine"};
    const double figures[] = {mfs_squares_relative(squares), mfs_squares_cosine(squares)};
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
        g_string_append_printf(out, ", \"%s\": %s", members[i], isfinite(figures[i]) ? "" : "null");
        if (isfinite(figures[i]))
            mfs_text_append_real(out, figures[i], false);
    }
}

static void print_json_tensors(const GArray *tensors)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (guint i = 0; i < tensors->len; i++) {
        const MfsDelta *delta = &g_array_index(tensors, MfsDelta, i);
        if (delta->kind == MFS_DELTA_NONE)
            continue;
        g_string_printf(out, "%s\n    {\"kind\": \"%s\"", out->len ? "," : "",
                        kinds[delta->kind].name);
        mfs_json_append_text(out, ", \"path\": ", mfs_delta_path(delta));
        append_json_side(out, "a", delta->path_a, delta->values.a);
        append_json_side(out, "b", delta->path_b, delta->values.b);
        if (delta->values.error)
            mfs_json_append_text(out, ", \"error\": ", delta->values.error->message);
        else if (has_figures_to_show(delta))
            append_json_figures(out, &delta->values);
        if (has_figures_to_show(delta) && mfs_delta_has_squares(delta))
            append_json_movement(out, delta->values.squares);
        printf("%s}", out->str);
    }
}

static void print_json_documents(const GArray *documents)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (guint i = 0; i < documents->len; i++) {
        const MfsDocumentDelta *delta = &g_array_index(documents, MfsDocumentDelta, i);
        mfs_json_append_text(g_string_assign(out, i ? "," : ""),
                             "\n    {\"file\": ", delta->document);
        g_autofree char *model = g_strndup(delta->model, MAX(strlen(delta->model), 1) - 1);
        if (*model)
            mfs_json_append_text(out, ", \"model\": ", model);
        mfs_json_append_text(out, ", \"place\": ", delta->place);
        mfs_json_append_text(out, ", \"a\": ", delta->a);
        mfs_json_append_text(out, ", \"b\": ", delta->b);
        printf("%s}", out->str);
    }
}

static void print_json_folders(const GArray *folders)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (guint i = 0; i < folders->len; i++) {
        const MfsFolderDelta *folder = &g_array_index(folders, MfsFolderDelta, i);
        mfs_json_append_text(g_string_assign(out, i ? "," : ""), "\n    {\"path\": ", folder->path);
        append_json_movement(out, folder->is_measured ? folder->squares : (MfsSquares){.gap = NAN});
        printf("%s, \"changed\": %zu, \"tensors\": %zu}", out->str, folder->changed,
               folder->tensors);
    }
}

void mfs_diff_print_json(const MfsDiffReport *report, const GArray *folders)
{
    printf("{\n  \"equal\": %s,\n  \"tensors\": [",
           mfs_diff_report_is_empty(report) ? "true" : "false");
    print_json_tensors(report->tensors);
    fputs("\n  ],\n  \"config\": [", stdout);
    print_json_documents(report->documents);
    if (folders) {
        fputs("\n  ],\n  \"folders\": [", stdout);
        print_json_folders(folders);
    }
    fputs("\n  ],\n  \"summary\": {", stdout);
    for (MfsDeltaKind kind = 0; kind < MFS_DELTA_KINDS; kind++)
        printf("%s\"%s\": %zu", kind ? ", " : "", kinds[kind].name, report->counts[kind]);
    puts("}\n}");
}
