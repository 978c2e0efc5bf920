/* The format's row: recognises and opens a single file, or an index and its shards. */
#include "pytorch.h"

#include "modelfs/base/head.h"
#include "modelfs/containers/zip/checksum.h"
#include "modelfs/formats/dotted_keys.h"
#include "modelfs/model/lazy_data.h"

#define NOT_YET ", a format that modelfs does not read yet"

static bool is_pytorch(MfsFile *file, GBytes *head)
{
    g_autofree char *first = mfs_zip_first_name(head);
    if (!first)
        return mfs_torch_legacy_recognise(head);
    g_autoptr(MfsZip) zip = mfs_zip_list(file, NULL);
    g_autofree char *top = zip ? mfs_torch_zip_top(zip) : NULL;
    /* An archive without a directory is claimed by its first member, so that opening says why. */
    return zip ? top != NULL : g_str_has_suffix(first, "/data.pkl");
}

static bool is_shard(MfsFile *file)
{
    g_autoptr(GBytes) head = mfs_head_load(file, NULL);
    return head && is_pytorch(file, head);
}

static void clear_pickle(MfsTorchPickle *pickle)
{
    mfs_pickle_free(pickle->pickle);
    g_clear_pointer(&pickle->storages, g_hash_table_unref);
}

static void free_file(void *state)
{
    MfsTorchFile *file = state;
    clear_pickle(&file->main);
    clear_pickle(&file->constants);
    mfs_zip_close(file->zip);
    g_free(file->top);
    g_clear_pointer(&file->other_pickles, g_ptr_array_unref);
    g_clear_pointer(&file->stored_order, g_ptr_array_unref);
    g_free(file);
}

static bool is_flat(const MfsTorchNode *root)
{
    if (!root || root->entry || root->rigidity != MFS_TORCH_EDITABLE || !root->holds_only_tensors)
        return false;
    for (const MfsTorchNode *node = root->children; node; node = node->next)
        if (!node->entry || !mfs_pickle_is(node->item->key, MFS_PICKLE_STRING))
            return false;
    return true;
}

static bool read_shard(void *context, MfsShard *shard, GError **error)
{
    MfsModel *model = context;
    MfsTorchFile *file = shard->state = g_new0(MfsTorchFile, 1);
    file->file = shard->file;
    g_autoptr(GBytes) head = mfs_head_load(shard->file, error);
    if (!head)
        return false;
    bool is_open = mfs_torch_legacy_recognise(head)
                       ? mfs_torch_legacy_open(file, model->catalogue->arena, error)
                       : mfs_torch_zip_open(file, model->catalogue->arena, error);
    if (!is_open || !mfs_torch_walk(model, shard, error))
        return g_str_equal(shard->name, model->anchor)
                   ? false
                   : mfs_fail_within(error, "%s: ", shard->name);
    file->is_flat = is_flat(file->root);
    return true;
}

static const MfsShardFormat shard_format = {
    .suffix = ".bin",
    .index_name = "pytorch_model.bin.index.json",
    .is_shard = is_shard,
    .read = read_shard,
    .free_state = free_file,
    .stage = mfs_torch_stage_shard,
};

static bool is_export(MfsFile *file, GBytes *head)
{
    g_autofree char *first = mfs_zip_first_name(head);
    g_autoptr(MfsZip) zip = first ? mfs_zip_list(file, NULL) : NULL;
    for (size_t i = 0; zip && i < zip->count; i++)
        if (g_str_has_suffix(zip->members[i].name, "/archive_format"))
            return true;
    return false;
}

static bool claim_file(MfsFolder *folder, MfsFile *file, GBytes *head, MfsClaim *claim,
                       GError **error)
{
    const char *name = mfs_file_name(file);
    /* Such a file is many PyTorch archives end to end, and would pass for the last of them. */
    if (g_str_has_suffix(name, ".distcp"))
        return mfs_fail(
            error, MFS_ERROR_UNSUPPORTED,
            "%s is part of a PyTorch distributed checkpoint" NOT_YET "; python -m "
            "torch.distributed.checkpoint.format_utils dcp_to_torch makes one file of it",
            name);
    if (is_pytorch(file, head))
        claim->strength = mfs_shards_is_part(folder, name) ? MFS_CLAIM_PART : MFS_CLAIM_MODEL;
    else if (mfs_shards_is_index(&shard_format, folder, file, head))
        claim->strength = MFS_CLAIM_MODEL;
    else
        return !is_export(file, head) || mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                                                  "%s is a torch.export archive (.pt2)" NOT_YET
                                                  "; save the program's state_dict with torch.save",
                                                  name);
    claim->anchor = g_strdup(name);
    return true;
}

static bool suffers(const MfsEntry *entry, const MfsZipMember *member, uint64_t flipped)
{
    const MfsTorchNode *node = entry->origin;
    const MfsTorchView *view = node ? node->view : NULL;
    const MfsData *data = &entry->tensor.data;
    if (!view || view->storage->member != member)
        return false;
    /* Tensors can share a storage. One with gaps between its elements may reach to its end. */
    return flipped == MFS_ZIP_NOWHERE ||
           (flipped >= view->layout.offset &&
            (!mfs_data_is_range(data) || flipped - view->layout.offset < data->size));
}

static bool verify(const MfsModel *model, MfsDamageVisitor visit, void *context, GError **error)
{
    const GPtrArray *shards = ((const MfsShards *)model->state)->shards;
    for (guint i = 0; i < shards->len; i++) {
        const MfsTorchFile *file = ((const MfsShard *)shards->pdata[i])->state;
        if (file && file->zip &&
            !mfs_zip_verify_all(file->zip, model->catalogue, suffers, visit, context, error))
            return false;
    }
    return true;
}

static void close_model(void *state)
{
    mfs_shards_free(state, &shard_format);
}

static bool stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit, GError **error)
{
    return mfs_shards_stage(model->state, &shard_format, model, edits, commit, error);
}

static const MfsBackend backend = {
    .kind = "PyTorch",
    .close = close_model,
    .verify = verify,
    .check_edit = mfs_torch_check_edit,
    .check_operation = mfs_torch_check_operation,
    .check_all_edits = mfs_torch_check_all_edits,
    .warn_of_edit = mfs_torch_warn_of_edit,
    .stage = stage,
};

static bool open_model(MfsModel *model, GError **error)
{
    MfsCatalogue *catalogue = model->catalogue;
    MfsShards *shards = mfs_shards_open(&shard_format, model, model->folder, model->anchor,
                                        catalogue, mfs_dotted_keys_separator(model), error);
    if (!shards)
        return false;
    model->state = shards;
    model->backend = &backend;
    model->why_read_only = shards->why_read_only;
    model->is_whole_folder = shards->index;
    mfs_catalogue_add_document(catalogue, MFS_DOCUMENT_JSON, "values.json",
                               mfs_lazy_data(catalogue->arena, mfs_torch_render_values, shards));
    mfs_catalogue_add_document(catalogue, MFS_DOCUMENT_PLAIN, "imports",
                               mfs_lazy_data(catalogue->arena, mfs_torch_render_imports, shards));
    return true;
}

const MfsFormat mfs_format_pytorch = {
    .name = "PyTorch",
    .suffixes = ".pt .pth .bin .ckpt",
    .hugging_face_names = "pytorch_model.bin pytorch_model.bin.index.json adapter_model.bin",
    .yields_in_folder = true,
    .not_in_name = MFS_SHARDS_NOT_IN_NAME,
    .claim = claim_file,
    .open = open_model,
    .create = &mfs_torch_creator,
};
