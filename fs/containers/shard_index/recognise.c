/* Recognises an index, and tells a shard from a whole model. */
#include "index.h"

#include "modelfs/base/head.h"

#include <string.h>

#define INDEX_SUFFIX ".index.json"

static bool has_suffix(const char *name, const char *suffix)
{
    size_t size = strlen(name);
    return size >= strlen(suffix) && g_ascii_strcasecmp(name + size - strlen(suffix), suffix) == 0;
}

/* A shard that is missing or damaged counts by its name, so that opening can say what is wrong. */
static bool is_shard(const MfsShardFormat *format, MfsFolder *folder, const char *name)
{
    if (has_suffix(name, format->suffix))
        return true;
    g_autoptr(MfsFile) file = mfs_folder_peek(folder, name, NULL);
    return file && format->is_shard(file);
}

/* model-00001-of-00002.bin gives model.bin.index.json, and a name with no such numbers NULL. */
static char *usual_index_of(const char *shard)
{
    g_auto(GStrv) parts = g_regex_split_simple("-\\d+-of-\\d+", shard, G_REGEX_RAW, 0);
    return g_strv_length(parts) == 2 ? g_strconcat(parts[0], parts[1], INDEX_SUFFIX, NULL) : NULL;
}

static bool has_shard_named_after(MfsFolder *folder, const char *index)
{
    g_autoptr(GPtrArray) names = mfs_folder_list(folder, "", false);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *usual = usual_index_of(names->pdata[i]);
        if (g_strcmp0(usual, index) == 0)
            return true;
    }
    return false;
}

/* An index that names no shard is still the format's, so that opening can say what is wrong. */
static bool is_damaged_index(const MfsShardFormat *format, MfsFolder *folder, const char *name,
                             GBytes *head, bool parses)
{
    g_autofree char *index_suffix = g_strconcat(format->suffix, INDEX_SUFFIX, NULL);
    g_autofree char *end_of_shard = g_strconcat(format->suffix, "\"", NULL);
    bool is_cut_off = !parses && mfs_head_has_at(head, 0, "{");
    if (has_suffix(name, index_suffix))
        return is_cut_off || has_shard_named_after(folder, name);
    return is_cut_off && mfs_head_mentions(head, end_of_shard);
}

/* Several formats have a weight map, so it is the shards that decide. */
bool mfs_shards_is_index(const MfsShardFormat *format, MfsFolder *folder, MfsFile *file,
                         GBytes *head)
{
    const char *name = mfs_file_name(file);
    if (!mfs_head_mentions(head, "\"weight_map\"") && !has_suffix(name, INDEX_SUFFIX))
        return false;
    g_autoptr(MfsShardIndex) index = mfs_shard_index_load(folder, file, NULL);
    if (index && index->file_names->len > 0)
        return is_shard(format, folder, index->file_names->pdata[0]);
    return is_damaged_index(format, folder, name, head, index != NULL);
}

static bool lists(MfsFolder *folder, const char *index_name, const char *shard)
{
    g_autoptr(MfsFile) file = mfs_folder_peek(folder, index_name, NULL);
    g_autoptr(MfsShardIndex) index = file ? mfs_shard_index_load(folder, file, NULL) : NULL;
    return index && g_ptr_array_find_with_equal_func(index->file_names, shard, g_str_equal, NULL);
}

static char *find_beside(MfsFolder *folder, const char *shard)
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

static char *find_above(const MfsShardFormat *format, MfsFolder *folder, const char *shard)
{
    g_autofree char *above = g_path_get_dirname(mfs_folder_path(folder));
    g_autofree char *index = g_build_filename(above, format->index_name, NULL);
    if (!g_file_test(index, G_FILE_TEST_IS_REGULAR))
        return NULL;
    g_autofree char *subfolder = g_path_get_basename(mfs_folder_path(folder));
    g_autofree char *path = g_build_filename(subfolder, shard, NULL);
    g_autoptr(MfsFolder) parent = mfs_folder_new(above, NULL);
    return parent && lists(parent, format->index_name, path) ? g_steal_pointer(&index) : NULL;
}

char *mfs_shard_index_find(const MfsShardFormat *format, MfsFolder *folder, const char *shard)
{
    char *index = find_beside(folder, shard);
    return index ? index : find_above(format, folder, shard);
}

bool mfs_shards_is_part(MfsFolder *folder, const char *name)
{
    /* The name comes first, or a folder of hundreds of shards would parse its index for each. */
    g_autofree char *usual = usual_index_of(name);
    if (usual && mfs_folder_has(folder, usual))
        return true;
    g_autofree char *index = find_beside(folder, name);
    return index != NULL;
}
