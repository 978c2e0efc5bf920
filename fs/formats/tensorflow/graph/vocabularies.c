/*
 * TensorFlow 1 fills a table by a node of the graph. TensorFlow 2 puts that node in a function, and
 * passes the constants as arguments, through several calls if the model was loaded and saved again.
 * Names of nodes and functions differ between exports, so tables are numbered in the graph's order.
 */
#include "vocabularies.h"

#include "../bundle/bundle.h"
#include "modelfs/base/escape.h"
#include "modelfs/base/limits.h"
#include "modelfs/base/text.h"
#include "modelfs/formats/documents.h"
#include "modelfs/model/lazy_data.h"

#include <inttypes.h>
#include <string.h>

enum { KEYS_INPUT = 1, VALUES_INPUT = 2, MOST_NODES_VISITED = 5 * 1000 * 1000 };

typedef struct {
    MfsFile *file;
    bool is_saved_model;
} Source;

typedef struct {
    MfsPool *pool;
    GHashTable *functions; /* by name; less those being searched, and those that fill no table */
    GString *out;
    size_t tables;
    size_t visits;
} Search;

/* The graph's top level, or a function as one node calls it. */
typedef struct Frame Frame;
struct Frame {
    const MfsTfBody *body;
    const Frame *caller;
    const MfsTfNode *call;
    unsigned depth;
};

bool mfs_tf_node_fills_table(const Tf__Node *node)
{
    return mfs_text_is_one_of(
        node->op, "LookupTableImport LookupTableImportV2 InitializeTable InitializeTableV2");
}

/* SIZE_MAX if `name` is no argument of `function`. */
static size_t argument_index(const Tf__Function *function, const char *name)
{
    for (size_t i = 0; function->signature && i < function->signature->n_arguments; i++)
        if (g_str_equal(function->signature->arguments[i]->name, name))
            return i;
    return SIZE_MAX;
}

/* The Const node behind an input, or NULL if the input is computed or restored. */
static const Tf__Node *find_constant(const Frame *frame, const MfsTfNode *node, size_t input)
{
    for (int step = 0; step < MFS_MAX_NESTING && input < node->def->n_inputs; step++) {
        const MfsTfNode *source = mfs_tf_node_source(node, input);
        if (source && mfs_tf_node_is(source->def, "Const"))
            return source->def;
        if (source && mfs_text_is_one_of(source->def->op, "Identity Cast")) {
            node = source;
            input = 0;
        } else if (!source && frame->caller) {
            input = argument_index(frame->body->function, node->def->inputs[input]);
            node = frame->call;
            frame = frame->caller;
        } else {
            break;
        }
    }
    return NULL;
}

/* Leaves `tensor` NULL if there is no `constant`, or it has no value. */
static bool unpack_constant(MfsPool *pool, const Tf__Node *constant,
                            const Tf__Constant__Values **tensor, GError **error)
{
    *tensor = NULL;
    for (size_t i = 0; constant && i < constant->n_attrs; i++) {
        const Tf__Attr *attr = constant->attrs[i];
        if (!g_str_equal(attr->key, "value"))
            continue;
        const Tf__Constant *value = mfs_proto_unpack(pool, &tf__constant__descriptor,
                                                     attr->value.data, attr->value.len, error);
        if (!value)
            return mfs_fail_within(error, "node '%s': ", constant->name);
        *tensor = value->tensor;
    }
    return true;
}

static uint64_t count_elements(const Tf__Constant__Values *tensor)
{
    uint64_t count = 1;
    for (size_t i = 0; tensor->shape && i < tensor->shape->n_dim; i++)
        if (!g_uint64_checked_mul(&count, count, (uint64_t)tensor->shape->dim[i]->size))
            return UINT64_MAX;
    return count;
}

/* An element of `content`, which has the numbers' own bytes. */
static void append_raw(GString *out, const Tf__Constant__Values *tensor, uint64_t index)
{
    MfsDtype dtype = mfs_dtype_from_tensorflow(tensor->dtype);
    size_t width = mfs_dtype_width(dtype);
    union {
        int64_t int64;
        int32_t int32;
        float float32;
        double float64;
    } element = {0};
    if (width > 0 && width <= sizeof element && index < tensor->content.len / width)
        memcpy(&element, tensor->content.data + index * width, width);
    if (dtype == MFS_DTYPE_FLOAT32)
        g_string_append_printf(out, "%.9g", element.float32);
    else if (dtype == MFS_DTYPE_FLOAT64)
        g_string_append_printf(out, "%.17g", element.float64);
    else
        g_string_append_printf(out, "%" PRId64,
                               dtype == MFS_DTYPE_INT32 ? element.int32 : element.int64);
}

/* A list that is shorter than the shape repeats its last item. */
#define ITEM(tensor, list, index) (tensor)->list[MIN(index, (tensor)->n_##list - 1)]

static void append_element(GString *out, const Tf__Constant__Values *tensor, uint64_t index)
{
    g_string_append_c(out, '\t');
    if (!tensor)
        g_string_append_c(out, '-');
    else if (tensor->n_strings > 0)
        mfs_escape_append(out, (const char *)ITEM(tensor, strings, index).data,
                          ITEM(tensor, strings, index).len, "%");
    else if (tensor->n_int64s > 0)
        g_string_append_printf(out, "%" PRId64, ITEM(tensor, int64s, index));
    else if (tensor->n_int32s > 0)
        g_string_append_printf(out, "%" PRId32, ITEM(tensor, int32s, index));
    else if (tensor->n_bools > 0)
        g_string_append_printf(out, "%d", ITEM(tensor, bools, index) != 0);
    else if (tensor->n_floats > 0)
        g_string_append_printf(out, "%.9g", ITEM(tensor, floats, index));
    else if (tensor->n_doubles > 0)
        g_string_append_printf(out, "%.17g", ITEM(tensor, doubles, index));
    else if (mfs_dtype_from_tensorflow(tensor->dtype) != MFS_DTYPE_STRING)
        append_raw(out, tensor, index);
}

static bool add_table(Search *search, const Frame *frame, const MfsTfNode *node, GError **error)
{
    const Tf__Constant__Values *keys, *values;
    if (!unpack_constant(search->pool, find_constant(frame, node, KEYS_INPUT), &keys, error) ||
        !unpack_constant(search->pool, find_constant(frame, node, VALUES_INPUT), &values, error))
        return false;
    if (!keys && !values)
        return true;
    search->tables++;
    uint64_t count = count_elements(keys ? keys : values);
    for (uint64_t i = 0; i < count; i++) {
        if (search->out->len > MFS_MAX_JSON_BYTES)
            return mfs_fail(error, MFS_ERROR_LIMIT, "the vocabularies take more than 100 MB");
        g_string_append_printf(search->out, "%zu", search->tables);
        append_element(search->out, keys, i);
        append_element(search->out, values, i);
        g_string_append_c(search->out, '\n');
    }
    return true;
}

static bool search_frame(Search *search, const Frame *frame, GError **error);

/* `function` is NULL unless `node` calls one that may fill a table. */
static bool find_callee(Search *search, const Tf__Node *node, Tf__Function **function,
                        GError **error)
{
    const char *name = node->op;
    if (mfs_text_is_one_of(name, "PartitionedCall StatefulPartitionedCall")) {
        const Tf__AttrValue *callee = mfs_tf_node_attr(search->pool, node, "f", error);
        if (!callee)
            return false;
        name = callee->func ? callee->func->name : "";
    }
    *function = g_hash_table_lookup(search->functions, name);
    return true;
}

static bool search_call(Search *search, const Frame *frame, const MfsTfNode *node, GError **error)
{
    Tf__Function *function;
    if (!find_callee(search, node->def, &function, error))
        return false;
    if (!function)
        return true;
    size_t tables = search->tables;
    g_hash_table_remove(search->functions, function->signature->name);
    Frame called = {mfs_tf_body_of_function(search->pool, function), frame, node, frame->depth + 1};
    if (!search_frame(search, &called, error))
        return false;
    if (search->tables > tables)
        g_hash_table_insert(search->functions, function->signature->name, function);
    return true;
}

static bool search_frame(Search *search, const Frame *frame, GError **error)
{
    search->visits += frame->body->count;
    if (frame->depth > MFS_MAX_NESTING || search->visits > MOST_NODES_VISITED)
        return mfs_fail(error, MFS_ERROR_LIMIT, "the graph's calls are too many or too deep");
    for (size_t i = 0; i < frame->body->count; i++) {
        const MfsTfNode *node = &frame->body->nodes[i];
        if (!(mfs_tf_node_fills_table(node->def) ? add_table(search, frame, node, error)
                                                 : search_call(search, frame, node, error)))
            return false;
    }
    return true;
}

static bool search_meta_graph(Search *search, const Tf__MetaGraph *meta_graph, GError **error)
{
    Tf__Graph *graph = mfs_tf_graph_unpack(search->pool, meta_graph, error);
    if (!graph)
        return false;
    g_hash_table_remove_all(search->functions);
    for (size_t i = 0; i < mfs_tf_graph_function_count(graph); i++) {
        Tf__Function *function = graph->library->functions[i];
        if (function->signature)
            g_hash_table_insert(search->functions, function->signature->name, function);
    }
    return search_frame(search, &(Frame){mfs_tf_body_of_graph(search->pool, graph)}, error);
}

static bool search_file(Search *search, const Source *source, GError **error)
{
    if (!source->is_saved_model) {
        const Tf__MetaGraph *meta_graph =
            mfs_proto_load(search->pool, &tf__meta_graph__descriptor, source->file, error);
        return meta_graph && search_meta_graph(search, meta_graph, error);
    }
    const Tf__SavedModel *saved =
        mfs_proto_load(search->pool, &tf__saved_model__descriptor, source->file, error);
    for (size_t i = 0; saved && i < saved->n_meta_graphs; i++)
        if (!search_meta_graph(search, saved->meta_graphs[i], error))
            return false;
    return saved != NULL;
}

static GBytes *make_text(const void *source, GError **error)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_READING);
    g_autoptr(GHashTable) functions = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) out = g_string_new(NULL);
    return search_file(&(Search){pool, functions, out}, source, error)
               ? g_string_free_to_bytes(g_steal_pointer(&out))
               : NULL;
}

void mfs_tf_add_vocabularies(MfsCatalogue *catalogue, MfsFile *file, bool is_saved_model)
{
    Source *source = mfs_catalogue_alloc(catalogue, sizeof *source);
    *source = (Source){file, is_saved_model};
    mfs_catalogue_add_document(catalogue, MFS_DOCUMENT_PLAIN, MFS_VOCABULARIES,
                               mfs_lazy_data(catalogue->arena, make_text, source));
}
