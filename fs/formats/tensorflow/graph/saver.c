#include "saver.h"

#include <string.h>

#define MAX_STEPS_TO_ASSIGNMENT 4

bool mfs_tf_node_saves(const Tf__Node *node)
{
    return mfs_tf_node_is(node, "SaveV2");
}

static bool restores(const Tf__Node *node)
{
    return mfs_tf_node_is(node, "RestoreV2");
}

bool mfs_tf_function_has_saver(const Tf__Function *function)
{
    for (size_t i = 0; i < function->n_nodes; i++)
        if (mfs_tf_node_saves(function->nodes[i]) || restores(function->nodes[i]))
            return true;
    return false;
}

static bool is_constant(const MfsTfNode *node)
{
    return node && mfs_tf_node_is(node->def, "Const");
}

/*
 * A warm start (init_from_checkpoint) has its path built in, and its keys are those of the
 * checkpoint that training began from. A Saver's path is a node of its own, made to be fed.
 */
static bool belongs_to_saver(const MfsTfNode *node)
{
    if (!mfs_tf_node_saves(node->def) && !restores(node->def))
        return false;
    const MfsTfNode *file = mfs_tf_node_source(node, MFS_TF_SAVER_FILE);
    return !(is_constant(file) && g_str_has_suffix(file->def->name, "/prefix")) &&
           is_constant(mfs_tf_node_source(node, MFS_TF_SAVER_KEYS));
}

static bool irregular(const MfsTfNode *node, GError **error)
{
    return mfs_refuse(error,
                      "the node '%s' does not list its keys as a Saver does; load the model in "
                      "TensorFlow and save it with a new Saver",
                      node->def->name);
}

static bool is_list_of(const Tf__AttrValue *value, size_t count)
{
    const Tf__Tensor *list = value->tensor;
    return list && list->n_string_val == count && list->shape && list->shape->n_dim == 1 &&
           list->shape->dim[0]->size == (int64_t)count;
}

static bool read_op(MfsPool *pool, MfsTfNode *node, MfsTfSaverOp *op, GError **error)
{
    const MfsTfNode *keys = mfs_tf_node_source(node, MFS_TF_SAVER_KEYS);
    const MfsTfNode *slices = mfs_tf_node_source(node, MFS_TF_SAVER_SLICES);
    if (!is_constant(slices) || keys->use_count != 1 || slices->use_count != 1)
        return irregular(node, error);
    *op = (MfsTfSaverOp){.node = node, .restores = restores(node->def)};
    op->key_list = mfs_tf_node_attr(pool, keys->def, "value", error);
    op->slice_list = op->key_list ? mfs_tf_node_attr(pool, slices->def, "value", error) : NULL;
    op->types = op->slice_list ? mfs_tf_node_attr(pool, node->def, "dtypes", error) : NULL;
    if (!op->types)
        return false;
    op->count = op->types->list ? op->types->list->n_type : 0;
    if (op->count == 0 || !is_list_of(op->key_list, op->count) ||
        !is_list_of(op->slice_list, op->count) ||
        (!op->restores && node->def->n_inputs < MFS_TF_SAVER_VALUES + op->count))
        return irregular(node, error);
    op->keys = op->key_list->tensor->string_val;
    return true;
}

GPtrArray *mfs_tf_savers_find(const MfsTfBody *body, GError **error)
{
    GPtrArray *ops =
        mfs_arena_own(body->pool->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    for (MfsTfNode *node = body->nodes; node < body->nodes + body->count; node++) {
        if (!belongs_to_saver(node))
            continue;
        MfsTfSaverOp *op = mfs_arena_alloc(body->pool->arena, sizeof *op);
        if (!read_op(body->pool, node, op, error))
            return NULL;
        g_ptr_array_add(ops, op);
    }
    return ops;
}

size_t mfs_tf_saver_column(const MfsTfSaverOp *op, MfsTfUse use)
{
    uint64_t output = mfs_tf_reference_output(use.node->def->inputs[use.input]);
    return MIN(output, op->count);
}

MfsTfNode *mfs_tf_saver_target(MfsTfUse use)
{
    static const char *const conversions[] = {"Identity", "Cast", "Reshape", NULL};
    for (int step = 0; step < MAX_STEPS_TO_ASSIGNMENT; step++) {
        const Tf__Node *def = use.node->def;
        if (mfs_tf_node_is(def, "Assign") || mfs_tf_node_is(def, "AssignVariableOp"))
            return mfs_tf_node_source(use.node, 0);
        if (!g_strv_contains(conversions, def->op) || use.node->use_count != 1)
            break;
        use = use.node->uses[0];
    }
    return NULL;
}

static bool store_list(MfsPool *pool, const MfsTfSaverOp *op, size_t input, Tf__AttrValue *list,
                       GError **error)
{
    Tf__Node *constant = op->node->sources[input]->def;
    if (list->tensor->n_string_val != op->count) {
        list->tensor->n_string_val = op->count;
        list->tensor->shape->dim[0]->size = (int64_t)op->count;
        mfs_tf_node_forget_shapes(constant);
    }
    return mfs_tf_node_set_attr(pool, constant, "value", list, error);
}

bool mfs_tf_saver_store_keys(MfsPool *pool, const MfsTfSaverOp *op, GError **error)
{
    return store_list(pool, op, MFS_TF_SAVER_KEYS, op->key_list, error);
}

static void renumber_outputs(MfsPool *pool, const MfsTfSaverOp *op, const bool *dropped)
{
    g_autofree size_t *moved_to = g_new0(size_t, op->count + 1);
    for (size_t i = 0; i < op->count; i++)
        moved_to[i + 1] = moved_to[i] + !dropped[i];
    for (size_t i = 0; i < op->node->use_count; i++) {
        MfsTfUse use = op->node->uses[i];
        size_t column = mfs_tf_saver_column(op, use);
        if (use.node->dead || moved_to[column] == column)
            continue;
        char **reference = &use.node->def->inputs[use.input];
        int stem = (int)(strrchr(*reference, ':') - *reference);
        *reference = mfs_arena_printf(pool->arena, "%.*s:%zu", stem, *reference, moved_to[column]);
    }
}

static void drop_inputs(const MfsTfSaverOp *op, const bool *dropped)
{
    Tf__Node *def = op->node->def;
    size_t kept = MFS_TF_SAVER_VALUES;
    for (size_t i = kept; i < def->n_inputs; i++) {
        size_t column = i - MFS_TF_SAVER_VALUES;
        if (column >= op->count || !dropped[column])
            def->inputs[kept++] = def->inputs[i];
    }
    def->n_inputs = kept;
}

bool mfs_tf_saver_drop_columns(MfsPool *pool, MfsTfSaverOp *op, const bool *dropped, GError **error)
{
    if (op->restores)
        renumber_outputs(pool, op, dropped);
    else
        drop_inputs(op, dropped);
    ProtobufCBinaryData *slices = op->slice_list->tensor->string_val;
    int32_t *types = op->types->list->type;
    size_t kept = 0;
    for (size_t i = 0; i < op->count; i++) {
        if (dropped[i])
            continue;
        op->keys[kept] = op->keys[i];
        slices[kept] = slices[i];
        types[kept++] = types[i];
    }
    op->count = op->types->list->n_type = kept;
    mfs_tf_node_forget_shapes(op->node->def);
    return mfs_tf_saver_store_keys(pool, op, error) &&
           store_list(pool, op, MFS_TF_SAVER_SLICES, op->slice_list, error) &&
           mfs_tf_node_set_attr(pool, op->node->def, "dtypes", op->types, error);
}
