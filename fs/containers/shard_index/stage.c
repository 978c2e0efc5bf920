/* Decides which files an edit changes, and which shard takes a new tensor. */
#include "index.h"

static void clear_plan(void *plan)
{
    g_ptr_array_unref(((MfsShardPlan *)plan)->entries);
}

static MfsShardPlan plan_shard(const MfsShard *shard, const MfsEdits *edits)
{
    MfsShardPlan plan = {
        .shard = shard,
        .entries = g_ptr_array_sized_new(shard->entries->len),
        .changes = shard->document && mfs_edits_document(edits, shard->document),
    };
    for (guint i = 0; i < shard->entries->len; i++) {
        MfsEntryEdit edit = mfs_edits_get(edits, shard->entries->pdata[i]);
        plan.changes |= edit.name || edit.values || edit.removed;
        plan.gains_or_loses |= edit.removed;
        if (!edit.removed)
            g_ptr_array_add(plan.entries, shard->entries->pdata[i]);
    }
    return plan;
}

static uint64_t cost_of_adding(const MfsShardPlan *plan)
{
    return plan->changes ? 0 : mfs_file_size(plan->shard->file);
}

/* A shard that is rewritten anyway, or else the smallest. */
static MfsShardPlan *cheapest(GArray *plans)
{
    MfsShardPlan *best = &g_array_index(plans, MfsShardPlan, 0);
    for (guint i = 1; i < plans->len; i++)
        if (cost_of_adding(&g_array_index(plans, MfsShardPlan, i)) <= cost_of_adding(best))
            best = &g_array_index(plans, MfsShardPlan, i);
    return best;
}

/* The name of each tensor that is removed -> the plan of its shard. */
static GHashTable *find_vacancies(GArray *plans, const MfsEdits *edits)
{
    GHashTable *vacancies = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < plans->len; i++) {
        MfsShardPlan *plan = &g_array_index(plans, MfsShardPlan, i);
        for (guint k = 0; plan->gains_or_loses && k < plan->shard->entries->len; k++) {
            const MfsEntry *entry = plan->shard->entries->pdata[k];
            if (mfs_edits_get(edits, entry).removed)
                g_hash_table_insert(vacancies, (void *)entry->name, plan);
        }
    }
    return vacancies;
}

/* A tensor that replaces another takes its place, so that the shards keep their proportions. */
static void plan_additions(GArray *plans, const MfsEdits *edits)
{
    MfsShardPlan *fallback = cheapest(plans);
    g_autoptr(GHashTable) vacancies = find_vacancies(plans, edits);
    g_autoptr(GPtrArray) added = mfs_edits_list_added(edits);
    for (guint i = 0; i < added->len; i++) {
        MfsEntry *entry = added->pdata[i];
        if (entry->kind != MFS_ENTRY_TENSOR)
            continue;
        MfsShardPlan *home = g_hash_table_lookup(vacancies, mfs_edits_name(edits, entry));
        home = home ? home : fallback;
        g_ptr_array_add(home->entries, entry);
        home->changes = home->gains_or_loses = true;
    }
}

static bool changes_keys(const MfsEdits *edits)
{
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        if (edit->name || edit->removed || edit->entry->added)
            return true;
    }
    return false;
}

bool mfs_shards_stage(const MfsShards *shards, const MfsShardFormat *format, const void *context,
                      const MfsEdits *edits, MfsCommit *commit, GError **error)
{
    g_autoptr(GArray) plans = g_array_new(false, false, sizeof(MfsShardPlan));
    g_array_set_clear_func(plans, clear_plan);
    for (guint i = 0; i < shards->shards->len; i++) {
        MfsShardPlan plan = plan_shard(shards->shards->pdata[i], edits);
        g_array_append_val(plans, plan);
    }
    plan_additions(plans, edits);

    bool drops_a_shard = false;
    for (guint i = 0; i < plans->len; i++) {
        const MfsShardPlan *plan = &g_array_index(plans, MfsShardPlan, i);
        bool is_dropped = shards->index && plan->entries->len == 0;
        drops_a_shard |= is_dropped;
        if (is_dropped ? !mfs_commit_remove(commit, plan->shard->name, error)
                       : !format->stage(context, edits, plan, commit, error))
            return false;
    }
    if (!shards->index || !(drops_a_shard || changes_keys(edits) || mfs_edits_repairs(edits)))
        return true;
    g_autoptr(GBytes) text = mfs_shard_index_render(shards->index, edits, plans);
    return mfs_commit_write(commit, shards->index->name, g_bytes_get_data(text, NULL),
                            g_bytes_get_size(text), error);
}
