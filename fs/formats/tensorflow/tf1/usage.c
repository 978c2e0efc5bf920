/*
 * Finds what needs each node's value, which `serves` records. From the weakest to the strongest:
 * nothing (NULL), the updates of one variable, the updates of several, or an output of the graph.
 * A node passes its purpose on to its inputs. A purpose only gets stronger, so the work is linear.
 */
#include "usage.h"

#include "references.h"
#include "roles.h"

#include <string.h>

#define MAX_STEPS_TO_VARIABLE 16

static const MfsTf1Variable several_variables;
static const MfsTf1Variable an_output;

typedef struct {
    const MfsTfBody *body;
    GPtrArray *queue;
    GHashTable *saver_scopes;
    bool *is_network; /* for each node: whether an input or a trainable variable feeds it */
} Trace;

/* An operation that changes the variable at its first input. */
static bool is_update(const Tf__Node *node)
{
    static const char *const kinds[] = {"Assign", "Apply", "SparseApply", "Scatter"};
    const char *op = node->op + (g_str_has_prefix(node->op, "Resource") ? strlen("Resource") : 0);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_has_prefix(op, kinds[i]))
            return strcmp(op, "ScatterNd") != 0;
    return false;
}

/* An operation that looks at a value, but is no reason to keep the value. */
static bool is_observer(const Tf__Node *node)
{
    return mfs_tf_node_saves(node) || mfs_tf_node_is(node, "IsVariableInitialized") ||
           mfs_tf_node_is(node, "VarIsInitializedOp") || g_str_has_suffix(node->op, "Summary");
}

static GHashTable *find_saver_scopes(const MfsTf1MetaGraph *meta)
{
    GHashTable *scopes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < meta->savers->len; i++) {
        const MfsTfSaverOp *op = meta->savers->pdata[i];
        g_hash_table_add(scopes, g_path_get_dirname(op->node->def->name));
    }
    return scopes;
}

static bool *find_network(const MfsTfBody *body)
{
    bool *is_network = g_new0(bool, body->count);
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    for (MfsTfNode *node = body->nodes; node < body->nodes + body->count; node++)
        if (mfs_tf_node_is(node->def, "Placeholder") || (node->owner && node->owner->is_trainable))
            g_ptr_array_add(queue, node);
    for (guint next = 0; next < queue->len; next++) {
        const MfsTfNode *node = queue->pdata[next];
        if (is_network[node - body->nodes])
            continue;
        is_network[node - body->nodes] = true;
        for (size_t i = 0; i < node->use_count; i++)
            g_ptr_array_add(queue, node->uses[i].node);
    }
    return is_network;
}

/* Nodes that nothing uses and that are yet no outputs: a Saver's copies, an optimizer's spares. */
static bool is_left_over(const Trace *trace, const MfsTfNode *node)
{
    if (mfs_tf_node_is(node->def, "ReadVariableOp"))
        return true;
    g_autofree char *scope = g_path_get_dirname(node->def->name);
    if (mfs_tf_node_is(node->def, "Identity") && g_hash_table_contains(trace->saver_scopes, scope))
        return true;
    return !trace->is_network[node - trace->body->nodes] && mfs_tf1_is_optimizer_name(scope);
}

static bool is_output(const Trace *trace, const MfsTfNode *node)
{
    /* A loop does not run with some of its nodes cut out. */
    if (mfs_tf_node_is(node->def, "Enter") || mfs_tf_node_is(node->def, "RefEnter"))
        return true;
    if (node->owner)
        return node->owner->is_aliased;
    return node->use_count == 0 && !is_update(node->def) && !is_left_over(trace, node);
}

static const MfsTf1Variable *updated_variable(const MfsTfNode *update)
{
    const MfsTfNode *node = update;
    for (int step = 0; node && step < MAX_STEPS_TO_VARIABLE; step++) {
        if (mfs_tf1_node_variable(node))
            return node->owner;
        node = mfs_tf_node_source(node, 0);
    }
    return &several_variables;
}

static void serve(Trace *trace, MfsTfNode *node, const MfsTf1Variable *purpose)
{
    if (!node || node->serves == purpose || node->serves == &an_output)
        return;
    if (node->serves && purpose != &an_output)
        purpose = &several_variables;
    if (node->serves != purpose)
        g_ptr_array_add(trace->queue, node);
    node->serves = purpose;
}

static bool serve_signature(void *context, char **reference)
{
    Trace *trace = context;
    serve(trace, mfs_tf_body_find(trace->body, *reference), &an_output);
    return true;
}

static void serve_sources(Trace *trace, const MfsTfNode *node, size_t first,
                          const MfsTf1Variable *purpose)
{
    for (size_t i = first; i < node->def->n_inputs; i++)
        serve(trace, node->sources[i], purpose);
}

static void trace_meta_graph(const MfsTf1MetaGraph *meta)
{
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    g_autoptr(GHashTable) saver_scopes = find_saver_scopes(meta);
    g_autofree bool *is_network = find_network(meta->body);
    Trace trace = {meta->body, queue, saver_scopes, is_network};
    mfs_tf1_references_visit_signatures(meta->def, serve_signature, &trace);
    for (MfsTfNode *node = meta->body->nodes; node < meta->body->nodes + meta->body->count;
         node++) {
        if (is_output(&trace, node))
            serve(&trace, node, &an_output);
        if (is_update(node->def))
            serve_sources(&trace, node, 1, updated_variable(node));
    }
    for (guint next = 0; next < queue->len; next++) {
        const MfsTfNode *node = queue->pdata[next];
        if (!is_observer(node->def))
            serve_sources(&trace, node, 0, node->serves);
    }
}

void mfs_tf1_usage_trace(const MfsTf1Graphs *graphs)
{
    for (guint i = 0; i < graphs->metas->len; i++)
        trace_meta_graph(graphs->metas->pdata[i]);
}

/* A moving average feeds only itself. A slot feeds its weight's update, which is removed too. */
static bool is_needed(const MfsTf1Variable *variable)
{
    const MfsTf1Variable *purpose = variable->node->serves;
    if (!purpose || purpose == &an_output)
        return purpose != NULL;
    return variable->entry->role != MFS_ROLE_OPTIMIZER &&
           (purpose != variable || variable->is_trainable);
}

bool mfs_tf1_usage_check_removal(const MfsTf1Graphs *graphs, const MfsEntry *entry, GError **error)
{
    MfsTf1Targets targets = mfs_tf1_graphs_targets(graphs, entry);
    bool needed = targets.reader != NULL;
    for (const MfsTf1Variable *variable = targets.variables; variable; variable = variable->next)
        needed |= is_needed(variable);
    return !needed || mfs_refuse(error,
                                 "the graph computes with '%s'; overwrite it instead, or export "
                                 "the model without it",
                                 entry->name);
}
