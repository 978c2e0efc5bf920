/* Turns the graph of objects into a tree of links. A group's contents go under its first link. */
#include "object_graph.h"

#include "values.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    MfsHdf5 *hdf5;
    const MfsHdf5Graph *graph;
    GString *path;
    uint64_t path_bytes;
    const MfsHdf5Node **free_children;
} Lister;

static int compare_edges(const void *a, const void *b)
{
    return strcmp(((const MfsHdf5Edge *)a)->name, ((const MfsHdf5Edge *)b)->name);
}

static MfsHdf5Link *add_link(Lister *lister, const MfsHdf5Node *parent, const char *leaf)
{
    MfsHdf5 *hdf5 = lister->hdf5;
    MfsHdf5Link *link = &hdf5->links[hdf5->count];
    link->node.index = (uint32_t)hdf5->count++;
    link->node.parent = parent;
    link->node.path = g_string_chunk_insert(hdf5->strings, lister->path->str);
    link->node.leaf = link->node.path + lister->path->len - strlen(leaf);
    lister->path_bytes += lister->path->len;
    return link;
}

static bool add_object(Lister *lister, MfsHdf5Link *link, MfsHdf5Object *object, int depth,
                       GError **error);

static bool add_target(Lister *lister, MfsHdf5Link *link, const MfsHdf5Edge *edge, int depth,
                       GError **error)
{
    if (edge->kind == MFS_HDF5_RECORD_HARD_LINK)
        return add_object(lister, link, edge->object, depth, error);
    link->node.target = edge->text;
    link->node.kind = MFS_HDF5_SOFT_LINK;
    if (edge->kind == MFS_HDF5_RECORD_EXTERNAL_LINK) {
        link->node.kind = MFS_HDF5_EXTERNAL_LINK;
        link->node.tensor = mfs_hdf5_unreadable("it is an external link, which is never followed");
    }
    return true;
}

static bool add_children(Lister *lister, MfsHdf5Link *group, const MfsHdf5Object *object, int depth,
                         GError **error)
{
    if (depth > MFS_MAX_COMPONENTS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "a path is past the limit of %d components",
                        MFS_MAX_COMPONENTS);
    MfsHdf5Edge *edges = &g_array_index(lister->graph->edges, MfsHdf5Edge, object->first_edge);
    qsort(edges, object->edge_count, sizeof *edges, compare_edges);
    group->children = lister->free_children;
    lister->free_children += object->edge_count;

    size_t length = lister->path->len;
    const MfsHdf5Node **next = &group->node.first_child;
    for (guint i = 0; i < object->edge_count; i++) {
        g_string_append(g_string_truncate(lister->path, length), group->node.parent ? "/" : "");
        g_string_append(lister->path, edges[i].name);
        MfsHdf5Link *child = add_link(lister, &group->node, edges[i].name);
        *next = group->children[group->child_count++] = &child->node;
        next = &child->node.next_sibling;
        if (!mfs_hdf5_check_text_size(lister->path_bytes, error) ||
            !add_target(lister, child, &edges[i], depth, error))
            return false;
    }
    return true;
}

static bool add_object(Lister *lister, MfsHdf5Link *link, MfsHdf5Object *object, int depth,
                       GError **error)
{
    link->address = object->address;
    link->holds_references = object->holds_references;
    link->is_only_link = object->has_one_link;
    link->node.is_broken = object->is_broken;
    link->node.kind = object->kind;
    link->node.tensor = object->tensor;
    link->node.has_attributes = object->has_attributes;
    link->node.same_as = object->node;
    if (object->node) {
        lister->hdf5->has_shared_groups |= object->kind == MFS_HDF5_GROUP;
        return true;
    }
    object->node = &link->node;
    return !object->edge_count || add_children(lister, link, object, depth + 1, error);
}

bool mfs_hdf5_list(MfsHdf5 *hdf5, GError **error)
{
    g_auto(MfsHdf5Graph) graph = {0};
    if (!mfs_hdf5_graph_read(hdf5, &graph, error))
        return false;
    g_autoptr(GString) path = g_string_new(NULL);
    Lister lister = {hdf5, &graph, path};
    hdf5->links = mfs_hdf5_alloc(hdf5, graph.edges->len + 1, sizeof *hdf5->links);
    lister.free_children = mfs_hdf5_alloc(hdf5, graph.edges->len, sizeof *lister.free_children);
    return add_object(&lister, add_link(&lister, NULL, ""), graph.objects->pdata[0], 0, error);
}
