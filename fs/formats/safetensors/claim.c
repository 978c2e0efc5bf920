/* Recognises safetensors files and their indexes, and tells a shard from a whole model. */
#include "safetensors.h"

#include "modelfs/formats/head.h"

#include <string.h>

static bool has_suffix(const char *name, const char *suffix)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_str_has_suffix(lower, suffix);
}

/* By its name if it is missing or damaged, so that opening can say so. */
static bool is_shard(MfsFolder *folder, const char *name)
{
    if (has_suffix(name, ".safetensors"))
        return true;
    g_autoptr(MfsFile) file = mfs_folder_peek(folder, name, NULL);
    return file && mfs_safetensors_is_file(file);
}

/* Keras and PyTorch have a weight_map too, so it is the shards that decide. */
static bool is_index(MfsFolder *folder, MfsFile *file, GBytes *head)
{
    if (!mfs_head_mentions(head, "\"weight_map\"") &&
        !has_suffix(mfs_file_name(file), ".index.json"))
        return false;
    g_autoptr(MfsJson) index = mfs_safetensors_load_index(file, NULL);
    if (!index)
        return mfs_head_has_at(head, 0, "{") &&
               (mfs_head_mentions(head, ".safetensors\"") ||
                has_suffix(mfs_file_name(file), ".safetensors.index.json"));
    g_autoptr(GPtrArray) shards = mfs_safetensors_shard_names(index);
    return shards->len > 0 && is_shard(folder, shards->pdata[0]);
}

static bool lists(MfsFolder *folder, const char *index_name, const char *shard)
{
    g_autoptr(MfsFile) file = mfs_folder_peek(folder, index_name, NULL);
    g_autoptr(MfsJson) index = file ? mfs_safetensors_load_index(file, NULL) : NULL;
    if (!index)
        return false;
    g_autoptr(GPtrArray) shards = mfs_safetensors_shard_names(index);
    return g_ptr_array_find_with_equal_func(shards, shard, g_str_equal, NULL);
}

char *mfs_safetensors_find_index(MfsFolder *folder, const char *shard)
{
    g_autoptr(GPtrArray) names = mfs_folder_list(folder, "", false);
    for (guint i = 0; i < names->len; i++) {
        /* The index of a variant is model.safetensors.index.fp16.json. */
        const char *name = names->pdata[i];
        if (has_suffix(name, ".json") && strcasestr(name, ".index.") && lists(folder, name, shard))
            return g_strdup(name);
    }
    return NULL;
}

/* Spares a folder of hundreds of shards from having its index parsed for each. */
static bool is_named_after_an_index(MfsFolder *folder, const char *name)
{
    g_auto(GStrv) parts = g_regex_split_simple("-\\d+-of-\\d+", name, G_REGEX_RAW, 0);
    if (g_strv_length(parts) != 2)
        return false;
    g_autofree char *index = g_strconcat(parts[0], parts[1], ".index.json", NULL);
    return mfs_folder_has(folder, index);
}

static bool is_part(MfsFolder *folder, const char *name)
{
    if (is_named_after_an_index(folder, name))
        return true;
    g_autofree char *index = mfs_safetensors_find_index(folder, name);
    return index != NULL;
}

bool mfs_safetensors_claim(MfsFolder *folder, MfsFile *file, GBytes *head, MfsClaim *claim,
                           G_GNUC_UNUSED GError **error)
{
    const char *name = mfs_file_name(file);
    if (mfs_safetensors_is_file(file))
        claim->strength = is_part(folder, name) ? MFS_CLAIM_PART : MFS_CLAIM_MODEL;
    else if (g_bytes_get_size(head) > 0 && is_index(folder, file, head))
        claim->strength = MFS_CLAIM_MODEL;
    else
        return true;
    claim->anchor = g_strdup(name);
    return true;
}
