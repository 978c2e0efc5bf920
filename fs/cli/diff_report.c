#include "diff_report.h"

#include "diff_keras.h"
#include "diff_prefix.h"
#include "modelfs/base/progress.h"
#include "modelfs/tree/naming.h"
#include "models.h"
#include "substitution.h"

enum { A, B, SIDES };

typedef struct {
    const char *place;
    MfsSession *sessions[SIDES]; /* one may be NULL */
    GArray *listings[SIDES];     /* MfsListed */
} Pair;

static void clear_pair(Pair *pair)
{
    for (size_t side = A; side < SIDES; side++)
        g_clear_pointer(&pair->listings[side], g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pair, clear_pair)

static bool rename_listing(GArray *listing, GPtrArray *substitutions, GError **error)
{
    if (substitutions->len == 0)
        return true;
    g_autoptr(GHashTable) old_paths = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint i = 0; i < listing->len; i++) {
        MfsListed *listed = &g_array_index(listing, MfsListed, i);
        g_autofree char *old_path = listed->path;
        listed->path = mfs_substitutions_apply(substitutions, old_path);
        const char *other = g_hash_table_lookup(old_paths, listed->path);
        if (other)
            return mfs_fail(error, MFS_ERROR_USAGE, "--rename gives both %s and %s the path %s",
                            other, old_path, listed->path);
        g_hash_table_insert(old_paths, listed->path, g_steal_pointer(&old_path));
    }
    return true;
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

static bool select_named(GHashTable *selected, const Pair *pair, size_t side, const char *typed,
                         GError **error)
{
    if (!pair->sessions[side])
        return false;
    g_autoptr(GArray) listing = mfs_models_tensors(pair->sessions[side], pair->place, typed, error);
    for (guint i = 0; listing && i < listing->len; i++)
        g_hash_table_add(selected, (void *)&g_array_index(listing, MfsListed, i).entry->tensor);
    return listing && (listing->len > 0 || !*pair->place);
}

/* The paths that --rename has made are in no tree, so they are matched as text. */
static bool select_renamed(GHashTable *selected, const GArray *listing, const char *typed)
{
    g_autoptr(GRegex) glob = mfs_naming_glob(typed, NULL);
    g_autofree char *below = g_build_path("/", typed, "**", NULL);
    g_autoptr(GRegex) glob_below = mfs_naming_glob(below, NULL);
    bool is_found = false;
    for (guint i = 0; glob && glob_below && i < listing->len; i++) {
        const MfsListed *listed = &g_array_index(listing, MfsListed, i);
        if (g_regex_match(glob, listed->path, 0, NULL) ||
            g_regex_match(glob_below, listed->path, 0, NULL)) {
            g_hash_table_add(selected, (void *)&listed->entry->tensor);
            is_found = true;
        }
    }
    return is_found;
}

/* The set of MfsTensors that the paths name. In a single pair, each must name something. */
static GHashTable *select_tensors(MfsDiffReport *report, const Pair *pair, GError **error)
{
    const MfsDiffOptions *options = report->options;
    g_autoptr(GHashTable) selected = g_hash_table_new(NULL, NULL);
    for (char *const *typed = options->paths; *typed; typed++) {
        g_autoptr(GError) absence = NULL;
        bool is_found = select_named(selected, pair, A, *typed, &absence);
        is_found |= select_named(selected, pair, B, *typed, NULL);
        is_found |=
            options->substitutions->len > 0 && select_renamed(selected, pair->listings[B], *typed);
        if (is_found) {
            g_hash_table_add(report->found_paths, *typed);
        } else if (!*pair->place) {
            g_propagate_error(error, g_steal_pointer(&absence));
            return NULL;
        }
    }
    return g_steal_pointer(&selected);
}

static bool is_selected(const MfsDelta *delta, void *selected)
{
    return g_hash_table_contains(selected, delta->values.a) ||
           g_hash_table_contains(selected, delta->values.b);
}

static const MfsModel *model_of(const Pair *pair, size_t side)
{
    return pair->sessions[side] ? mfs_session_model(pair->sessions[side]) : NULL;
}

/* Pairing looks at the whole models, so that paths only leave lines out, and change none. */
static GArray *pair_tensors(MfsDiffReport *report, const Pair *pair, GError **error)
{
    g_autoptr(GHashTable) selected = select_tensors(report, pair, error);
    if (!selected)
        return NULL;
    g_autoptr(GArray) tensors_a = name_tensors(pair->listings[A]);
    g_autoptr(GArray) tensors_b = name_tensors(pair->listings[B]);
    g_autoptr(GArray) deltas = mfs_diff_pair_by_path(tensors_a, tensors_b);
    g_autofree char *prefix_hint = mfs_diff_prefix_hint(deltas);
    if (!mfs_diff_pair_by_content(deltas, error) ||
        !mfs_diff_pair_keras(deltas, model_of(pair, A), model_of(pair, B), error))
        return NULL;
    if (*report->options->paths)
        mfs_diff_keep(deltas, is_selected, selected);
    if (prefix_hint)
        mfs_task_note("%s", prefix_hint);
    mfs_diff_note_keras_pairs(deltas);
    return g_steal_pointer(&deltas);
}

/* The tensor's type and shape, without its data. */
static const MfsTensor *keep_form(MfsArena *arena, const MfsTensor *tensor)
{
    if (!tensor)
        return NULL;
    MfsTensor *copy = mfs_arena_alloc(arena, sizeof *copy);
    *copy = (MfsTensor){tensor->dtype, mfs_shape_copy(tensor->shape, arena)};
    return copy;
}

static const char *keep_path(MfsArena *arena, const char *place, const char *path)
{
    return path ? mfs_arena_printf(arena, "%s%s", place, path) : NULL;
}

static void keep_deltas(MfsDiffReport *report, const char *place, GArray *deltas)
{
    for (guint i = 0; i < deltas->len; i++) {
        MfsDelta *delta = &g_array_index(deltas, MfsDelta, i);
        delta->path_a = keep_path(report->arena, place, delta->path_a);
        delta->path_b = keep_path(report->arena, place, delta->path_b);
        delta->values.a = keep_form(report->arena, delta->values.a);
        delta->values.b = keep_form(report->arena, delta->values.b);
        report->counts[delta->kind]++;
    }
    g_array_append_vals(report->tensors, deltas->data, deltas->len);
    mfs_arena_own(report->arena, g_array_ref(deltas), (GDestroyNotify)g_array_unref);
}

static bool add_documents(MfsDiffReport *report, const Pair *pair, GError **error)
{
    GArray *deltas = mfs_diff_documents(model_of(pair, A), model_of(pair, B), error);
    if (!deltas)
        return false;
    for (guint i = 0; i < deltas->len; i++) {
        MfsDocumentDelta *delta = &g_array_index(deltas, MfsDocumentDelta, i);
        delta->model = mfs_arena_strdup(report->arena, pair->place);
        delta->document = mfs_arena_strdup(report->arena, delta->document);
    }
    g_array_append_vals(report->documents, deltas->data, deltas->len);
    mfs_arena_own(report->arena, deltas, (GDestroyNotify)g_array_unref);
    return true;
}

MfsDiffReport *mfs_diff_report_new(const MfsDiffOptions *options)
{
    MfsDiffReport *report = g_new(MfsDiffReport, 1);
    *report = (MfsDiffReport){
        .options = options,
        .arena = mfs_arena_new(),
        .tensors = g_array_new(false, false, sizeof(MfsDelta)),
        .documents = g_array_new(false, false, sizeof(MfsDocumentDelta)),
        .found_paths = g_hash_table_new(g_str_hash, g_str_equal),
    };
    return report;
}

bool mfs_diff_report_add(MfsDiffReport *report, const char *place, MfsSession *a, MfsSession *b,
                         GError **error)
{
    const MfsDiffOptions *options = report->options;
    g_auto(Pair) pair = {place, {a, b}};
    for (size_t side = A; side < SIDES; side++) {
        pair.listings[side] = pair.sessions[side]
                                  ? mfs_summary_tensors(pair.sessions[side], "", error)
                                  : g_array_new(false, false, sizeof(MfsListed));
        if (!pair.listings[side])
            return false;
    }
    if (!rename_listing(pair.listings[B], options->substitutions, error))
        return false;
    if (!*place)
        mfs_substitutions_warn_of_unused(options->substitutions, b);
    g_autoptr(GArray) deltas = pair_tensors(report, &pair, error);
    if (!deltas || !mfs_diff_compare(deltas, options->tolerance, options->wanted, error))
        return false;
    keep_deltas(report, place, deltas);
    return options->no_config || *options->paths || add_documents(report, &pair, error);
}

void mfs_diff_report_free(MfsDiffReport *report)
{
    g_array_unref(report->tensors);
    g_array_unref(report->documents);
    g_hash_table_unref(report->found_paths);
    mfs_arena_free(report->arena);
    g_free(report);
}

bool mfs_diff_report_is_empty(const MfsDiffReport *report)
{
    return report->counts[MFS_DELTA_NONE] == report->tensors->len && report->documents->len == 0 &&
           report->failed_models == 0;
}
