/* Opens a single file, or an index and its shards. */
#include "index.h"

typedef struct {
    const MfsShardFormat *format;
    void *context;
    MfsFolder *folder;
    MfsCatalogue *catalogue;
    MfsShards *shards;
} Opening;

static MfsShard *add_shard(MfsShards *shards, const char *name)
{
    MfsShard *shard = g_new(MfsShard, 1);
    *shard = (MfsShard){.name = g_strdup(name), .entries = g_ptr_array_new()};
    g_ptr_array_add(shards->shards, shard);
    return shard;
}

static bool read_shard(const Opening *opening, MfsShard *shard, GError **error)
{
    shard->file = mfs_folder_open(opening->folder, shard->name, error);
    return shard->file && opening->format->read(opening->context, shard, error);
}

static bool open_index(const Opening *opening, MfsFile *file, char separator, GError **error)
{
    MfsShards *shards = opening->shards;
    MfsShardIndex *index = shards->index = mfs_shard_index_load(opening->folder, file, error);
    if (!index)
        return false;
    if (index->file_names->len == 0)
        return mfs_damaged(error, "%s: its weight_map is empty", index->name);
    index->separator = separator;
    for (guint i = 0; i < index->file_names->len; i++) {
        MfsShard *shard = add_shard(shards, index->file_names->pdata[i]);
        if (mfs_folder_has(opening->folder, shard->name)) {
            if (!read_shard(opening, shard, error))
                return false;
        } else if (!shards->why_read_only) {
            shards->why_read_only = mfs_catalogue_printf(
                opening->catalogue,
                "the shard %s is missing, and an edit would leave it behind; fetch it first",
                shard->name);
        }
    }
    mfs_shard_index_match(shards, opening->catalogue);
    return true;
}

static bool open_single(const Opening *opening, const char *name, GError **error)
{
    g_autofree char *index = mfs_shard_index_find(opening->format, opening->folder, name);
    if (index)
        opening->shards->why_read_only = mfs_catalogue_printf(
            opening->catalogue,
            "%s is one shard of a model; open %s, so that the index stays right", name, index);
    return read_shard(opening, add_shard(opening->shards, name), error);
}

MfsShards *mfs_shards_open(const MfsShardFormat *format, void *context, MfsFolder *folder,
                           const char *anchor, MfsCatalogue *catalogue, char separator,
                           GError **error)
{
    MfsFile *file = mfs_folder_open(folder, anchor, error);
    if (!file)
        return NULL;
    MfsShards *shards = g_new(MfsShards, 1);
    *shards = (MfsShards){.shards = g_ptr_array_new()};
    Opening opening = {format, context, folder, catalogue, shards};
    if (format->is_shard(file) ? open_single(&opening, anchor, error)
                               : open_index(&opening, file, separator, error))
        return shards;
    mfs_shards_free(shards, format);
    return NULL;
}

void mfs_shards_free(MfsShards *shards, const MfsShardFormat *format)
{
    if (!shards)
        return;
    for (guint i = 0; i < shards->shards->len; i++) {
        MfsShard *shard = shards->shards->pdata[i];
        if (shard->state && format->free_state)
            format->free_state(shard->state);
        g_ptr_array_unref(shard->entries);
        g_free(shard->name);
        g_free(shard);
    }
    g_ptr_array_unref(shards->shards);
    mfs_shard_index_free(shards->index);
    g_free(shards);
}
