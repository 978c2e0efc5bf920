/*
 * Content alone is often ambiguous: every new bias is zeros. So the unambiguous pairs go first,
 * and show where their folders went; the rest follow their folder, or else keep their last name.
 */
#include "find_renamed.h"

#include "modelfs/model/name.h"
#include "modelfs/values/stats.h"

#include <inttypes.h>

typedef struct {
    MfsDelta *delta;
    GString *content; /* dtype and shape, and later the hash */
} Candidate;

typedef enum { IF_UNIQUE, BY_FOLDER, BY_LEAF, IN_ORDER, ROUNDS } Round;

/* The candidates that share a key. */
typedef struct {
    GQueue removed;
    GQueue added;
} Group;

static void free_candidate(void *pointer)
{
    Candidate *candidate = pointer;
    g_string_free(candidate->content, true);
    g_free(candidate);
}

static void free_group(void *pointer)
{
    Group *group = pointer;
    g_queue_clear(&group->removed);
    g_queue_clear(&group->added);
    g_free(group);
}

static const MfsTensor *tensor_of(const Candidate *candidate)
{
    const MfsComparison *values = &candidate->delta->values;
    return values->a ? values->a : values->b;
}

static GPtrArray *list_candidates(GArray *deltas)
{
    GPtrArray *candidates = g_ptr_array_new_with_free_func(free_candidate);
    for (guint i = 0; i < deltas->len; i++) {
        MfsDelta *delta = &g_array_index(deltas, MfsDelta, i);
        if (!mfs_delta_is_unpaired(delta))
            continue;
        Candidate *candidate = g_new(Candidate, 1);
        candidate->delta = delta;
        candidate->content = g_string_new(mfs_dtype_name(tensor_of(candidate)->dtype));
        mfs_shape_append(candidate->content, tensor_of(candidate)->shape);
        g_ptr_array_add(candidates, candidate);
    }
    return candidates;
}

static char *folder_of(const char *path)
{
    return g_strndup(path, (size_t)(mfs_name_leaf(path) - path));
}

/* What two candidates must share to be paired in this round. */
static char *key_of(const Candidate *candidate, Round round, GHashTable *moves)
{
    const char *path = mfs_delta_path(candidate->delta);
    const char *content = candidate->content->str;
    if (round == BY_LEAF)
        return g_strconcat(content, "/", mfs_name_leaf(path), NULL);
    if (round != BY_FOLDER)
        return g_strdup(content);
    g_autofree char *folder = folder_of(path);
    const char *moved = candidate->delta->path_a ? g_hash_table_lookup(moves, folder) : NULL;
    return g_strconcat(content, "/", moved ? moved : folder, NULL);
}

static GHashTable *make_groups(const GPtrArray *candidates, Round round, GHashTable *moves)
{
    GHashTable *groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_group);
    for (guint i = 0; i < candidates->len; i++) {
        Candidate *candidate = candidates->pdata[i];
        if (!mfs_delta_is_unpaired(candidate->delta))
            continue;
        g_autofree char *key = key_of(candidate, round, moves);
        Group *group = g_hash_table_lookup(groups, key);
        if (!group) {
            group = g_new0(Group, 1);
            g_hash_table_insert(groups, g_steal_pointer(&key), group);
        }
        g_queue_push_tail(candidate->delta->path_a ? &group->removed : &group->added, candidate);
    }
    return groups;
}

/* Only what has a match in type and shape is worth reading. */
static GPtrArray *keep_plausible(const GPtrArray *candidates)
{
    GPtrArray *plausible = g_ptr_array_new();
    g_autoptr(GHashTable) groups = make_groups(candidates, IN_ORDER, NULL);
    for (guint i = 0; i < candidates->len; i++) {
        Candidate *candidate = candidates->pdata[i];
        const Group *group = g_hash_table_lookup(groups, candidate->content->str);
        if (group->removed.length > 0 && group->added.length > 0)
            g_ptr_array_add(plausible, candidate);
    }
    return plausible;
}

static bool hash_contents(const GPtrArray *candidates, GError **error)
{
    g_autoptr(GPtrArray) tensors = g_ptr_array_new();
    for (guint i = 0; i < candidates->len; i++)
        g_ptr_array_add(tensors, (void *)tensor_of(candidates->pdata[i]));
    g_autoptr(GArray) results =
        mfs_stats_gather_with_progress(tensors, MFS_STATS_HASH, "Matching", error);
    for (guint i = 0; results && i < results->len; i++) {
        Candidate *candidate = candidates->pdata[i];
        MfsStats *stats = &g_array_index(results, MfsStats, i);
        g_string_append_printf(candidate->content, "%016" PRIx64, stats->xxh3);
        if (stats->error) {
            candidate->delta->kind = MFS_DELTA_UNREADABLE;
            candidate->delta->values.error = g_steal_pointer(&stats->error);
            candidate->delta->values.error_is_in_b = !candidate->delta->path_a;
        }
    }
    return results != NULL;
}

void mfs_renames_join(MfsDelta *removed, MfsDelta *added, MfsDeltaKind kind)
{
    removed->kind = kind;
    removed->path_b = added->path_b;
    removed->values.b = added->values.b;
    *added = (MfsDelta){0};
}

static void join(const Candidate *removed, const Candidate *added, GHashTable *moves)
{
    MfsDelta *delta = removed->delta;
    mfs_renames_join(delta, added->delta, MFS_DELTA_RENAMED);
    g_autofree char *folder = folder_of(delta->path_a);
    if (!g_hash_table_contains(moves, folder))
        g_hash_table_insert(moves, g_steal_pointer(&folder), folder_of(delta->path_b));
}

static void pair_round(const GPtrArray *candidates, Round round, GHashTable *moves)
{
    g_autoptr(GHashTable) groups = make_groups(candidates, round, moves);
    GHashTableIter iterator;
    void *value;
    g_hash_table_iter_init(&iterator, groups);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        Group *group = value;
        if (round == IF_UNIQUE && (group->removed.length > 1 || group->added.length > 1))
            continue;
        while (group->removed.length > 0 && group->added.length > 0)
            join(g_queue_pop_head(&group->removed), g_queue_pop_head(&group->added), moves);
    }
}

bool mfs_renames_pair(GArray *deltas, GError **error)
{
    g_autoptr(GPtrArray) candidates = list_candidates(deltas);
    g_autoptr(GPtrArray) plausible = keep_plausible(candidates);
    if (!hash_contents(plausible, error))
        return false;
    g_autoptr(GHashTable) moves = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (Round round = 0; round < ROUNDS; round++)
        pair_round(plausible, round, moves);
    return true;
}
