/* Walks the model's graphs and functions, and records every field that holds a name. */
#include "parser.h"

#include <string.h>

enum { MAX_DEPTH = 32 }; /* protobuf's own parsers stop at 100 messages, three for each graph */

/* Where a message holds names: the numbers of the fields that lead to them. */
typedef struct {
    MfsOnnxMentionKind kind;
    uint32_t path[4]; /* ends in 0; an empty path ends a table */
} Route;

static const Route graph_routes[] = {
    {MFS_ONNX_INPUT, {ONNX_GRAPH_INPUT, ONNX_INFO_NAME}},
    {MFS_ONNX_OUTPUT, {ONNX_GRAPH_OUTPUT, ONNX_INFO_NAME}},
    {MFS_ONNX_DESCRIPTION, {ONNX_GRAPH_VALUE_INFO, ONNX_INFO_NAME}},
    {MFS_ONNX_DESCRIPTION, {ONNX_GRAPH_ANNOTATION, ONNX_ANNOTATION_TENSOR_NAME}},
    {MFS_ONNX_PARAMETER, {ONNX_GRAPH_ANNOTATION, ONNX_ANNOTATION_PARAMETERS, ONNX_PAIR_VALUE}},
    {0},
};

static const Route function_routes[] = {
    {MFS_ONNX_INPUT, {ONNX_FUNCTION_INPUT}},
    {MFS_ONNX_OUTPUT, {ONNX_FUNCTION_OUTPUT}},
    {MFS_ONNX_DESCRIPTION, {ONNX_FUNCTION_VALUE_INFO, ONNX_INFO_NAME}},
    {0},
};

static const Route node_routes[] = {
    {MFS_ONNX_USE, {ONNX_NODE_INPUT}},
    {MFS_ONNX_COMPUTED, {ONNX_NODE_OUTPUT}},
    {MFS_ONNX_NODE, {ONNX_NODE_NAME}},
    {MFS_ONNX_PARAMETER,
     {ONNX_NODE_DEVICE_CONFIGURATIONS, ONNX_DEVICE_SHARDING_SPEC, ONNX_SHARDING_TENSOR_NAME}},
    {0},
};

/* All the attributes of the training operator Gradient are names of values. */
static const Route gradient_routes[] = {
    {MFS_ONNX_USE, {ONNX_ATTRIBUTE_STRING}},
    {MFS_ONNX_USE, {ONNX_ATTRIBUTE_STRINGS}},
    {0},
};

static const Route training_algorithm_routes[] = {
    {MFS_ONNX_USE, {ONNX_TRAINING_INITIALIZATION_BINDING, ONNX_PAIR_KEY}},
    {MFS_ONNX_USE, {ONNX_TRAINING_UPDATE_BINDING, ONNX_PAIR_KEY}},
    {MFS_ONNX_USE, {ONNX_TRAINING_UPDATE_BINDING, ONNX_PAIR_VALUE}},
    {0},
};

static const Route training_initialization_routes[] = {
    {MFS_ONNX_USE, {ONNX_TRAINING_INITIALIZATION_BINDING, ONNX_PAIR_VALUE}},
    {0},
};

/* The node, or the function, whose attributes are being read. */
typedef struct {
    const MfsOnnxScope *scope;
    const MfsProtoField *message;
    bool is_gradient;
    MfsOnnxTensor *tensor; /* the last that an attribute held */
} Owner;

static bool read_graph(MfsOnnxParser *parser, MfsOnnxScope *scope, const MfsProtoField *graph);

/* A number where text or a message belongs is an unknown field to protobuf, and so to us. */
static bool next_with_content(MfsOnnxParser *parser, MfsProtoWalk *walk, MfsProtoField *field)
{
    while (mfs_onnx_next(parser, walk, field))
        if (mfs_proto_has_content(field))
            return true;
    return false;
}

static MfsOnnxMention *add_mention(MfsOnnxParser *parser, const MfsOnnxScope *scope,
                                   const MfsProtoField *field, MfsOnnxMentionKind kind)
{
    const char *name = field->number ? mfs_onnx_text(parser, field) : "";
    if (!name)
        return NULL;
    MfsOnnxMention *mention = mfs_onnx_alloc(parser, sizeof *mention);
    *mention = (MfsOnnxMention){*field, kind, name, scope};
    g_ptr_array_add(parser->onnx->mentions, mention);
    return mention;
}

/* An empty name stands for an omitted input or output, or for a node without a name. */
static bool follow_path(MfsOnnxParser *parser, const MfsOnnxScope *scope,
                        const MfsProtoField *field, MfsOnnxMentionKind kind, const uint32_t *path)
{
    if (field->number != path[0])
        return true;
    if (!path[1])
        return mfs_proto_content_size(field) == 0 || add_mention(parser, scope, field, kind);
    MfsProtoWalk walk = mfs_onnx_walk(parser, mfs_onnx_keep(parser, field));
    for (MfsProtoField inner; next_with_content(parser, &walk, &inner);)
        walk.failed = !follow_path(parser, scope, &inner, kind, path + 1);
    return !walk.failed;
}

static bool follow_routes(MfsOnnxParser *parser, const MfsOnnxScope *scope,
                          const MfsProtoField *field, const Route *routes)
{
    for (const Route *route = routes; route->path[0]; route++)
        if (!follow_path(parser, scope, field, route->kind, route->path))
            return false;
    return true;
}

static MfsOnnxScope *new_scope(MfsOnnxParser *parser, const MfsOnnxScope *parent,
                               const MfsProtoField *owner)
{
    MfsOnnxScope *scope = mfs_onnx_alloc(parser, sizeof *scope);
    *scope = (MfsOnnxScope){parent, owner, .depth = parent ? parent->depth + 1 : 0};
    return scope;
}

/* Tensors that are not listed are read too, as their data files belong to the model. */
static bool read_attribute(MfsOnnxParser *parser, Owner *owner, const MfsProtoField *attribute)
{
    MfsOnnxScope *single = NULL; /* protobuf merges the repeats of a single message */
    MfsProtoWalk walk = mfs_onnx_walk(parser, mfs_onnx_keep(parser, attribute));
    for (MfsProtoField field; next_with_content(parser, &walk, &field);) {
        bool is_sound = true;
        if (field.number == ONNX_ATTRIBUTE_TENSOR) {
            owner->tensor = mfs_onnx_read_tensor(parser, &field);
            is_sound = owner->tensor;
        } else if (field.number == ONNX_ATTRIBUTE_SPARSE_TENSOR) {
            owner->tensor = mfs_onnx_read_sparse(parser, &field);
            is_sound = owner->tensor;
        } else if (field.number == ONNX_ATTRIBUTE_TENSORS) {
            is_sound = mfs_onnx_read_tensor(parser, &field);
        } else if (field.number == ONNX_ATTRIBUTE_SPARSE_TENSORS) {
            is_sound = mfs_onnx_read_sparse(parser, &field);
        } else if (field.number == ONNX_ATTRIBUTE_GRAPH) {
            single = single ? single : new_scope(parser, owner->scope, owner->message);
            is_sound = read_graph(parser, single, &field);
        } else if (field.number == ONNX_ATTRIBUTE_GRAPHS) {
            is_sound = read_graph(parser, new_scope(parser, owner->scope, owner->message), &field);
        } else if (owner->is_gradient) {
            is_sound = follow_routes(parser, owner->scope, &field, gradient_routes);
        }
        walk.failed = !is_sound;
    }
    return !walk.failed;
}

/* A Constant's tensor goes by the name of the node's output, which is among the last mentions. */
static void mark_constant(const MfsOnnx *onnx, const Owner *node, guint first_mention)
{
    node->tensor->is_constant = true;
    node->tensor->holder = node->message;
    for (guint i = first_mention; i < onnx->mentions->len; i++) {
        MfsOnnxMention *mention = onnx->mentions->pdata[i];
        if (mention->kind == MFS_ONNX_COMPUTED && mention->field.parent == node->message) {
            mention->kind = MFS_ONNX_STORED;
            mention->tensor = node->tensor;
            return;
        }
    }
}

static bool read_node(MfsOnnxParser *parser, const MfsOnnxScope *scope,
                      const MfsProtoField *message)
{
    const char *op_type = mfs_onnx_text_in(parser, message, ONNX_NODE_OP_TYPE);
    const char *domain = op_type ? mfs_onnx_text_in(parser, message, ONNX_NODE_DOMAIN) : NULL;
    if (!domain)
        return false;
    Owner node = {scope, mfs_onnx_keep(parser, message),
                  g_str_equal(op_type, "Gradient") &&
                      g_str_equal(domain, "ai.onnx.preview.training")};
    guint first_mention = parser->onnx->mentions->len;
    MfsProtoWalk walk = mfs_onnx_walk(parser, node.message);
    for (MfsProtoField field; next_with_content(parser, &walk, &field);)
        walk.failed = field.number == ONNX_NODE_ATTRIBUTE
                          ? !read_attribute(parser, &node, &field)
                          : !follow_routes(parser, scope, &field, node_routes);
    if (node.tensor && g_str_equal(op_type, "Constant") &&
        (!*domain || g_str_equal(domain, "ai.onnx")))
        mark_constant(parser->onnx, &node, first_mention);
    return !walk.failed;
}

static bool read_initializer(MfsOnnxParser *parser, const MfsOnnxScope *scope,
                             const MfsProtoField *field)
{
    const MfsOnnxTensor *tensor = field->number == ONNX_GRAPH_INITIALIZER
                                      ? mfs_onnx_read_tensor(parser, field)
                                      : mfs_onnx_read_sparse(parser, field);
    MfsOnnxMention *mention =
        tensor ? add_mention(parser, scope, &tensor->name, MFS_ONNX_STORED) : NULL;
    if (mention)
        mention->tensor = tensor;
    return mention != NULL;
}

static bool read_graph(MfsOnnxParser *parser, MfsOnnxScope *scope, const MfsProtoField *graph)
{
    if (scope->depth > MAX_DEPTH)
        return mfs_fail(parser->error, MFS_ERROR_LIMIT,
                        "its graphs nest deeper than the limit of %d", MAX_DEPTH);
    MfsProtoWalk walk = mfs_onnx_walk(parser, mfs_onnx_keep(parser, graph));
    if (!scope->message)
        scope->message = walk.message;
    for (MfsProtoField field; next_with_content(parser, &walk, &field);) {
        if (field.number == ONNX_GRAPH_NODE)
            walk.failed = !read_node(parser, scope, &field);
        else if (field.number == ONNX_GRAPH_INITIALIZER ||
                 field.number == ONNX_GRAPH_SPARSE_INITIALIZER)
            walk.failed = !read_initializer(parser, scope, &field);
        else
            walk.failed = !follow_routes(parser, scope, &field, graph_routes);
    }
    return !walk.failed;
}

/* A function sees no value outside itself. */
static bool read_function(MfsOnnxParser *parser, const MfsProtoField *message)
{
    MfsOnnxScope *scope = new_scope(parser, NULL, NULL);
    scope->message = mfs_onnx_keep(parser, message);
    scope->is_function = true;
    MfsProtoWalk walk = mfs_onnx_walk(parser, scope->message);
    for (MfsProtoField field; next_with_content(parser, &walk, &field);) {
        if (field.number == ONNX_FUNCTION_NODE)
            walk.failed = !read_node(parser, scope, &field);
        else if (field.number == ONNX_FUNCTION_ATTRIBUTE_PROTO)
            walk.failed = !read_attribute(parser, &(Owner){scope, scope->message}, &field);
        else
            walk.failed = !follow_routes(parser, scope, &field, function_routes);
    }
    return !walk.failed;
}

/* The algorithm continues the main graph. Bindings give a graph's outputs to initializers. */
static bool read_training(MfsOnnxParser *parser, const MfsProtoField *message)
{
    MfsProtoWalk walk = mfs_onnx_walk(parser, mfs_onnx_keep(parser, message));
    MfsOnnxScope *initialization = new_scope(parser, NULL, NULL);
    MfsOnnxScope *algorithm = new_scope(parser, &parser->onnx->main, NULL);
    for (MfsProtoField field; next_with_content(parser, &walk, &field);) {
        if (field.number == ONNX_TRAINING_INITIALIZATION)
            walk.failed = !read_graph(parser, initialization, &field);
        else if (field.number == ONNX_TRAINING_ALGORITHM)
            walk.failed = !read_graph(parser, algorithm, &field);
        else
            walk.failed =
                !follow_routes(parser, algorithm, &field, training_algorithm_routes) ||
                !follow_routes(parser, initialization, &field, training_initialization_routes);
    }
    return !walk.failed;
}

static bool read_model_field(MfsOnnxParser *parser, const MfsProtoField *field)
{
    MfsOnnx *onnx = parser->onnx;
    if (!mfs_proto_has_content(field)) {
        if (field->number == ONNX_MODEL_IR_VERSION)
            onnx->ir_version = field->value;
        return true;
    }
    onnx->has_opset |= field->number == ONNX_MODEL_OPSET_IMPORT;
    if (field->number == ONNX_MODEL_GRAPH)
        return read_graph(parser, &onnx->main, field);
    if (field->number == ONNX_MODEL_FUNCTIONS)
        return read_function(parser, field);
    return field->number != ONNX_MODEL_TRAINING_INFO || read_training(parser, field);
}

bool mfs_onnx_read_graphs(MfsModel *model, GError **error)
{
    MfsOnnx *onnx = model->state;
    g_autoptr(MfsProtoReader) reader =
        mfs_proto_reader_new(mfs_data_of_file(onnx->file), model->anchor, error);
    if (!reader)
        return false;
    MfsOnnxParser parser = {model, onnx, reader, .error = error};
    MfsProtoWalk walk = mfs_onnx_walk(&parser, NULL);
    for (MfsProtoField field; mfs_onnx_next(&parser, &walk, &field);)
        walk.failed = !read_model_field(&parser, &field);
    return !walk.failed && (onnx->main.message ||
                            mfs_damaged(error, "%s is cut off: it has no graph", model->anchor));
}
