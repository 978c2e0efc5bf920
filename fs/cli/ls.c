#include "listing_stats.h"
#include "modelfs/base/escape.h"
#include "modelfs/base/json.h"
#include "modelfs/base/text.h"
#include "modelfs/tree/naming.h"
#include "modelfs/tree/summary.h"
#include "models.h"
#include "terminal.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const char *long_form;
static const char *with_stats;
static const char *json;

/* What has been printed so far. The models of a folder make one listing. */
typedef struct {
    bool has_begun;
    uint64_t tensors;
    uint64_t elements;
    uint64_t bytes;
    int dtype_width;
    int shape_width;
} Totals;

static void print_long(const GArray *tensors, Totals *totals)
{
    g_autoptr(GString) shape = g_string_new(NULL);
    for (guint i = 0; i < tensors->len; i++) {
        const MfsTensor *tensor = &g_array_index(tensors, MfsListed, i).entry->tensor;
        uint64_t count = 0;
        mfs_shape_append(g_string_truncate(shape, 0), tensor->shape);
        mfs_shape_size(tensor->shape, 1, &count, NULL);
        totals->dtype_width = MAX(totals->dtype_width, (int)strlen(mfs_dtype_name(tensor->dtype)));
        totals->shape_width = MAX(totals->shape_width, (int)shape->len);
        totals->bytes += mfs_data_size(&tensor->data);
        totals->elements += count;
    }
    int size_width = g_snprintf(NULL, 0, "%" PRIu64, totals->bytes);
    for (guint i = 0; i < tensors->len; i++) {
        const MfsListed *listed = &g_array_index(tensors, MfsListed, i);
        const MfsTensor *tensor = &listed->entry->tensor;
        mfs_shape_append(g_string_truncate(shape, 0), tensor->shape);
        printf("%-*s  %-*s  %*" PRIu64 "  %s\n", totals->dtype_width, mfs_dtype_name(tensor->dtype),
               totals->shape_width, shape->str, size_width, mfs_data_size(&tensor->data),
               listed->path);
    }
}

/* The columns of tensors.tsv. */
static void append_json_fields(GString *out, const MfsListed *listed)
{
    const MfsEntry *entry = listed->entry;
    g_autofree char *key = mfs_printable(entry->key ? entry->key : "");
    g_string_append(out, "\"path\": ");
    mfs_json_append_string(out, listed->path, strlen(listed->path));
    g_string_append_printf(out,
                           ", \"dtype\": \"%s\", \"shape\": ", mfs_dtype_name(entry->tensor.dtype));
    mfs_shape_append(out, entry->tensor.shape);
    g_string_append_printf(out, ", \"bytes\": %" PRIu64 ", \"role\": \"%s\", \"key\": ",
                           mfs_data_size(&entry->tensor.data), mfs_role_name(entry->role));
    mfs_json_append_string(out, key, strlen(key));
}

/* `stats` may be NULL. */
static void print_json(const GArray *tensors, const GArray *stats, const Totals *totals)
{
    g_autoptr(GString) fields = g_string_new(NULL);
    for (guint i = 0; i < tensors->len; i++) {
        const MfsListed *listed = &g_array_index(tensors, MfsListed, i);
        append_json_fields(g_string_truncate(fields, 0), listed);
        if (stats)
            mfs_listing_append_stats_json(fields, &listed->entry->tensor,
                                          &g_array_index(stats, MfsStats, i));
        printf("%s\n  {%s}", totals->tensors + i > 0 ? "," : "", fields->str);
    }
}

static void print_beginning(Totals *totals)
{
    if (totals->has_begun)
        return;
    totals->has_begun = true;
    if (json)
        putchar('[');
    else if (with_stats && isatty(STDOUT_FILENO))
        mfs_listing_draw_header();
    else if (with_stats)
        mfs_listing_print_header();
}

static void print_end(const Totals *totals)
{
    g_autofree char *size = mfs_human_size(totals->bytes);
    if (json)
        puts(totals->tensors > 0 ? "\n]" : "]");
    else if (long_form && !with_stats)
        printf("total: %" PRIu64 " tensor%s, %" PRIu64 " element%s, %s\n", totals->tensors,
               mfs_plural(totals->tensors), totals->elements, mfs_plural(totals->elements), size);
}

static MfsExit print_stats(const GArray *tensors, const char *model, Totals *totals)
{
    bool is_drawn = !json && isatty(STDOUT_FILENO);
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) stats = mfs_listing_gather_stats(
        tensors, MFS_STATS_FIGURES | (is_drawn ? MFS_STATS_HISTOGRAM : MFS_STATS_HASH), &error);
    if (!stats)
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);
    print_beginning(totals);
    if (json)
        print_json(tensors, stats, totals);
    else if (is_drawn)
        mfs_listing_draw_stats(tensors, stats);
    else
        mfs_listing_print_stats(tensors, stats);
    totals->tensors += tensors->len;

    MfsExit status = MFS_EXIT_OK;
    for (guint i = 0; i < stats->len; i++) {
        const GError *unread = g_array_index(stats, MfsStats, i).error;
        if (unread) {
            mfs_complain("%s: %s: %s", model, g_array_index(tensors, MfsListed, i).path,
                         unread->message);
            status = MFS_EXIT_TROUBLE;
        }
    }
    return status;
}

/* A listing of a half-downloaded model must not pass for that of a whole one. */
static void warn_if_incomplete(const MfsSession *session, const GArray *tensors, const char *model)
{
    const GPtrArray *findings = mfs_session_model(session)->catalogue->findings;
    const MfsFinding *first = NULL;
    size_t missing = 0;
    for (guint i = 0; i < findings->len; i++)
        if (((const MfsFinding *)findings->pdata[i])->kind == MFS_FINDING_MISSING && missing++ == 0)
            first = findings->pdata[i];
    if (first)
        mfs_complain("warning: %s: %zu missing tensor%s not listed: %s", model, missing,
                     mfs_plural(missing), first->problem);

    const char *cause = NULL;
    size_t unreadable = 0;
    for (guint i = 0; !with_stats && i < tensors->len; i++) { /* --stats names each of them */
        const char *why = g_array_index(tensors, MfsListed, i).entry->tensor.data.unreadable;
        if (why && unreadable++ == 0)
            cause = why;
    }
    if (cause)
        mfs_complain("warning: %s: %zu tensor%s cannot be read: %s", model, unreadable,
                     mfs_plural(unreadable), cause);
}

/* layout=graph has no tensors, but empty folders two levels down. */
static MfsExit list_graph(MfsSession *session, const char *place, const char *top)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) tops = mfs_naming_find(session, top, &error);
    g_autoptr(GPtrArray) paths = tops ? mfs_naming_find(session, "*/*", &error) : NULL;
    if (!paths)
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);
    g_autoptr(GHashTable) chosen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < tops->len; i++)
        g_hash_table_add(chosen, tops->pdata[i]);
    g_ptr_array_sort(paths, mfs_text_compare);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autofree char *folder = g_strndup(path, strcspn(path, "/") + 1);
        if (g_hash_table_contains(chosen, path) || g_hash_table_contains(chosen, folder))
            printf("%s%s\n", place, path);
    }
    return MFS_EXIT_OK;
}

static MfsExit list_model(const MfsInvocation *invocation, const MfsFoundModel *found,
                          const char *typed, Totals *totals)
{
    g_autoptr(MfsSession) session = mfs_command_open(invocation, found->path);
    if (!session)
        return MFS_EXIT_TROUBLE;
    const MfsModel *model = mfs_session_model(session);
    if (model->layout == MFS_LAYOUT_GRAPH && model->catalogue->tensor_count == 0 && !json)
        return list_graph(session, found->place, *typed ? typed : "*");
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) tensors = mfs_models_tensors(session, found->place, typed, &error);
    if (!tensors)
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);
    warn_if_incomplete(session, tensors, found->path);
    if (with_stats)
        return print_stats(tensors, found->path, totals);
    print_beginning(totals);
    if (json)
        print_json(tensors, NULL, totals);
    else if (long_form)
        print_long(tensors, totals);
    else
        for (guint i = 0; i < tensors->len; i++)
            puts(g_array_index(tensors, MfsListed, i).path);
    totals->tensors += tensors->len;
    return MFS_EXIT_OK;
}

static MfsExit run(const MfsInvocation *invocation)
{
    const char *typed = invocation->count > 1 ? invocation->operands[1] : "";
    MfsExit status = MFS_EXIT_OK;
    g_autoptr(GArray) models = mfs_models_find(invocation, invocation->operands[0], &status);
    mfs_models_narrow(models, typed);
    Totals totals = {0};
    bool is_folder = false;
    for (guint i = 0; i < models->len; i++) {
        const MfsFoundModel *model = &g_array_index(models, MfsFoundModel, i);
        MfsExit own = list_model(invocation, model, typed, &totals);
        status = MAX(status, own);
        is_folder = *model->place;
        fflush(stdout); /* so that the next model's errors come after these lines */
    }
    if (totals.has_begun)
        print_end(&totals);
    if (status != MFS_EXIT_OK || !is_folder || !*typed || totals.tensors > 0)
        return status;
    mfs_complain("%s: no model has a tensor %s", invocation->operands[0], typed);
    return MFS_EXIT_TROUBLE;
}

const MfsCommand mfs_command_ls = {
    .name = "ls",
    .usage = "[-l] [--stats] [--json] MODEL [PATH]",
    .summary = "List the tensors. PATH may also be a storage key or a glob.",
    .flags =
        (const MfsFlag[]){
            {'l', "long", NULL, "with dtype, shape, bytes and totals", &long_form},
            {0, "stats", NULL, "with minimum, maximum, mean and so on", &with_stats},
            {0, "json", NULL, "as a JSON array", &json},
            {0},
        },
    .scope = MFS_OPTIONS_READ,
    .takes_folders = true,
    .min_operands = 1,
    .max_operands = 2,
    .run = run,
};
