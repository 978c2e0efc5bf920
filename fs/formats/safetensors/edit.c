/* Decides which edits the format can take, and applies them to one shard. */
#include "safetensors.h"

#include "modelfs/formats/documents.h"

bool mfs_safetensors_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                                GError **error)
{
    if (mfs_edits_get(edits, entry).removed)
        return true;
    const char *name = mfs_edits_name(edits, entry);
    if (!mfs_dotted_keys_check_name(model, name, error))
        return false;
    return mfs_safetensors_check_tensor(name, &entry->tensor, error) ||
           mfs_fail_within(error, "%s: ", name);
}

GBytes *mfs_safetensors_accept_document(const MfsModel *model, const MfsEdits *edits,
                                        const MfsDocument *document, GBytes *text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(MfsJson) json = mfs_json_parse(text, &cause);
    if (json && mfs_safetensors_check_metadata(mfs_json_root(json), MFS_ERROR_REFUSED, &cause))
        return mfs_safetensors_rename_in_notes(model, edits, text, true);
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED,
                "%s: %s; write one object, with every value in quotes", document->name,
                cause->message);
    return NULL;
}

GBytes *mfs_safetensors_render_document(const MfsModel *model, const MfsEdits *edits,
                                        const MfsDocument *document, GError **error)
{
    g_autoptr(GBytes) text = mfs_documents_load(edits, document, error);
    return text ? mfs_safetensors_rename_in_notes(model, edits, text, false) : NULL;
}

static MfsSafetensorsSlot slot_of(const MfsEdits *edits, const MfsEntry *entry)
{
    return (MfsSafetensorsSlot){
        .name = mfs_edits_name(edits, entry),
        .tensor = mfs_edits_tensor(edits, entry),
        .extra_fields = entry->origin,
        .old_offset = entry->added ? UINT64_MAX : entry->tensor.data.offset,
    };
}

/* The format has no magic number, but no reader takes a header whose length has a top byte. */
static bool locate_signature(G_GNUC_UNUSED MfsFile *file, uint64_t *offset,
                             G_GNUC_UNUSED GError **error)
{
    *offset = LENGTH_BYTES - 1;
    return true;
}

bool mfs_safetensors_stage_shard(const void *model, const MfsEdits *edits, const MfsShardPlan *plan,
                                 MfsCommit *commit, GError **error)
{
    GBytes *written = mfs_edits_document(edits, plan->shard->document);
    GBytes *before = written ? written : plan->shard->state;
    g_autoptr(GBytes) metadata =
        before ? mfs_safetensors_rename_in_notes(model, edits, before, false) : NULL;
    if (!plan->changes && (!before || g_bytes_equal(before, metadata)))
        return true;

    g_autofree MfsSafetensorsSlot *slots = g_new(MfsSafetensorsSlot, plan->entries->len);
    for (guint i = 0; i < plan->entries->len; i++)
        slots[i] = slot_of(edits, plan->entries->pdata[i]);
    MfsSafetensorsContents contents = {slots, plan->entries->len, mfs_dotted_keys_separator(model),
                                       metadata, plan->gains_or_loses};
    MfsFile *out = mfs_commit_revise(commit, plan->shard->name, locate_signature, error);
    return out && mfs_safetensors_write(&contents, out, error);
}
