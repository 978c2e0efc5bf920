#include "graph.h"

#include "record.h"

typedef struct {
    guint first; /* in the graph's calls */
    guint count;
    bool counts_from_one;
    bool is_functional;
} LayerCalls;

typedef struct {
    const MfsKerasLayer *model;
    MfsKerasGraph *graph;
    GHashTable *calls_of; /* MfsKerasLayer -> LayerCalls */
} Builder;

static void free_call(gpointer pointer)
{
    MfsKerasCall *call = pointer;
    g_ptr_array_unref(call->inputs);
    g_free(call);
}

static MfsKerasCall *add_call(MfsKerasGraph *graph, const MfsKerasLayer *layer,
                              const MfsJsonValue *node)
{
    MfsKerasCall *call = g_new(MfsKerasCall, 1);
    *call = (MfsKerasCall){layer, node, g_ptr_array_new(), graph->calls->len};
    g_ptr_array_add(graph->calls, call);
    return call;
}

static void build_sequence(MfsKerasGraph *graph, const MfsKerasLayer *model)
{
    MfsKerasCall *previous = NULL;
    for (guint i = 0; i < model->layers->len; i++) {
        MfsKerasCall *call = add_call(graph, model->layers->pdata[i], NULL);
        if (previous)
            g_ptr_array_add(call->inputs, previous);
        previous = call;
    }
    if (previous)
        g_ptr_array_add(graph->outputs, previous);
}

static void add_calls(Builder *builder, const MfsKerasLayer *layer)
{
    MfsKerasGraph *graph = builder->graph;
    LayerCalls *calls = g_new(LayerCalls, 1);
    *calls = (LayerCalls){.first = graph->calls->len,
                          .counts_from_one = layer->layers != NULL,
                          .is_functional = mfs_keras_layer_is_functional(layer)};
    if (layer->is_input)
        add_call(graph, layer, NULL);
    MFS_JSON_FOREACH (node, mfs_json_get(layer->record, "inbound_nodes"))
        add_call(graph, layer, node);
    calls->count = graph->calls->len - calls->first;
    g_hash_table_insert(builder->calls_of, (gpointer)layer, calls);
}

static LayerCalls *calls_named(const Builder *builder, const MfsJsonValue *name)
{
    g_autofree char *text = mfs_json_string(name, NULL);
    return g_hash_table_lookup(builder->calls_of, mfs_keras_layer_find(builder->model, text));
}

/* Keras 2 counts a nested model's own making as its call 0. A use of call 0 shows otherwise. */
static void note_first_calls(const Builder *builder, const MfsJsonValue *value)
{
    g_autoptr(GArray) references = mfs_keras_references(value);
    for (guint i = 0; i < references->len; i++) {
        MfsKerasReference reference = g_array_index(references, MfsKerasReference, i);
        bool counts_from_zero = reference.node == 0 || mfs_keras_is_keras3_call(value);
        LayerCalls *calls = counts_from_zero ? calls_named(builder, reference.name) : NULL;
        if (calls)
            calls->counts_from_one = false;
    }
}

/* Among the outputs, Keras 3 too counts the calls of a functional model from 1. */
static uint64_t call_number(const LayerCalls *calls, MfsKerasReference reference, bool is_output)
{
    bool from_one = calls->counts_from_one || (is_output && calls->is_functional);
    return reference.node - (from_one && reference.node > 0);
}

static bool resolve(const Builder *builder, const MfsJsonValue *value, GPtrArray *found,
                    GError **error)
{
    g_autoptr(GArray) references = mfs_keras_references(value);
    for (guint i = 0; i < references->len; i++) {
        MfsKerasReference reference = g_array_index(references, MfsKerasReference, i);
        const LayerCalls *calls = calls_named(builder, reference.name);
        uint64_t number =
            calls ? call_number(calls, reference, found == builder->graph->outputs) : 0;
        if (!calls || number >= calls->count) {
            g_autofree char *name = mfs_json_string(reference.name, NULL);
            return mfs_refuse(error,
                              "the config refers to %s '%s' that the model '%s' does not have; "
                              "correct the reference, or rename layers with mv",
                              calls ? "a call of" : "a layer", name, builder->model->name);
        }
        g_ptr_array_add(found, builder->graph->calls->pdata[calls->first + number]);
    }
    return true;
}

static bool build_network(MfsKerasGraph *graph, const MfsKerasLayer *model, GError **error)
{
    g_autoptr(GHashTable) calls_of = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Builder builder = {model, graph, calls_of};
    const MfsJsonValue *outputs = mfs_json_get(model->config, "output_layers");
    for (guint i = 0; i < model->layers->len; i++)
        add_calls(&builder, model->layers->pdata[i]);
    note_first_calls(&builder, outputs);
    for (guint i = 0; i < graph->calls->len; i++)
        note_first_calls(&builder, ((MfsKerasCall *)graph->calls->pdata[i])->node);
    for (guint i = 0; i < graph->calls->len; i++) {
        MfsKerasCall *call = graph->calls->pdata[i];
        if (!resolve(&builder, call->node, call->inputs, error))
            return false;
    }
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();
    return resolve(&builder, mfs_json_get(model->config, "input_layers"), inputs, error) &&
           resolve(&builder, outputs, graph->outputs, error);
}

typedef struct {
    enum { UNSEEN, OPEN, DONE } state;
    guint next_input;
} Visit;

/* Depth first, without recursion, since a chain of layers may be long. */
static bool walk(MfsKerasGraph *graph, const GPtrArray *starts, Visit *visits, GError **error)
{
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    for (guint next_start = 0; stack->len > 0 || next_start < starts->len;) {
        MfsKerasCall *top = stack->len > 0 ? stack->pdata[stack->len - 1] : NULL;
        if (top && visits[top->index].next_input == top->inputs->len) {
            visits[top->index].state = DONE;
            g_ptr_array_add(graph->needed, g_ptr_array_remove_index(stack, stack->len - 1));
            continue;
        }
        MfsKerasCall *call =
            top ? top->inputs->pdata[visits[top->index].next_input++] : starts->pdata[next_start++];
        if (visits[call->index].state == OPEN)
            return mfs_refuse(error, "the layer '%s' feeds itself; correct its inbound_nodes",
                              call->layer->name);
        if (visits[call->index].state == UNSEEN) {
            visits[call->index].state = OPEN;
            g_ptr_array_add(graph->met, call);
            g_ptr_array_add(stack, call);
        }
    }
    return true;
}

static bool find_needed(MfsKerasGraph *graph, GError **error)
{
    g_autofree Visit *visits = g_new0(Visit, graph->calls->len + 1);
    if (!walk(graph, graph->outputs, visits, error))
        return false;
    /* A cycle among the calls that no output needs would hold up a loader too. */
    gint needed = (gint)graph->needed->len;
    if (!walk(graph, graph->calls, visits, error))
        return false;
    g_ptr_array_set_size(graph->needed, needed);
    g_ptr_array_set_size(graph->met, needed);
    return true;
}

static bool check_unique(const MfsKerasLayer *model, GError **error)
{
    for (guint i = 0; i < model->layers->len; i++) {
        const MfsKerasLayer *layer = model->layers->pdata[i];
        if (layer->is_ambiguous)
            return mfs_refuse(error,
                              "the model '%s' has two layers called '%s'; give each its own name",
                              model->name, layer->name);
    }
    return true;
}

MfsKerasGraph *mfs_keras_graph_new(const MfsKerasLayer *model, GError **error)
{
    if (!check_unique(model, error))
        return NULL;
    g_autoptr(MfsKerasGraph) graph = g_new(MfsKerasGraph, 1);
    *graph = (MfsKerasGraph){g_ptr_array_new_with_free_func(free_call), g_ptr_array_new(),
                             g_ptr_array_new(), g_ptr_array_new()};
    if (!mfs_keras_layer_is_functional(model))
        build_sequence(graph, model);
    else if (!build_network(graph, model, error))
        return NULL;
    return find_needed(graph, error) ? g_steal_pointer(&graph) : NULL;
}

void mfs_keras_graph_free(MfsKerasGraph *graph)
{
    if (!graph)
        return;
    g_ptr_array_unref(graph->calls);
    g_ptr_array_unref(graph->outputs);
    g_ptr_array_unref(graph->needed);
    g_ptr_array_unref(graph->met);
    g_free(graph);
}

/* Each layer's greatest distance from an output. */
static GHashTable *measure_depths(const MfsKerasGraph *graph)
{
    GHashTable *depths = g_hash_table_new(NULL, NULL);
    g_autofree guint *call_depths = g_new0(guint, graph->calls->len + 1);
    for (guint i = graph->needed->len; i-- > 0;) {
        const MfsKerasCall *call = graph->needed->pdata[i];
        guint depth = GPOINTER_TO_UINT(g_hash_table_lookup(depths, call->layer));
        depth = MAX(depth, call_depths[call->index]);
        g_hash_table_insert(depths, (gpointer)call->layer, GUINT_TO_POINTER(depth));
        for (guint j = 0; j < call->inputs->len; j++) {
            const MfsKerasCall *input = call->inputs->pdata[j];
            call_depths[input->index] = MAX(call_depths[input->index], depth + 1);
        }
    }
    return depths;
}

static int compare_deepest_first(gconstpointer a, gconstpointer b, gpointer depths)
{
    guint left = GPOINTER_TO_UINT(g_hash_table_lookup(depths, *(const gconstpointer *)a));
    guint right = GPOINTER_TO_UINT(g_hash_table_lookup(depths, *(const gconstpointer *)b));
    return (left < right) - (left > right);
}

GPtrArray *mfs_keras_graph_order(const MfsKerasGraph *graph)
{
    GPtrArray *layers = g_ptr_array_new();
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < graph->met->len; i++) {
        const MfsKerasCall *call = graph->met->pdata[i];
        if (g_hash_table_add(listed, (gpointer)call->layer))
            g_ptr_array_add(layers, (gpointer)call->layer);
    }
    g_autoptr(GHashTable) depths = measure_depths(graph);
    g_ptr_array_sort_with_data(layers, compare_deepest_first, depths); /* which is stable */
    return layers;
}
