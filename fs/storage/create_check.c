/* What is settled before a new model is written: its format, and whether that takes the tensors. */
#include "modelfs/storage/create.h"

#include "modelfs/base/text.h"
#include "modelfs/formats/table.h"

#include <string.h>

static bool is_asked_for(const MfsCreator *creator, const char *name, const char *path)
{
    if (name)
        return g_ascii_strcasecmp(name, creator->name) == 0;
    if (g_str_has_suffix(path, "/"))
        return creator->folder_file != NULL;
    g_autofree char *suffix = mfs_text_suffix(path);
    return mfs_text_is_one_of(suffix, creator->suffixes);
}

const MfsFormat *mfs_create_find_format(const char *name, const char *path, GError **error)
{
    g_autoptr(GString) choices = g_string_new(NULL);
    for (const MfsFormat *const *format = mfs_formats; *format; format++) {
        const MfsCreator *creator = (*format)->create;
        if (!creator)
            continue;
        g_string_append_printf(choices, "%s%s (%s)", choices->len ? ", " : "", creator->name,
                               creator->suffixes);
        if (!is_asked_for(creator, name, path))
            continue;
        if (creator->folder_file || !g_str_has_suffix(path, "/"))
            return *format;
        g_set_error(error, MFS_ERROR, MFS_ERROR_USAGE,
                    "%s ends in /, but %s is written as one file; name that file", path, name);
        return NULL;
    }
    if (name)
        g_set_error(error, MFS_ERROR, MFS_ERROR_USAGE, "cannot write %s; --to takes %s", name,
                    choices->str);
    else
        g_set_error(error, MFS_ERROR, MFS_ERROR_USAGE,
                    "the suffix of %s names no format that convert writes; end the name in / for "
                    "a Hugging Face folder, or give --to one of %s",
                    path, choices->str);
    return NULL;
}

/* `owners` maps each key to the label of its tensor. */
static bool check_groups(const char *key, const char *label, char separator, GHashTable *owners,
                         GError **error)
{
    for (const char *end = key; (end = strchr(end + 1, separator));) {
        g_autofree char *group = g_strndup(key, (size_t)(end - key));
        const char *other = g_hash_table_lookup(owners, group);
        if (other)
            return mfs_refuse(error,
                              "%s would be both the tensor %s and a group for %s; part them with "
                              "--rename, or leave an optimizer out with -o weights_only",
                              group, other, label);
    }
    return true;
}

static bool check_keys(const MfsCreator *creator, const MfsNewTensor *tensors,
                       const char *const *labels, size_t count, GError **error)
{
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++) {
        const char *other = g_hash_table_lookup(owners, tensors[i].key);
        if (other)
            return mfs_refuse(error,
                              "%s and %s would both have the key %s; part them with --rename",
                              other, labels[i], tensors[i].key);
        g_hash_table_insert(owners, (void *)tensors[i].key, (void *)labels[i]);
    }
    for (size_t i = 0; creator->has_groups && i < count; i++)
        if (!check_groups(tensors[i].key, labels[i], creator->separator, owners, error))
            return false;
    return true;
}

static bool check_tensor(const MfsCreator *creator, const MfsNewTensor *new, GError **error)
{
    if (creator->check(new, NULL))
        return true;
    MfsNewTensor as_float32 = {new->key, {MFS_DTYPE_FLOAT32, new->tensor.shape, new->tensor.data}};
    if (mfs_dtype_is_real(new->tensor.dtype) && creator->check(&as_float32, NULL))
        return mfs_refuse(error, "%s cannot hold %s; cast it, as with --dtype float32",
                          creator->name, mfs_dtype_name(new->tensor.dtype));
    return creator->check(new, error);
}

static bool check_absent(const char *path, GError **error)
{
    g_autofree char *bare = g_canonicalize_filename(path, NULL);
    struct stat state;
    return lstat(bare, &state) != 0 ||
           mfs_fail(error, MFS_ERROR_USAGE, "%s already exists; choose a new name", path);
}

bool mfs_create_check(const MfsNewModel *new, const MfsNewTensor *tensors,
                      const char *const *labels, size_t count, GError **error)
{
    const MfsCreator *creator = new->format->create;
    if (!check_absent(new->path, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!check_tensor(creator, &tensors[i], error))
            return mfs_fail_within(error, "%s: ", labels[i]);
    return check_keys(creator, tensors, labels, count, error);
}
