#include "signatures.h"

#include "../bundle/bundle.h"
#include "../graph/graph.h"
#include "rows.h"

#include <string.h>

#define MAX_WORK 64000000

bool mfs_tf_rows_charge(MfsTfSignatureRows *rows, uint64_t work, GError **error)
{
    rows->work += work;
    return rows->work <= MAX_WORK ||
           mfs_fail(error, MFS_ERROR_LIMIT, "more than the limit of 64 MB of signatures");
}

bool mfs_tf_rows_add(MfsTfSignatureRows *rows, const char *name, const char *dtype,
                     const char *shape, GError **error)
{
    size_t before = rows->out->len;
    mfs_signature_append(rows->out, rows->callable, rows->direction, name, dtype, shape);
    return mfs_tf_rows_charge(rows, rows->out->len - before, error);
}

static char *format_shape(const Tf__Shape *shape)
{
    if (!shape || shape->unknown_rank)
        return g_strdup("?");
    GString *text = g_string_new("[");
    for (size_t i = 0; i < shape->n_dim; i++)
        mfs_signature_append_length(text, shape->dim[i]->size);
    return g_string_free(g_string_append_c(text, ']'), false);
}

bool mfs_tf_rows_add_tensor(MfsTfSignatureRows *rows, const char *name, int dtype,
                            const Tf__Shape *shape, GError **error)
{
    g_autofree char *dims = format_shape(shape);
    return mfs_tf_rows_add(rows, name, mfs_dtype_name(mfs_dtype_from_tensorflow(dtype)), dims,
                           error);
}

static bool add_tensor_info(MfsTfSignatureRows *rows, const char *name, const Tf__TensorInfo *info,
                            GError **error)
{
    if (!info->composite) {
        g_autofree char *label = g_strconcat(name, info->sparse ? " (sparse)" : "", NULL);
        return mfs_tf_rows_add_tensor(rows, label, info->dtype, info->shape, error);
    }
    for (size_t i = 0; i < info->composite->n_components; i++) {
        g_autofree char *part = g_strdup_printf("%s[%zu]", name, i);
        if (!mfs_tf_rows_charge(rows, strlen(part), error) ||
            !add_tensor_info(rows, part, info->composite->components[i], error))
            return false;
    }
    return true;
}

/* A map is stored in any order. */
static int compare_tensors(const void *a, const void *b)
{
    return strcmp((*(Tf__TensorInfoEntry *const *)a)->key, (*(Tf__TensorInfoEntry *const *)b)->key);
}

static int compare_signatures(const void *a, const void *b)
{
    return strcmp((*(Tf__SignatureEntry *const *)a)->key, (*(Tf__SignatureEntry *const *)b)->key);
}

static bool add_tensors(MfsTfSignatureRows *rows, const char *direction,
                        Tf__TensorInfoEntry **tensors, size_t count, GError **error)
{
    rows->direction = direction;
    if (count > 1)
        qsort((void *)tensors, count, sizeof *tensors, compare_tensors);
    for (size_t i = 0; i < count; i++)
        if (tensors[i]->value && !add_tensor_info(rows, tensors[i]->key, tensors[i]->value, error))
            return false;
    return true;
}

static bool name_callable(MfsTfSignatureRows *rows, const char *tags, const char *kind,
                          const char *name, GError **error)
{
    rows->callable = mfs_arena_printf(rows->pool->arena, "%s%s%s", tags, kind, name);
    return mfs_tf_rows_charge(rows, strlen(rows->callable), error);
}

static bool add_signatures(MfsTfSignatureRows *rows, Tf__MetaGraph *meta, const char *tags,
                           GError **error)
{
    if (meta->n_signatures > 1)
        qsort((void *)meta->signatures, meta->n_signatures, sizeof *meta->signatures,
              compare_signatures);
    for (size_t i = 0; i < meta->n_signatures; i++) {
        const char *key = meta->signatures[i]->key;
        Tf__Signature *signature = meta->signatures[i]->value;
        if (!signature || g_str_has_prefix(key, "__saved_model_"))
            continue;
        if (!name_callable(rows, tags, "", key, error) ||
            !add_tensors(rows, "input", signature->inputs, signature->n_inputs, error) ||
            !add_tensors(rows, "output", signature->outputs, signature->n_outputs, error))
            return false;
    }
    return true;
}

static bool is_input(const Tf__Node *node)
{
    if (mfs_tf_node_is(node, "PlaceholderWithDefault")) /* a Saver's own are for its file's name */
        return !g_str_has_suffix(node->name, "/filename") &&
               !g_str_has_suffix(node->name, "/Const");
    return mfs_tf_node_is(node, "Placeholder") || mfs_tf_node_is(node, "PlaceholderV2");
}

/* A sparse placeholder is no node itself, only the scope of its parts. NULL for a dense one. */
static char *sparse_scope(const MfsTfBody *body, const char *name)
{
    static const char *const parts[] = {"/indices", "/values", "/shape", NULL};
    const char *leaf = strrchr(name, '/');
    if (!leaf || !g_strv_contains(parts, leaf))
        return NULL;
    g_autofree char *scope = g_strndup(name, (size_t)(leaf - name));
    for (const char *const *part = parts; *part; part++) {
        g_autofree char *sibling = g_strconcat(scope, *part, NULL);
        if (!mfs_tf_body_find(body, sibling))
            return NULL;
    }
    return g_steal_pointer(&scope);
}

static bool add_placeholder(MfsTfSignatureRows *rows, const MfsTfBody *body, const Tf__Node *node,
                            const char *tags, GError **error)
{
    const Tf__AttrValue *type = mfs_tf_node_attr(rows->pool, node, "dtype", error);
    const Tf__AttrValue *shape = type ? mfs_tf_node_attr(rows->pool, node, "shape", error) : NULL;
    g_autofree char *scope = sparse_scope(body, node->name);
    g_autofree char *tensor = g_strconcat(node->name, ":0", NULL);
    const char *kind =
        mfs_tf_node_is(node, "PlaceholderWithDefault") ? "placeholder with default" : "placeholder";
    rows->direction = "input";
    return shape &&
           name_callable(rows, tags, scope ? "sparse placeholder " : kind, scope ? scope : "",
                         error) &&
           mfs_tf_rows_add_tensor(rows, tensor, type->type, shape->shape, error);
}

static bool add_placeholders(MfsTfSignatureRows *rows, const Tf__MetaGraph *meta, const char *tags,
                             GError **error)
{
    Tf__Graph *graph = mfs_tf_graph_unpack(rows->pool, meta, error);
    if (!graph)
        return false;
    const MfsTfBody *body = mfs_tf_body_of_graph(rows->pool, graph);
    for (size_t i = 0; i < graph->n_nodes; i++)
        if (is_input(graph->nodes[i]) && !add_placeholder(rows, body, graph->nodes[i], tags, error))
            return false;
    return true;
}

static bool add_meta_graph(MfsTfSignatureRows *rows, Tf__MetaGraph *meta, bool show_tags,
                           GError **error)
{
    g_autoptr(GString) tags = g_string_new(NULL);
    for (size_t i = 0; show_tags && meta->info && i < meta->info->n_tags; i++)
        g_string_append_printf(tags, "%s%s", meta->info->tags[i],
                               i + 1 < meta->info->n_tags ? "," : ": ");
    if (!add_signatures(rows, meta, tags->str, error))
        return false;
    return meta->object_graph ? mfs_tf_rows_add_traced_calls(rows, meta->object_graph, error)
                              : add_placeholders(rows, meta, tags->str, error);
}

bool mfs_tf_signatures_of_saved_model(MfsFile *file, GString *out, GError **error)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_READING);
    MfsTfSignatureRows rows = {.pool = pool, .out = out};
    const Tf__SavedModel *model = mfs_proto_load(pool, &tf__saved_model__descriptor, file, error);
    for (size_t i = 0; model && i < model->n_meta_graphs; i++)
        if (!add_meta_graph(&rows, model->meta_graphs[i], model->n_meta_graphs > 1, error))
            return mfs_fail_within(error, "%s: ", mfs_file_name(file));
    return model != NULL;
}

bool mfs_tf_signatures_of_meta_graph(MfsFile *file, GString *out, GError **error)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_READING);
    MfsTfSignatureRows rows = {.pool = pool, .out = out};
    Tf__MetaGraph *meta = mfs_proto_load(pool, &tf__meta_graph__descriptor, file, error);
    return meta && (add_meta_graph(&rows, meta, false, error) ||
                    mfs_fail_within(error, "%s: ", mfs_file_name(file)));
}
