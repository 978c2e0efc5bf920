/* How the layers of one model feed one another. A nested model counts as a single layer. */
#pragma once

#include "config.h"

/* One call of a layer. */
typedef struct {
    const MfsKerasLayer *layer;
    const MfsJsonValue *node; /* from `inbound_nodes`; NULL for an input, and in a Sequential */
    GPtrArray *inputs;        /* MfsKerasCall */
    guint index;              /* in `calls` */
} MfsKerasCall;

typedef struct {
    GPtrArray *calls;   /* all MfsKerasCalls */
    GPtrArray *outputs; /* those that give the model's outputs */
    GPtrArray *needed;  /* those that the outputs depend on, each after its inputs */
    GPtrArray *met;     /* the same, as a walk from the outputs first meets them */
} MfsKerasGraph;

/* `model` has layers. Refuses a repeated name, a reference that leads nowhere, and a cycle. */
MfsKerasGraph *mfs_keras_graph_new(const MfsKerasLayer *model, GError **error);
void mfs_keras_graph_free(MfsKerasGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsKerasGraph, mfs_keras_graph_free)

/* The MfsKerasLayers as `model.layers` will list them, which is how they meet stored weights. */
GPtrArray *mfs_keras_graph_order(const MfsKerasGraph *graph);
