/* The graph of an image's objects, as the worker describes them. It may have cycles. */
#pragma once

#include "internal.h"

typedef struct MfsHdf5Object MfsHdf5Object;

typedef struct {
    const char *name;
    MfsHdf5Record kind;
    union {
        MfsHdf5Object *object; /* of a hard link */
        const char *text;      /* the target of any other */
    };
} MfsHdf5Edge;

struct MfsHdf5Object {
    uint64_t address;
    MfsHdf5Kind kind;
    bool has_attributes;
    bool holds_references;
    bool has_one_link;
    bool is_broken;
    MfsTensor tensor;
    guint first_edge;
    guint edge_count;
    const MfsHdf5Node *node; /* free for the caller's use */
};

/* All but the edges' names, which go with the graph, is owned by the container. */
typedef struct {
    GPtrArray *objects; /* the root is first */
    GArray *edges;
    GStringChunk *names;
} MfsHdf5Graph;

/* Clear the graph in any case. */
bool mfs_hdf5_graph_read(MfsHdf5 *hdf5, MfsHdf5Graph *graph, GError **error);
void mfs_hdf5_graph_clear(MfsHdf5Graph *graph);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsHdf5Graph, mfs_hdf5_graph_clear)
