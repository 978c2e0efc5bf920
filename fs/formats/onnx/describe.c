/* The writer, the signatures and the extended attributes. Each is read when it is asked for. */
#include "onnx.h"
#include "types.h"

#include "modelfs/base/limits.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_TEXT_BYTES = 64 << 10 }; /* what an extended attribute can hold */

/* After a failure, each function below finds nothing, so only the last step needs to check. */
typedef struct {
    MfsProtoReader *reader;
    GError **error;
    bool failed;
} Query;

static Query new_query(const MfsModel *model, GError **error)
{
    MfsData source = mfs_data_of_file(((const MfsOnnx *)model->state)->file);
    MfsProtoReader *reader = mfs_proto_reader_new(source, model->anchor, error);
    return (Query){reader, error, !reader};
}

static void clear_query(Query *query)
{
    mfs_proto_reader_free(query->reader);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Query, clear_query)

/* A field that is absent has the number 0, and reads as an empty message. */
static MfsProtoField find(Query *query, const MfsProtoField *message, uint32_t number)
{
    MfsProtoField field = {0};
    query->failed =
        query->failed || !mfs_proto_find(query->reader, message, number, &field, query->error);
    return field;
}

static char *find_text(Query *query, const MfsProtoField *message, uint32_t number)
{
    MfsProtoField field = find(query, message, number);
    field.end = MIN(field.end, field.content + MAX_TEXT_BYTES);
    const uint8_t *bytes =
        query->failed ? NULL : mfs_proto_peek(query->reader, &field, query->error);
    query->failed = !bytes;
    return bytes ? g_strndup((const char *)bytes, mfs_proto_content_size(&field)) : g_strdup("");
}

static char *name_of_scope(Query *query, const MfsOnnxScope *scope)
{
    return find_text(query, scope->message,
                     scope->is_function ? ONNX_FUNCTION_NAME : ONNX_GRAPH_NAME);
}

static bool next(Query *query, MfsProtoWalk *walk, uint32_t number, MfsProtoField *field)
{
    bool found = !query->failed && mfs_proto_next_numbered(walk, number, field);
    query->failed |= walk->failed;
    return found;
}

/* A size that is not fixed has a name, or nothing; some exporters write -1. */
static char *describe_shape(Query *query, const MfsProtoField *shape)
{
    if (!shape->number)
        return g_strdup("?");
    GString *text = g_string_new("[");
    MfsProtoWalk walk = mfs_proto_walk(query->reader, shape, query->error);
    MfsProtoField dim;
    for (int i = 0; i < MFS_MAX_RANK && next(query, &walk, ONNX_SHAPE_DIM, &dim); i++) {
        MfsProtoField size = find(query, &dim, ONNX_DIM_VALUE);
        mfs_signature_append_length(text, size.number ? (int64_t)size.value : -1);
    }
    return g_string_free(g_string_append_c(text, ']'), false);
}

static const char *describe_container(Query *query, const MfsProtoField *type)
{
    if (find(query, type, ONNX_TYPE_SEQUENCE).number)
        return "sequence";
    if (find(query, type, ONNX_TYPE_MAP).number)
        return "map";
    return find(query, type, ONNX_TYPE_OPTIONAL).number ? "optional" : "?";
}

static void append_signature(Query *query, GString *out, const char *callable,
                             const MfsOnnxMention *mention)
{
    MfsProtoField type = find(query, mention->field.parent, ONNX_INFO_TYPE);
    MfsProtoField tensor = find(query, &type, ONNX_TYPE_TENSOR);
    if (!tensor.number)
        tensor = find(query, &type, ONNX_TYPE_SPARSE_TENSOR);
    MfsDtype dtype = mfs_onnx_type(find(query, &tensor, ONNX_TENSOR_TYPE_ELEMENT).value).dtype;
    MfsProtoField shape = find(query, &tensor, ONNX_TENSOR_TYPE_SHAPE);
    g_autofree char *shape_text = describe_shape(query, &shape);
    mfs_signature_append(
        out, callable, mention->kind == MFS_ONNX_INPUT ? "input" : "output", mention->name,
        tensor.number ? mfs_dtype_name(dtype) : describe_container(query, &type), shape_text);
}

bool mfs_onnx_signatures(const MfsModel *model, GString *out, GError **error)
{
    enum { MAX_CALLABLE_BYTES = 255 }; /* every row repeats it */
    const MfsOnnx *onnx = model->state;
    g_auto(Query) query = new_query(model, error);
    g_autofree char *name = name_of_scope(&query, &onnx->main);
    const char *callable = *name && strlen(name) <= MAX_CALLABLE_BYTES ? name : "model";
    for (guint i = 0; !query.failed && i < onnx->mentions->len; i++)
        if (mfs_onnx_is_interface(onnx, onnx->mentions->pdata[i]))
            append_signature(&query, out, callable, onnx->mentions->pdata[i]);
    return !query.failed;
}

void mfs_onnx_describe(const MfsModel *model, MfsDescription *description)
{
    const MfsOnnx *onnx = model->state;
    g_auto(Query) query = new_query(model, NULL);
    g_autofree char *producer = find_text(&query, NULL, ONNX_MODEL_PRODUCER_NAME);
    g_autofree char *version = find_text(&query, NULL, ONNX_MODEL_PRODUCER_VERSION);
    g_autofree char *name = name_of_scope(&query, &onnx->main);
    if (*producer)
        description->writer = g_strjoin(" ", producer, *version ? version : NULL, NULL);
    if (*name)
        description->name = g_steal_pointer(&name);
}

typedef struct {
    Query *query;
    MfsAttributeVisitor visit;
    void *context;
} Visit;

/* Frees `text`. */
static void offer(const Visit *visit, const char *name, char *text)
{
    if (*name && *text)
        visit->visit(visit->context, name, text, strlen(text));
    g_free(text);
}

static void visit_model(const Visit *visit, const MfsOnnx *onnx)
{
    Query *query = visit->query;
    offer(visit, "ir_version", g_strdup_printf("%" PRIu64, onnx->ir_version));
    offer(visit, "producer_name", find_text(query, NULL, ONNX_MODEL_PRODUCER_NAME));
    offer(visit, "producer_version", find_text(query, NULL, ONNX_MODEL_PRODUCER_VERSION));
    if (query->failed)
        return;
    MfsProtoWalk walk = mfs_proto_walk(query->reader, NULL, query->error);
    for (MfsProtoField pair; next(query, &walk, ONNX_MODEL_METADATA_PROPS, &pair);) {
        g_autofree char *key = find_text(query, &pair, ONNX_PAIR_KEY);
        offer(visit, key, find_text(query, &pair, ONNX_PAIR_VALUE));
    }
}

/* The first node that takes the tensor tells what a name like `onnx::MatMul_39` stands for. */
static void visit_consumer(const Visit *visit, const MfsOnnxMention *stored)
{
    const MfsOnnxMention *use = stored->symbol->first[MFS_ONNX_USE];
    if (!use || use->leader != stored)
        return;
    const MfsProtoField *node = use->field.parent;
    if (node->number != (use->scope->is_function ? ONNX_FUNCTION_NODE : ONNX_GRAPH_NODE))
        return;
    g_autofree char *name = find_text(visit->query, node, ONNX_NODE_NAME);
    offer(visit, "used_by",
          *name ? g_steal_pointer(&name) : find_text(visit->query, node, ONNX_NODE_OP_TYPE));
}

static void visit_entry(const Visit *visit, const MfsOnnx *onnx, const MfsOnnxMention *mention)
{
    if (mention->scope != &onnx->main)
        offer(visit, "scope", name_of_scope(visit->query, mention->scope));
    if (mention->kind == MFS_ONNX_NODE)
        offer(visit, "op_type", find_text(visit->query, mention->field.parent, ONNX_NODE_OP_TYPE));
    if (mention->kind != MFS_ONNX_STORED)
        return;
    visit_consumer(visit, mention);
    if (mention->tensor->is_external && mention->tensor->tensor.data.file)
        offer(visit, "location", g_strdup(mfs_file_name(mention->tensor->tensor.data.file)));
}

bool mfs_onnx_attributes(const MfsModel *model, const MfsEntry *entry, MfsAttributeVisitor visit,
                         void *context, GError **error)
{
    g_auto(Query) query = new_query(model, error);
    if (!entry)
        visit_model(&(Visit){&query, visit, context}, model->state);
    else if (entry->origin)
        visit_entry(&(Visit){&query, visit, context}, model->state, entry->origin);
    return !query.failed;
}
