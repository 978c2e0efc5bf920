/* Decides which edits the format can take, and which files they change. */
#include "safetensors.h"

#include "modelfs/model/name.h"

#include <string.h>

static bool check_name(const MfsModel *model, const char *name, GError **error)
{
    if (model->layout != MFS_LAYOUT_STORED && mfs_name_component_has(name, '.'))
        return mfs_refuse(error,
                          "%s: a dot in a safetensors key starts a new folder; use a folder "
                          "(a/b is the key a.b), or -o layout=stored to give whole keys",
                          name);
    if (model->layout == MFS_LAYOUT_STORED && mfs_name_component_has(name, '/'))
        return mfs_refuse(error, "%s: a slash in a key starts a new folder; use a folder", name);
    if (strcmp(name, METADATA_KEY) == 0)
        return mfs_refuse(error, "%s: safetensors reserves this key; choose another name", name);
    if (!g_utf8_validate(name, -1, NULL))
        return mfs_refuse(error, "%s: a safetensors key must be UTF-8; choose another name", name);
    return true;
}

bool mfs_safetensors_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                                GError **error)
{
    if (mfs_edits_get(edits, entry).removed)
        return true;
    const char *name = mfs_edits_name(edits, entry);
    if (!mfs_safetensors_dtype_code(entry->tensor.dtype))
        return mfs_refuse(error, "%s: safetensors cannot hold %s; convert it to another dtype",
                          name, mfs_dtype_name(entry->tensor.dtype));
    return check_name(model, name, error);
}

GBytes *mfs_safetensors_accept_document(G_GNUC_UNUSED const MfsModel *model,
                                        G_GNUC_UNUSED const MfsEdits *edits,
                                        const MfsDocument *document, GBytes *text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(MfsJson) json = mfs_json_parse(text, &cause);
    if (json && mfs_safetensors_check_metadata(mfs_json_root(json), MFS_ERROR_REFUSED, &cause))
        return g_bytes_ref(text);
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED,
                "%s: %s; write one object, with every value in quotes", document->name,
                cause->message);
    return NULL;
}

static void clear_plan(void *plan)
{
    g_array_unref(((MfsShardPlan *)plan)->tensors);
}

static void place(MfsShardPlan *plan, const MfsEdits *edits, const MfsEntry *entry)
{
    MfsTensorSlot tensor = {entry, mfs_edits_name(edits, entry), mfs_edits_values(edits, entry)};
    g_array_append_val(plan->tensors, tensor);
}

static MfsShardPlan plan_shard(const MfsShard *shard, const MfsEdits *edits)
{
    GBytes *metadata = mfs_edits_document(edits, shard->document);
    MfsShardPlan plan = {
        .shard = shard,
        .tensors = g_array_sized_new(false, false, sizeof(MfsTensorSlot), shard->entries->len),
        .metadata = metadata ? metadata : shard->metadata,
        .changes = metadata != NULL,
    };
    for (guint i = 0; i < shard->entries->len; i++) {
        MfsEntryEdit edit = mfs_edits_get(edits, shard->entries->pdata[i]);
        plan.changes |= edit.name || edit.values || edit.removed;
        plan.gains_or_loses |= edit.removed;
        if (!edit.removed)
            place(&plan, edits, shard->entries->pdata[i]);
    }
    return plan;
}

static uint64_t cost_of_adding(const MfsShardPlan *plan)
{
    return plan->changes ? 0 : mfs_file_size(plan->shard->file);
}

/* New tensors go into a shard that is rewritten anyway, or else into the smallest. */
static void plan_additions(GArray *plans, const MfsEdits *edits)
{
    MfsShardPlan *home = &g_array_index(plans, MfsShardPlan, 0);
    for (guint i = 1; i < plans->len; i++) {
        if (cost_of_adding(&g_array_index(plans, MfsShardPlan, i)) <= cost_of_adding(home))
            home = &g_array_index(plans, MfsShardPlan, i);
    }
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        if (edit->entry->added && !edit->removed) {
            place(home, edits, edit->entry);
            home->changes = home->gains_or_loses = true;
        }
    }
}

static bool stage_shard(const MfsModel *model, MfsShardPlan *plan, MfsCommit *commit,
                        GError **error)
{
    const MfsSafetensors *state = model->state;
    if (state->index && plan->tensors->len == 0)
        return mfs_commit_remove(commit, plan->shard->name, error);
    if (!plan->changes)
        return true;
    MfsFile *out = mfs_commit_replace(commit, plan->shard->name, error);
    return out && mfs_safetensors_write_shard(model, plan, out, error);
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

bool mfs_safetensors_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                           GError **error)
{
    const MfsSafetensors *state = model->state;
    g_autoptr(GArray) plans = g_array_new(false, false, sizeof(MfsShardPlan));
    g_array_set_clear_func(plans, clear_plan);
    for (guint i = 0; i < state->shards->len; i++) {
        MfsShardPlan plan = plan_shard(state->shards->pdata[i], edits);
        g_array_append_val(plans, plan);
    }
    plan_additions(plans, edits);

    bool drops_a_shard = false;
    for (guint i = 0; i < plans->len; i++) {
        MfsShardPlan *plan = &g_array_index(plans, MfsShardPlan, i);
        drops_a_shard |= plan->tensors->len == 0;
        if (!stage_shard(model, plan, commit, error))
            return false;
    }
    if (!state->index || !(drops_a_shard || changes_keys(edits) || mfs_edits_repairs(edits)))
        return true;
    g_autoptr(GBytes) index = mfs_safetensors_render_index(model, plans);
    return mfs_commit_write(commit, model->anchor, g_bytes_get_data(index, NULL),
                            g_bytes_get_size(index), error);
}
