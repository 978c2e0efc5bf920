/* Opening a container, and finding a node in it. */
#include "internal.h"

#include "values.h"

#include <string.h>

MfsHdf5 *mfs_hdf5_open(MfsFile *file, uint64_t offset, uint64_t size, GError **error)
{
    if (!mfs_file_check_range(file, offset, size, error))
        return NULL;
    g_autoptr(MfsHdf5) hdf5 = g_new(MfsHdf5, 1);
    *hdf5 = (MfsHdf5){
        .file = mfs_file_ref(file),
        .offset = offset,
        .size = size,
        .serial = mfs_hdf5_workers_join(),
        .strings = g_string_chunk_new(16 << 10),
        .blocks = g_ptr_array_new_with_free_func(g_free),
        .values = g_ptr_array_new_with_free_func((GDestroyNotify)mfs_hdf5_values_free),
    };
    return mfs_hdf5_list(hdf5, error) ? g_steal_pointer(&hdf5) : NULL;
}

void mfs_hdf5_close(MfsHdf5 *hdf5)
{
    if (!hdf5)
        return;
    mfs_hdf5_cache_forget(hdf5);
    for (size_t i = 0; i < hdf5->count; i++)
        g_clear_pointer(&hdf5->links[i].texts, g_array_unref);
    g_ptr_array_unref(hdf5->values);
    g_ptr_array_unref(hdf5->blocks);
    g_string_chunk_free(hdf5->strings);
    mfs_file_unref(hdf5->file);
    g_free(hdf5);
    mfs_hdf5_workers_leave();
}

size_t mfs_hdf5_count(const MfsHdf5 *hdf5)
{
    return hdf5->count;
}

const MfsHdf5Node *mfs_hdf5_node(const MfsHdf5 *hdf5, size_t index)
{
    return &hdf5->links[index].node;
}

const MfsHdf5Node *mfs_hdf5_step(const MfsHdf5Node *group, const char **path)
{
    const char *name = *path;
    size_t size = strcspn(name, "/");
    *path += size + (name[size] == '/');
    if (size == 0 || (size == 1 && *name == '.'))
        return group;
    const MfsHdf5Link *link = mfs_hdf5_link(group->same_as ? group->same_as : group);
    for (size_t low = 0, high = link->child_count; low < high;) {
        size_t middle = (low + high) / 2;
        const MfsHdf5Node *child = link->children[middle];
        int order = strncmp(child->leaf, name, size);
        if (order == 0 && !child->leaf[size])
            return child;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const MfsHdf5Node *mfs_hdf5_find(const MfsHdf5 *hdf5, const MfsHdf5Node *group, const char *path)
{
    const MfsHdf5Node *node = group && *path != '/' ? group : mfs_hdf5_node(hdf5, 0);
    while (node && *path)
        node = mfs_hdf5_step(node, &path);
    return node;
}
