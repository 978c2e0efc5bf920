/* The format's row: recognises and opens a single file, or an index and its shards. */
#include "safetensors.h"

#include "modelfs/formats/documents.h"
#include "modelfs/model/name.h"

#include <string.h>

static const MfsShardFormat shard_format = {
    .suffix = ".safetensors",
    .index_name = "model.safetensors.index.json",
    .is_shard = mfs_safetensors_is_file,
    .read = mfs_safetensors_read_header,
    .free_state = (GDestroyNotify)g_bytes_unref,
    .stage = mfs_safetensors_stage_shard,
};

static bool claim_file(MfsFolder *folder, MfsFile *file, GBytes *head, MfsClaim *claim,
                       G_GNUC_UNUSED GError **error)
{
    const char *name = mfs_file_name(file);
    if (mfs_safetensors_is_file(file))
        claim->strength = mfs_shards_is_part(folder, name) ? MFS_CLAIM_PART : MFS_CLAIM_MODEL;
    else if (mfs_shards_is_index(&shard_format, folder, file, head))
        claim->strength = MFS_CLAIM_MODEL;
    else
        return true;
    claim->anchor = g_strdup(name);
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

static void describe(const MfsModel *model, MfsDescription *description)
{
    /* By Hugging Face's convention, the metadata names the framework. */
    static const char *const writers[][2] = {
        {"pt", "PyTorch"}, {"tf", "TensorFlow"}, {"flax", "Flax"}, {"np", "NumPy"}, {"mlx", "MLX"}};
    g_autofree char *code = mfs_documents_json_string(model->catalogue, "metadata.json", "format");
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++)
        if (g_strcmp0(code, writers[i][0]) == 0)
            description->writer = g_strdup(writers[i][1]);
}

static const MfsBackend backend = {
    .kind = "safetensors",
    .close = close_model,
    .describe = describe,
    .check_edit = mfs_safetensors_check_edit,
    .accept_document = mfs_safetensors_accept_document,
    .render_document = mfs_safetensors_render_document,
    .stage = stage,
};

static const MfsDocument *add_metadata(MfsCatalogue *catalogue, const char *name, GBytes *metadata)
{
    g_autoptr(GBytes) none = g_bytes_new_static("{}", 2);
    mfs_catalogue_add_text(catalogue, MFS_DOCUMENT_JSON, name, metadata ? metadata : none);
    return catalogue->documents->pdata[catalogue->documents->len - 1];
}

static bool have_same_metadata(const MfsShard *a, const MfsShard *b)
{
    return a->state && b->state ? g_bytes_equal(a->state, b->state) : a->state == b->state;
}

/* Shards nearly always agree. One that differs from the first gets a document of its own. */
static void add_documents(MfsCatalogue *catalogue, const GPtrArray *shards)
{
    const MfsShard *first = NULL;
    for (guint i = 0; i < shards->len; i++) {
        MfsShard *shard = shards->pdata[i];
        if (!shard->file)
            continue;
        if (!first) {
            first = shard;
            shard->document = add_metadata(catalogue, "metadata.json", shard->state);
        } else if (have_same_metadata(first, shard)) {
            shard->document = first->document;
        } else {
            g_autoptr(GString) name = g_string_new("shards");
            mfs_name_append(name, shard->name, strlen(shard->name));
            g_string_append(name, ".json");
            shard->document = add_metadata(catalogue, name->str, shard->state);
        }
    }
}

static bool open_model(MfsModel *model, GError **error)
{
    MfsShards *shards = mfs_shards_open(&shard_format, model, model->folder, model->anchor,
                                        model->catalogue, mfs_dotted_keys_separator(model), error);
    if (!shards)
        return false;
    model->state = shards;
    model->backend = &backend;
    model->why_read_only = shards->why_read_only;
    bool has_config = mfs_documents_folder_has_config(model->folder);
    model->is_whole_folder = shards->index || (has_config && !shards->why_read_only);
    add_documents(model->catalogue, shards->shards);
    return true;
}

const MfsFormat mfs_format_safetensors = {
    .name = "safetensors",
    .suffixes = ".safetensors",
    .hugging_face_names =
        "model.safetensors model.safetensors.index.json adapter_model.safetensors",
    .not_in_name = MFS_SHARDS_NOT_IN_NAME,
    .claim = claim_file,
    .open = open_model,
    .create = &mfs_safetensors_creator,
};
