#include "check_values.h"

#include "listing_stats.h"
#include "modelfs/values/not_finite.h"

#include <inttypes.h>

typedef struct {
    const MfsEntry *entry;
    char *problem;
} Damage;

static void clear_damage(void *damage)
{
    g_free(((Damage *)damage)->problem);
}

/* Only noted, since the progress bar has the terminal. */
static void note_damage(void *damages, const MfsEntry *entry, const char *problem)
{
    g_array_append_vals(damages, &(Damage){entry, g_strdup(problem)}, 1);
}

static GArray *verify(const MfsModel *model, GError **error)
{
    g_autoptr(GArray) damages = g_array_new(false, false, sizeof(Damage));
    g_array_set_clear_func(damages, clear_damage);
    return mfs_model_verify(model, note_damage, damages, error) ? g_steal_pointer(&damages) : NULL;
}

/* Gives the set of damaged entries. */
static GHashTable *print_damages(const GArray *damages, const GArray *listing, const char *path,
                                 MfsProblemPrinter print)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
    for (guint i = 0; damages->len > 0 && i < listing->len; i++) {
        const MfsListed *listed = &g_array_index(listing, MfsListed, i);
        g_hash_table_insert(paths, (void *)listed->entry, listed->path);
    }
    GHashTable *damaged = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < damages->len; i++) {
        const Damage *damage = &g_array_index(damages, Damage, i);
        const char *place = g_hash_table_lookup(paths, damage->entry);
        print("checksum", place ? place : path, damage->problem);
        g_hash_table_add(damaged, (void *)damage->entry);
    }
    return damaged;
}

/* Few tensors have such a value, so those are read again, as far as the first. */
static void append_first_index(GString *problem, const MfsTensor *tensor)
{
    uint64_t position;
    if (tensor->shape.rank < 1 || !mfs_find_not_finite(tensor, &position, NULL))
        return;
    g_autofree uint64_t *index = g_new(uint64_t, tensor->shape.rank);
    for (int axis = tensor->shape.rank; axis-- > 0; position /= tensor->shape.dims[axis])
        index[axis] = position % tensor->shape.dims[axis];
    g_string_append(problem, "; the first is at ");
    mfs_shape_append(problem, (MfsShape){tensor->shape.rank, index});
}

static bool print_bad_values(const MfsListed *listed, const MfsStats *stats,
                             MfsProblemPrinter print)
{
    if (stats->error) {
        print("unreadable", listed->path, stats->error->message);
        return true;
    }
    if (stats->nan == 0 && stats->inf == 0)
        return false;
    const MfsTensor *tensor = &listed->entry->tensor;
    g_autoptr(GString) problem = g_string_new(NULL);
    g_string_printf(problem, "%" PRIu64 " NaN and %" PRIu64 " infinite of %" PRIu64 " values",
                    stats->nan, stats->inf, mfs_shape_count(tensor->shape));
    append_first_index(problem, tensor);
    print(stats->nan > 0 ? "nan" : "inf", listed->path, problem->str);
    return true;
}

bool mfs_check_values(MfsSession *session, const MfsFoundModel *model, MfsProblemPrinter print,
                      size_t *problems, GError **error)
{
    g_autoptr(GArray) listing = mfs_models_tensors(session, model->place, "", error);
    g_autoptr(GArray) damages = listing ? verify(mfs_session_model(session), error) : NULL;
    if (!damages)
        return false;
    g_autoptr(GHashTable) damaged = print_damages(damages, listing, model->path, print);
    *problems += damages->len;

    g_autoptr(GArray) results = mfs_listing_gather_stats(listing, MFS_STATS_FIGURES, error);
    for (guint i = 0; results && i < listing->len; i++) {
        const MfsListed *listed = &g_array_index(listing, MfsListed, i);
        if (!g_hash_table_contains(damaged, listed->entry))
            *problems += print_bad_values(listed, &g_array_index(results, MfsStats, i), print);
    }
    return results != NULL;
}
