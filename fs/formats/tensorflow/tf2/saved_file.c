#include "saved_file.h"

/* Counts a meta graph or an object graph. Even an empty one costs memory. */
static bool count_part(MfsFile *file, size_t *count, GError **error)
{
    return ++*count <= 1000000 || mfs_fail(error, MFS_ERROR_LIMIT,
                                           "%s has more than 1,000,000 parts", mfs_file_name(file));
}

bool mfs_saved_file_visit_object_graphs(MfsFile *file, MfsTf2ObjectGraphVisitor visit,
                                        void *context, GError **error)
{
    const char *name = mfs_file_name(file);
    g_autoptr(MfsProtoReader) reader = mfs_proto_reader_new(mfs_data_of_file(file), name, error);
    if (!reader)
        return false;
    size_t count = 0;
    MfsProtoWalk top = mfs_proto_walk(reader, NULL, error);
    for (MfsProtoField meta; mfs_proto_next_numbered(&top, MFS_FIELD_META_GRAPHS, &meta);) {
        MfsProtoWalk walk = mfs_proto_walk(reader, &meta, error);
        for (MfsProtoField graph; mfs_proto_next_numbered(&walk, MFS_FIELD_OBJECT_GRAPH, &graph);)
            if (mfs_proto_content_size(&graph) > 0 &&
                !(count_part(file, &count, error) && visit(context, reader, &graph, error)))
                return false;
        if (walk.failed || !count_part(file, &count, error))
            return false;
    }
    return !top.failed &&
           (count > 0 || mfs_damaged(error, "%s is cut off or damaged: it holds no graph", name));
}

static bool load_graph(void *graphs, MfsProtoReader *reader, const MfsProtoField *graph,
                       GError **error)
{
    GBytes *bytes = mfs_proto_content(reader, graph, error);
    if (bytes)
        g_ptr_array_add(graphs, bytes);
    return bytes;
}

GPtrArray *mfs_saved_file_object_graphs(MfsFile *file, GError **error)
{
    g_autoptr(GPtrArray) graphs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    return mfs_saved_file_visit_object_graphs(file, load_graph, graphs, error)
               ? g_steal_pointer(&graphs)
               : NULL;
}
