#include "prune.h"

#include <string.h>

static void mark_dead(GPtrArray *queue, MfsTfNode *node)
{
    if (!node->dead)
        g_ptr_array_add(queue, node);
    node->dead = true;
}

void mfs_tf_prune_node(MfsTfNode *node)
{
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    mark_dead(queue, node);
    for (guint next = 0; next < queue->len; next++) {
        const MfsTfNode *dead = queue->pdata[next];
        for (const MfsTfUse *use = dead->uses; use < dead->uses + dead->use_count; use++)
            if (!mfs_tf_node_saves(use->node->def) || use->input < MFS_TF_SAVER_VALUES)
                mark_dead(queue, use->node);
    }
}

static void drop_restored(const MfsTfSaverOp *op, bool *dropped)
{
    const MfsTfUse *end = op->node->uses + op->node->use_count;
    for (const MfsTfUse *use = op->node->uses; use < end; use++) {
        const MfsTfNode *target = mfs_tf_saver_target(*use);
        if (target && target->dead)
            dropped[mfs_tf_saver_column(op, *use)] = true;
    }
    for (const MfsTfUse *use = op->node->uses; use < end; use++)
        if (dropped[mfs_tf_saver_column(op, *use)])
            mfs_tf_prune_node(use->node);
}

/* A function runs even a read that nothing uses, and that read would find no variable. */
static void prune_reads(const MfsTfBody *body, MfsTfNode *last)
{
    for (MfsTfNode *node = last; node && node->use_count == 1 && !node->dead;
         node = mfs_tf_node_source(node, 0)) {
        node->dead = true;
        for (size_t i = 0; i < node->def->n_inputs; i++) {
            MfsTfNode *before = mfs_tf_body_find(body, node->def->inputs[i]);
            if (before && mfs_tf_node_is(before->def, "DisableCopyOnRead"))
                before->dead = true;
        }
    }
}

static void drop_saved(const MfsTfBody *body, const MfsTfSaverOp *op, bool *dropped)
{
    for (size_t i = 0; i < op->count; i++) {
        MfsTfNode *value = op->node->sources[MFS_TF_SAVER_VALUES + i];
        dropped[i] |= value && value->dead;
        if (dropped[i] && body->function)
            prune_reads(body, value);
    }
}

/* A sharded Saver merges a list of the files that it wrote, and fails if one is absent. */
static bool unlist_shards(MfsPool *pool, MfsTfNode *list, GHashTable *unwritten, GError **error)
{
    Tf__Node *def = list->def;
    Tf__AttrValue length = TF__ATTR_VALUE__INIT;
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();
    for (size_t i = 0; i < def->n_inputs; i++)
        if (!g_hash_table_contains(unwritten, list->sources[i])) {
            g_ptr_array_add(inputs, def->inputs[i]);
            length.i += *def->inputs[i] != '^';
        }
    if (length.i == 0 || inputs->len == def->n_inputs)
        return true;
    def->n_inputs = inputs->len;
    memcpy((void *)def->inputs, (const void *)inputs->pdata, inputs->len * sizeof(char *));
    mfs_tf_node_forget_shapes(def);
    length.has_i = true;
    return mfs_tf_node_set_attr(pool, def, "N", &length, error);
}

static bool unlist_all_shards(const MfsTfBody *body, GHashTable *unwritten, GError **error)
{
    for (MfsTfNode *node = body->nodes; node < body->nodes + body->count; node++)
        if (mfs_tf_node_is(node->def, "Pack") && node->use_count == 1 &&
            mfs_tf_node_is(node->uses[0].node->def, "MergeV2Checkpoints") &&
            !unlist_shards(body->pool, node, unwritten, error))
            return false;
    return true;
}

/* TensorFlow rejects a table with no columns. */
static void prune_whole(const MfsTfSaverOp *op, GHashTable *unwritten)
{
    MfsTfNode **sources = op->node->sources;
    op->node->dead = sources[MFS_TF_SAVER_KEYS]->dead = sources[MFS_TF_SAVER_SLICES]->dead = true;
    if (!op->restores && sources[MFS_TF_SAVER_FILE])
        g_hash_table_add(unwritten, sources[MFS_TF_SAVER_FILE]);
}

static bool prune_op(const MfsTfBody *body, MfsTfSaverOp *op, GHashTable *keys,
                     GHashTable *unwritten, GError **error)
{
    g_autofree bool *dropped = g_new0(bool, op->count + 1);
    for (size_t i = 0; i < op->count; i++)
        dropped[i] = g_hash_table_contains(keys, mfs_proto_text(op->keys[i]));
    if (op->restores)
        drop_restored(op, dropped);
    else
        drop_saved(body, op, dropped);
    size_t count = 0;
    for (size_t i = 0; i < op->count; i++)
        count += dropped[i];
    if (count == op->count)
        prune_whole(op, unwritten);
    else if (count > 0)
        return mfs_tf_saver_drop_columns(body->pool, op, dropped, error);
    return true;
}

bool mfs_tf_prune_columns(MfsTfBody *body, const GPtrArray *savers, GHashTable *keys,
                          GError **error)
{
    g_autoptr(GHashTable) unwritten = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < savers->len; i++)
        if (!prune_op(body, savers->pdata[i], keys, unwritten, error))
            return false;
    return unlist_all_shards(body, unwritten, error);
}

static bool check_returns(const MfsTfBody *body, GError **error)
{
    for (size_t i = 0; i < body->function->n_returns; i++) {
        const MfsTfNode *node = mfs_tf_body_find(body, body->function->returns[i]->value);
        if (node && node->dead)
            return mfs_tf_refuse_needed(error, "function", body->function->signature->name);
    }
    return true;
}

/* For each argument of a function, whether nothing uses it. */
static GArray *find_idle_arguments(MfsPool *pool, const Tf__Function *function)
{
    GHashTable *used = mfs_tf_node_table_new(pool);
    for (size_t i = 0; i < function->n_nodes; i++)
        for (size_t j = 0; j < function->nodes[i]->n_inputs; j++)
            g_hash_table_add(used, function->nodes[i]->inputs[j]);
    for (size_t i = 0; i < function->n_returns; i++)
        g_hash_table_add(used, function->returns[i]->value);
    GArray *idle = g_array_new(false, false, sizeof(bool));
    for (size_t i = 0; i < function->signature->n_arguments; i++) {
        bool is_idle = !g_hash_table_contains(used, function->signature->arguments[i]->name);
        g_array_append_val(idle, is_idle);
    }
    return mfs_arena_own(pool->arena, idle, (GDestroyNotify)g_array_unref);
}

static bool turn_into_empty_constant(MfsPool *pool, Tf__Node *read, GError **error)
{
    const Tf__AttrValue *type = mfs_tf_node_attr(pool, read, "dtype", error);
    if (!type)
        return false;
    Tf__Shape__Dim none = TF__SHAPE__DIM__INIT;
    Tf__Shape shape = TF__SHAPE__INIT;
    shape.n_dim = 1;
    shape.dim = (Tf__Shape__Dim *[]){&none};
    Tf__Tensor tensor = TF__TENSOR__INIT;
    tensor.has_dtype = true;
    tensor.dtype = type->type;
    tensor.shape = &shape;
    Tf__AttrValue value = TF__ATTR_VALUE__INIT;
    value.tensor = &tensor;
    read->op = mfs_arena_printf(pool->arena, "Const");
    read->n_inputs = 0;
    mfs_tf_node_forget_shapes(read);
    return mfs_tf_node_set_attr(pool, read, "value", &value, error);
}

/* Older versions read the variables outside the function that saves them, and pass the values. */
static bool blank_idle_reads(MfsPool *pool, const MfsTfNode *call, GHashTable *idle_by_function,
                             GError **error)
{
    const Tf__AttrValue *callee = mfs_tf_node_attr(pool, call->def, "f", error);
    if (!callee || !callee->func)
        return callee != NULL;
    const GArray *idle = g_hash_table_lookup(idle_by_function, callee->func->name);
    for (size_t i = 0; idle && i < MIN(idle->len, call->def->n_inputs); i++) {
        const MfsTfNode *read = call->sources[i];
        if (g_array_index(idle, bool, i) && read && read->use_count == 1 &&
            mfs_tf_node_is(read->def, "ReadVariableOp") &&
            !turn_into_empty_constant(pool, read->def, error))
            return false;
    }
    return true;
}

static bool prune_function(MfsPool *pool, Tf__Function *function, GHashTable *keys, GError **error)
{
    MfsTfBody *body = mfs_tf_body_of_function(pool, function);
    const GPtrArray *savers = mfs_tf_savers_find(body, error);
    return savers && mfs_tf_prune_columns(body, savers, keys, error) &&
           check_returns(body, error) && mfs_tf_body_apply(body, error);
}

bool mfs_tf_prune_functions(MfsTfBody *top, GHashTable *keys, GError **error)
{
    GHashTable *idle_by_function = mfs_tf_node_table_new(top->pool);
    for (size_t i = 0; i < mfs_tf_graph_function_count(top->graph); i++) {
        Tf__Function *function = top->graph->library->functions[i];
        if (!function->signature || !mfs_tf_function_has_saver(function))
            continue;
        if (!prune_function(top->pool, function, keys, error))
            return false;
        g_hash_table_insert(idle_by_function, function->signature->name,
                            find_idle_arguments(top->pool, function));
    }
    for (const MfsTfNode *node = top->nodes; node < top->nodes + top->count; node++)
        if (mfs_tf_node_is(node->def, "StatefulPartitionedCall") &&
            !blank_idle_reads(top->pool, node, idle_by_function, error))
            return false;
    return true;
}

static bool prune_meta_graph(MfsPool *pool, Tf__MetaGraph *meta, GHashTable *keys, GError **error)
{
    Tf__Graph *graph = mfs_tf_graph_unpack(pool, meta, error);
    if (!graph)
        return false;
    MfsTfBody *top = mfs_tf_body_of_graph(pool, graph);
    const GPtrArray *savers = mfs_tf_savers_find(top, error);
    return savers && mfs_tf_prune_functions(top, keys, error) &&
           mfs_tf_prune_columns(top, savers, keys, error) && mfs_tf_body_apply(top, error) &&
           mfs_proto_pack(pool, graph, &meta->graph, error);
}

GBytes *mfs_tf_prune_saved_model(GBytes *saved_model, GHashTable *keys, GError **error)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_EDITING);
    Tf__SavedModel *model =
        mfs_proto_unpack(pool, &tf__saved_model__descriptor, g_bytes_get_data(saved_model, NULL),
                         g_bytes_get_size(saved_model), error);
    if (!model)
        return NULL;
    for (size_t i = 0; i < model->n_meta_graphs; i++)
        if (!prune_meta_graph(pool, model->meta_graphs[i], keys, error))
            return NULL;
    ProtobufCBinaryData packed;
    return mfs_proto_pack(pool, model, &packed, error) ? g_bytes_new(packed.data, packed.len)
                                                       : NULL;
}
