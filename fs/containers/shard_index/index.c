/* Parses a shard index, and finds the files that it names. */
#include "index.h"

#include "modelfs/base/limits.h"
#include "modelfs/base/text.h"
#include "modelfs/model/name.h"

/*
 * transformers joins the path to the folder. Where that leads nowhere, or out of the folder, the
 * index was written with the paths of another machine, and the base name is what is meant.
 */
static char *find_file(MfsFolder *folder, const char *path)
{
    g_autofree char *with_slashes = g_strdelimit(g_strdup(path), "\\", '/');
    const char *relative = with_slashes;
    while (g_str_has_prefix(relative, "./"))
        relative += 2;
    return mfs_folder_has(folder, relative) ? g_strdup(relative) : mfs_text_base_name(path);
}

static bool read_weight_map(MfsShardIndex *index, MfsFolder *folder, GError **error)
{
    index->weight_map = mfs_json_get(mfs_json_root(index->json), "weight_map");
    if (!mfs_json_is(index->weight_map, MFS_JSON_OBJECT))
        return mfs_damaged(error, "it has no weight_map");
    if (mfs_json_count(index->weight_map) > MFS_MAX_TENSORS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "more than %d tensors", MFS_MAX_TENSORS);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    MFS_JSON_FOREACH (key, index->weight_map) {
        g_autofree char *path = mfs_json_string(mfs_json_value_of(key), NULL);
        if (!path) {
            g_autofree char *text = mfs_json_string(key, NULL);
            return mfs_damaged(error, "weight_map: %s has no file name", text);
        }
        if (g_hash_table_contains(index->files, path))
            continue;
        char *name = find_file(folder, path);
        g_hash_table_insert(index->files, g_steal_pointer(&path), name);
        if (g_hash_table_add(seen, name))
            g_ptr_array_add(index->file_names, name);
    }
    g_ptr_array_sort(index->file_names, mfs_text_compare);
    return true;
}

MfsShardIndex *mfs_shard_index_load(MfsFolder *folder, MfsFile *file, GError **error)
{
    g_autoptr(MfsShardIndex) index = g_new(MfsShardIndex, 1);
    *index = (MfsShardIndex){
        .name = g_strdup(mfs_file_name(file)),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .file_names = g_ptr_array_new(),
        .listed = g_ptr_array_new(),
    };
    MfsData data = mfs_data_of_file(file);
    if (data.size == 0) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_DAMAGED, "%s is empty; fetch it again",
                    index->name);
        return NULL;
    }
    g_autoptr(GBytes) text = mfs_data_load(&data, MFS_MAX_JSON_BYTES, error);
    index->json = text ? mfs_json_parse(text, error) : NULL;
    if (!index->json || !read_weight_map(index, folder, error)) {
        g_prefix_error(error, "%s: ", index->name);
        return NULL;
    }
    return g_steal_pointer(&index);
}

void mfs_shard_index_free(MfsShardIndex *index)
{
    if (!index)
        return;
    g_free(index->name);
    mfs_json_free(index->json);
    g_hash_table_unref(index->files);
    g_ptr_array_unref(index->file_names);
    g_ptr_array_unref(index->listed);
    g_free(index);
}

const char *mfs_shard_index_file_of(const MfsShardIndex *index, const MfsJsonValue *key)
{
    g_autofree char *path = mfs_json_string(mfs_json_value_of(key), NULL);
    return g_hash_table_lookup(index->files, path);
}

void mfs_shard_index_name_of(const MfsShardIndex *index, const MfsJsonValue *key, GString *name)
{
    size_t size;
    g_autofree char *text = mfs_json_string(key, &size);
    mfs_name_append_key(g_string_truncate(name, 0), text, size, index->separator);
}
