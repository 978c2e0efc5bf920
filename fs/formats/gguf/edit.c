/* Decides which edits of tensors GGUF can take, and which parts they change. */
#include "gguf.h"

#include "modelfs/formats/dotted_keys.h"
#include "modelfs/model/name.h"

static bool check_name(const MfsModel *model, const char *name, GError **error)
{
    g_autoptr(GString) key = mfs_name_to_key(name, mfs_dotted_keys_separator(model));
    return mfs_dotted_keys_check_name(model, name, error) &&
           (mfs_gguf_check_name((MfsGgufSpan){key->str, key->len}, error) ||
            mfs_fail_within(error, "%s: ", name));
}

static bool check_new_tensor(const MfsGguf *gguf, const MfsTensor *tensor, GError **error)
{
    const MfsGgufPart *home = gguf->parts->pdata[gguf->parts->len - 1];
    const MfsGgufTensorType *type = mfs_gguf_type_of_dtype(tensor->dtype);
    if (!type || (home->encoding.is_big_endian && type->numbers.width == 0))
        return mfs_refuse(error, "this GGUF file cannot hold %s; convert it to another dtype",
                          mfs_dtype_name(tensor->dtype));
    return mfs_gguf_check_shape(type, tensor->shape, error);
}

bool mfs_gguf_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                         GError **error)
{
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    const char *name = mfs_edits_name(edits, entry);
    if (!mfs_gguf_check_offsets(model->state, error))
        return false;
    if (edit.removed)
        return true;
    if ((edit.name || entry->added) && !check_name(model, name, error))
        return false;
    return !entry->added || check_new_tensor(model->state, &entry->tensor, error) ||
           mfs_fail_within(error, "%s: ", name);
}

void mfs_gguf_warn_of_edit(G_GNUC_UNUSED const MfsModel *model, const MfsEdits *edits,
                           const MfsEntry *entry, GPtrArray *warnings)
{
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    if (entry->added || (!edit.name && !edit.removed))
        return;
    const char *warning = "llama.cpp asks for tensors by fixed names, and does not load a model "
                          "that lacks one of them or has any other";
    if (edit.removed && g_str_equal(entry->key, "output.weight"))
        warning = "without output.weight, llama.cpp still loads the model, but uses "
                  "token_embd.weight in its place, which gives nonsense unless the two were tied";
    g_ptr_array_add(warnings, g_strdup(warning));
}

static uint64_t count_removed(const MfsEdits *edits)
{
    uint64_t count = 0;
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++)
        count += ((const MfsEntryEdit *)entry_edits->pdata[i])->removed;
    return count;
}

/* Adds the part's tensors that stay to `entries`, and says whether any of its tensors is edited. */
static bool list_kept(const MfsGgufPart *part, const MfsEdits *edits, GPtrArray *entries)
{
    bool is_edited = false;
    for (guint i = 0; i < part->records->len; i++) {
        const MfsEntry *entry = g_array_index(part->records, MfsGgufRecord, i).entry;
        MfsEntryEdit edit = mfs_edits_get(edits, entry);
        is_edited |= edit.name || edit.values || edit.removed;
        if (!edit.removed)
            g_ptr_array_add(entries, (void *)entry);
    }
    return is_edited;
}

static bool needs_repair(const MfsGgufPart *part, uint64_t tensor_total)
{
    return part->has_loose_offsets || part->data_end > mfs_file_size(part->file) ||
           !mfs_gguf_split_keys_are_right(part, tensor_total);
}

static bool locate_magic(G_GNUC_UNUSED MfsFile *file, uint64_t *offset,
                         G_GNUC_UNUSED GError **error)
{
    *offset = 0;
    return true;
}

/* New tensors go to the end of the last part. Every part records the number of tensors. */
bool mfs_gguf_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit, GError **error)
{
    const MfsGguf *gguf = model->state;
    g_autoptr(GPtrArray) added = mfs_edits_list_added(edits);
    uint64_t total = model->catalogue->tensor_count + added->len - count_removed(edits);
    g_autoptr(GArray) metadata = mfs_gguf_edited_pairs(gguf, edits);
    for (guint i = 0; i < gguf->parts->len; i++) {
        const MfsGgufPart *part = gguf->parts->pdata[i];
        g_autoptr(GPtrArray) entries = g_ptr_array_new();
        MfsGgufPlan plan = {model, edits, part, i == 0 ? metadata : part->pairs, entries, total};
        bool changes = list_kept(part, edits, entries) || plan.pairs != part->pairs ||
                       total != model->catalogue->tensor_count ||
                       (mfs_edits_repairs(edits) && needs_repair(part, total));
        if (i + 1 == gguf->parts->len && added->len > 0) {
            g_ptr_array_extend(entries, added, NULL, NULL);
            changes = true;
        }
        if (!changes)
            continue;
        MfsFile *out = mfs_commit_revise(commit, mfs_file_name(part->file), locate_magic, error);
        if (!out || !mfs_gguf_write_part(&plan, out, error))
            return false;
    }
    return true;
}
