/* Decides which edits a model can take, and stages one file with its share of them. */
#include "pytorch.h"

#include "modelfs/formats/dotted_keys.h"
#include "modelfs/formats/optimizer.h"

bool mfs_torch_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                          GError **error)
{
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    const char *name = mfs_edits_name(edits, entry);
    if (edit.removed)
        return true;
    if (entry->added) {
        const MfsShard *first = ((const MfsShards *)model->state)->shards->pdata[0];
        if (!mfs_torch_check_new(&entry->tensor, !((MfsTorchFile *)first->state)->zip, error))
            return mfs_fail_within(error, "%s: ", name);
    } else if (edit.values && !mfs_torch_check_overwrite(edits, entry, error)) {
        return false;
    }
    return !(edit.name || entry->added) || mfs_dotted_keys_check_name(model, name, error);
}

static GPtrArray *added_among(const GPtrArray *entries)
{
    GPtrArray *added = g_ptr_array_new();
    for (guint i = 0; i < entries->len; i++)
        if (((const MfsEntry *)entries->pdata[i])->added)
            g_ptr_array_add(added, entries->pdata[i]);
    return added;
}

/* Plans the edits, to see whether that can be done. */
static bool try_plan(const MfsModel *model, const MfsShard *shard, const MfsEdits *edits,
                     GError **error)
{
    g_autoptr(GPtrArray) added = mfs_edits_list_added(edits);
    g_autoptr(MfsArena) arena = mfs_arena_new();
    g_autoptr(GArray) storages = g_array_new(false, false, sizeof(MfsTorchNewStorage));
    g_autoptr(MfsPickleSplice) splice =
        mfs_torch_plan(model, shard, edits, added, storages, arena, error);
    return splice != NULL;
}

bool mfs_torch_check_operation(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    const GPtrArray *shards = ((const MfsShards *)model->state)->shards;
    for (guint i = 0; i < shards->len; i++) {
        const MfsShard *shard = shards->pdata[i];
        if (!((const MfsTorchFile *)shard->state)->is_flat && !try_plan(model, shard, edits, error))
            return false;
    }
    return true;
}

static const void *optimizer_of(G_GNUC_UNUSED const void *context, const MfsEntry *entry)
{
    return ((const MfsTorchNode *)entry->origin)->optimizer;
}

bool mfs_torch_check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    return mfs_check_whole_optimizers(model->catalogue, edits, optimizer_of, NULL, error);
}

void mfs_torch_warn_of_edit(G_GNUC_UNUSED const MfsModel *model, const MfsEdits *edits,
                            const MfsEntry *entry, GPtrArray *warnings)
{
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    if (edit.values && !edit.removed && entry->same_as &&
        !mfs_edits_get(edits, entry->same_as).removed)
        g_ptr_array_add(warnings, g_strdup_printf("%s and %s are tied, so both have the new values",
                                                  mfs_edits_name(edits, entry->same_as),
                                                  mfs_edits_name(edits, entry)));
}

/* Adds to `set`, or takes out of it, each storage that `pickle` names. */
static void mark_storages(const MfsTorchFile *file, const MfsPickle *pickle, GHashTable *set,
                          bool is_added)
{
    for (guint i = 0; i < pickle->persistent_ids->len; i++) {
        MfsTorchStorageId id;
        void *storage = mfs_torch_parse_storage_id(pickle->persistent_ids->pdata[i], &id)
                            ? g_hash_table_lookup(file->main.storages, id.key)
                            : NULL;
        if (storage && is_added)
            g_hash_table_add(set, storage);
        else
            g_hash_table_remove(set, storage);
    }
}

/* The new pickle is asked, since values that the tree does not show can need a storage too. */
static bool find_dropped(const MfsTorchFile *file, MfsTorchChanges *changes, GError **error)
{
    MfsData data = mfs_data_of_bytes(changes->pickle);
    g_autoptr(MfsPickle) pickle = mfs_pickle_read(&data, 0, error);
    if (!pickle)
        return false;
    mark_storages(file, file->main.pickle, changes->dropped, true);
    mark_storages(file, pickle, changes->dropped, false);
    return true;
}

/* Checks again: a tensor that was out of the way when the values came may have been put back. */
static bool find_written(const GPtrArray *entries, MfsTorchChanges *changes, GError **error)
{
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        if (entry->added || !mfs_edits_get(changes->edits, entry).values)
            continue;
        if (!mfs_torch_check_overwrite(changes->edits, entry, error))
            return false;
        g_hash_table_add(changes->written, ((const MfsTorchNode *)entry->origin)->view->storage);
    }
    return true;
}

bool mfs_torch_stage_shard(const void *model, const MfsEdits *edits, const MfsShardPlan *plan,
                           MfsCommit *commit, GError **error)
{
    if (!plan->changes)
        return true;
    const MfsTorchFile *file = plan->shard->state;
    g_autoptr(MfsArena) arena = mfs_arena_new();
    g_autoptr(GHashTable) dropped = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) written = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) new_storages = g_array_new(false, false, sizeof(MfsTorchNewStorage));
    g_autoptr(GPtrArray) added = added_among(plan->entries);
    g_autoptr(MfsPickleSplice) splice =
        mfs_torch_plan(model, plan->shard, edits, added, new_storages, arena, error);
    if (!splice)
        return false;
    bool is_spliced = !mfs_pickle_splice_is_empty(splice);
    g_autoptr(GBytes) pickle = is_spliced ? mfs_pickle_splice_apply(splice, error) : NULL;
    MfsTorchChanges changes = {edits, pickle, dropped, written, new_storages};
    if ((is_spliced && !pickle) || !find_written(plan->entries, &changes, error) ||
        (pickle && plan->gains_or_loses && !find_dropped(file, &changes, error)))
        return false;
    changes.only_renames = !plan->gains_or_loses && g_hash_table_size(written) == 0;
    return file->zip ? mfs_torch_zip_stage(file, &changes, commit, error)
                     : mfs_torch_legacy_stage(file, &changes, commit, error);
}
