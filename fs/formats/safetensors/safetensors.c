/* Opens a single file, or an index and its shards. */
#include "safetensors.h"

#include "modelfs/model/name.h"

#include <string.h>

static void free_shard(void *pointer)
{
    MfsShard *shard = pointer;
    g_free(shard->name);
    g_ptr_array_unref(shard->entries);
    g_bytes_unref(shard->metadata);
    g_free(shard);
}

static void close_model(void *pointer)
{
    MfsSafetensors *state = pointer;
    g_ptr_array_unref(state->shards);
    g_ptr_array_unref(state->listed);
    mfs_json_free(state->index);
    g_free(state);
}

static const MfsBackend backend = {
    .kind = "safetensors",
    .close = close_model,
    .check_edit = mfs_safetensors_check_edit,
    .accept_document = mfs_safetensors_accept_document,
    .stage = mfs_safetensors_stage,
};

static MfsShard *add_shard(MfsSafetensors *state, const char *name)
{
    MfsShard *shard = g_new(MfsShard, 1);
    *shard = (MfsShard){.name = g_strdup(name), .entries = g_ptr_array_new()};
    g_ptr_array_add(state->shards, shard);
    return shard;
}

static bool open_shard(MfsModel *model, MfsShard *shard, GError **error)
{
    shard->file = mfs_folder_open(model->folder, shard->name, error);
    if (!shard->file)
        return false;
    if (!mfs_safetensors_is_file(shard->file))
        return mfs_damaged(error, "%s: not a safetensors file", shard->name);
    return mfs_safetensors_read_header(model, shard, error);
}

static bool open_sharded(MfsModel *model, MfsFile *index, GError **error)
{
    MfsSafetensors *state = model->state;
    state->index = mfs_safetensors_load_index(index, error);
    if (!state->index)
        return false;
    g_autoptr(GPtrArray) names = mfs_safetensors_shard_names(state->index);
    if (names->len == 0)
        return mfs_damaged(error, "%s: its weight_map is empty", model->anchor);
    for (guint i = 0; i < names->len; i++) {
        MfsShard *shard = add_shard(state, names->pdata[i]);
        if (mfs_folder_has(model->folder, shard->name)) {
            if (!open_shard(model, shard, error))
                return false;
        } else if (!model->why_read_only) {
            model->why_read_only = mfs_catalogue_printf(
                model->catalogue,
                "the shard %s is missing, and an edit would leave it behind; fetch it first",
                shard->name);
        }
    }
    mfs_safetensors_match_index(model);
    model->is_whole_folder = true;
    return true;
}

static bool open_single(MfsModel *model, GError **error)
{
    g_autofree char *index = mfs_safetensors_find_index(model->folder, model->anchor);
    if (index)
        model->why_read_only = mfs_catalogue_printf(
            model->catalogue, "%s is one shard of a model; open %s, so that the index stays right",
            model->anchor, index);
    else
        model->is_whole_folder = mfs_folder_has(model->folder, "config.json") ||
                                 mfs_folder_has(model->folder, "adapter_config.json");
    return open_shard(model, add_shard(model->state, model->anchor), error);
}

static const MfsDocument *add_metadata(MfsCatalogue *catalogue, const char *name, GBytes *metadata)
{
    g_autoptr(GBytes) none = g_bytes_new_static("{}", 2);
    mfs_catalogue_add_text(catalogue, MFS_DOCUMENT_JSON, name, metadata ? metadata : none);
    return catalogue->documents->pdata[catalogue->documents->len - 1];
}

static bool have_same_metadata(const MfsShard *a, const MfsShard *b)
{
    if (!a->metadata || !b->metadata)
        return a->metadata == b->metadata;
    return g_bytes_equal(a->metadata, b->metadata);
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
            shard->document = add_metadata(catalogue, "metadata.json", shard->metadata);
        } else if (have_same_metadata(first, shard)) {
            shard->document = first->document;
        } else {
            g_autoptr(GString) name = g_string_new("shards");
            mfs_name_append(name, shard->name, strlen(shard->name));
            g_string_append(name, ".json");
            shard->document = add_metadata(catalogue, name->str, shard->metadata);
        }
    }
}

static bool open_model(MfsModel *model, GError **error)
{
    MfsSafetensors *state = g_new(MfsSafetensors, 1);
    *state = (MfsSafetensors){
        .shards = g_ptr_array_new_with_free_func(free_shard),
        .listed = g_ptr_array_new(),
    };
    model->state = state;
    model->backend = &backend;

    MfsFile *anchor = mfs_folder_open(model->folder, model->anchor, error);
    if (!anchor)
        return false;
    bool is_open = mfs_safetensors_is_file(anchor) ? open_single(model, error)
                                                   : open_sharded(model, anchor, error);
    if (is_open)
        add_documents(model->catalogue, state->shards);
    return is_open;
}

const MfsFormat mfs_format_safetensors = {
    .name = "safetensors",
    .suffixes = ".safetensors",
    .hugging_face_names =
        "model.safetensors model.safetensors.index.json adapter_model.safetensors",
    .claim = mfs_safetensors_claim,
    .open = open_model,
};
