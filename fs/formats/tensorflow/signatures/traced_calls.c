/*
 * A loaded tf.function takes only arguments like those it was traced with. These are the options
 * that "Could not find matching function" lists.
 */
#include "../bundle/bundle.h"
#include "../graph/graph.h"
#include "rows.h"

#include <string.h>

enum { SPARSE_TENSOR_SPEC = 1, RAGGED_TENSOR_SPEC = 3 };

static bool add_structure(MfsTfSignatureRows *rows, const char *path, const Tf__Structure *value,
                          GError **error);

static const Tf__Structure__Sequence *sequence_of(const Tf__Structure *value)
{
    static const Tf__Structure__Sequence none = TF__STRUCTURE__SEQUENCE__INIT;
    if (value && value->list)
        return value->list;
    return value && value->tuple ? value->tuple : &none;
}

static const Tf__Structure *item_of(const Tf__Structure *value, size_t index)
{
    const Tf__Structure__Sequence *sequence = sequence_of(value);
    return index < sequence->n_values ? sequence->values[index] : NULL;
}

static bool add_items(MfsTfSignatureRows *rows, const char *path, const Tf__Structure *sequence,
                      GError **error)
{
    for (size_t i = 0; item_of(sequence, i); i++) {
        g_autofree char *item = g_strdup_printf("%s[%zu]", path, i);
        if (!add_structure(rows, item, item_of(sequence, i), error))
            return false;
    }
    return true;
}

static int compare_members(const void *a, const void *b)
{
    return strcmp((*(Tf__Structure__Member *const *)a)->key,
                  (*(Tf__Structure__Member *const *)b)->key);
}

/* Each member's path is its key between `before` and `after`. */
static bool add_members(MfsTfSignatureRows *rows, const char *before, const char *after,
                        Tf__Structure__Member **members, size_t count, GError **error)
{
    if (count > 1)
        qsort((void *)members, count, sizeof *members, compare_members);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = g_strconcat(before, members[i]->key, after, NULL);
        if (!add_structure(rows, path, members[i]->value, error))
            return false;
    }
    return true;
}

static bool add_tensor_spec(MfsTfSignatureRows *rows, const char *path, const Tf__TensorSpec *spec,
                            GError **error)
{
    bool name_adds_nothing =
        !*spec->name || g_str_equal(spec->name, path) || g_str_equal(spec->name, "unknown");
    g_autofree char *label =
        name_adds_nothing ? g_strdup(path) : g_strdup_printf("%s (%s)", path, spec->name);
    return mfs_tf_rows_add_tensor(rows, label, spec->dtype, spec->shape, error);
}

/* The state of a sparse or ragged tensor's spec, and of a variable's, starts (shape, dtype). */
static bool add_type_spec(MfsTfSignatureRows *rows, const char *path, const Tf__TypeSpec *spec,
                          GError **error)
{
    const char *kind = *spec->class_name ? spec->class_name : "composite";
    if (spec->kind == SPARSE_TENSOR_SPEC || spec->kind == RAGGED_TENSOR_SPEC)
        kind = spec->kind == SPARSE_TENSOR_SPEC ? "sparse" : "ragged";
    g_autofree char *label = g_strdup_printf("%s (%s)", path, kind);
    const Tf__Structure *shape = item_of(spec->state, 0);
    const Tf__Structure *type = item_of(spec->state, 1);
    return mfs_tf_rows_add_tensor(rows, label, type ? type->dtype : 0, shape ? shape->shape : NULL,
                                  error);
}

static char *format_constant(const Tf__Structure *value)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    if (value->has_boolean)
        return g_strdup(value->boolean ? "True" : "False");
    if (value->has_integer)
        return g_strdup_printf("%" G_GINT64_FORMAT, value->integer);
    if (value->has_float64)
        return g_strdup(g_ascii_formatd(number, sizeof number, "%.15g", value->float64));
    if (value->has_text)
        return g_strdup_printf("'%s'", mfs_proto_text(value->text));
    if (value->has_dtype)
        return g_strdup(mfs_dtype_name(mfs_dtype_from_tensorflow(value->dtype)));
    return g_strdup(value->has_none ? "None" : "?");
}

/* A Python value is part of the trace: the call must pass the same one. */
static bool add_constant(MfsTfSignatureRows *rows, const char *path, const Tf__Structure *value,
                         GError **error)
{
    g_autofree char *text = format_constant(value);
    g_autofree char *label = g_strdup_printf("%s=%s", path, text);
    return mfs_tf_rows_add(rows, label, "python", "-", error);
}

static bool add_structure(MfsTfSignatureRows *rows, const char *path, const Tf__Structure *value,
                          GError **error)
{
    if (!mfs_tf_rows_charge(rows, strlen(path), error))
        return false;
    if (!value)
        return true;
    if (value->tensor_spec || value->bounded_tensor_spec)
        return add_tensor_spec(rows, path,
                               value->tensor_spec ? value->tensor_spec : value->bounded_tensor_spec,
                               error);
    if (value->type_spec)
        return add_type_spec(rows, path, value->type_spec, error);
    if (value->list || value->tuple)
        return add_items(rows, path, value, error);
    g_autofree char *stem = g_strconcat(path, value->dict ? "['" : ".", NULL);
    if (value->dict)
        return add_members(rows, stem, "']", value->dict->members, value->dict->n_members, error);
    if (value->named_tuple)
        return add_members(rows, stem, "", value->named_tuple->members,
                           value->named_tuple->n_members, error);
    return add_constant(rows, path, value, error);
}

static void *unpack(MfsTfSignatureRows *rows, const ProtobufCMessageDescriptor *type,
                    ProtobufCBinaryData bytes, GError **error)
{
    /* Unpacked, these small messages are many times their size. */
    const uint64_t growth = 8;
    if (!mfs_tf_rows_charge(rows, growth * (bytes.len + 1), error))
        return NULL;
    return mfs_proto_unpack(rows->pool, type, bytes.data, bytes.len, error);
}

static char *name_argument(const Tf__FunctionSpec *spec, size_t position)
{
    const Tf__Structure__NamedTuple *fields = spec->arguments ? spec->arguments->named_tuple : NULL;
    const Tf__Structure *names = fields && fields->n_members > 0 ? fields->members[0]->value : NULL;
    const Tf__Structure *name = item_of(names, position + (spec->is_method ? 1 : 0));
    return name && name->has_text ? g_strdup(mfs_proto_text(name->text))
                                  : g_strdup_printf("args[%zu]", position);
}

static bool add_trace(MfsTfSignatureRows *rows, const Tf__FunctionSpec *spec,
                      const Tf__ConcreteFunction *trace, GError **error)
{
    const Tf__Structure *call =
        unpack(rows, &tf__structure__descriptor, trace->input_signature, error);
    if (!call)
        return false;
    const Tf__Structure *positional = item_of(call, 0);
    const Tf__Structure *keywords = item_of(call, 1);
    rows->direction = "input";
    for (size_t i = 0; item_of(positional, i); i++) {
        g_autofree char *name = name_argument(spec, i);
        if (!add_structure(rows, name, item_of(positional, i), error))
            return false;
    }
    if (keywords && keywords->dict &&
        !add_members(rows, "", "", keywords->dict->members, keywords->dict->n_members, error))
        return false;
    const Tf__Structure *result =
        unpack(rows, &tf__structure__descriptor, trace->output_signature, error);
    rows->direction = "output";
    return result && add_structure(rows, "result", result, error);
}

static bool add_function(MfsTfSignatureRows *rows, const char *name,
                         const Tf__SavedFunction *function, GHashTable *traces, GError **error)
{
    const Tf__FunctionSpec *spec =
        unpack(rows, &tf__function_spec__descriptor, function->spec, error);
    for (size_t i = 0; spec && i < function->n_concrete_functions; i++) {
        const char *trace_name = function->concrete_functions[i];
        const Tf__ConcreteFunction *trace = g_hash_table_lookup(traces, trace_name);
        g_autofree char *callable = function->n_concrete_functions == 1
                                        ? g_strdup_printf("%s()", name)
                                        : g_strdup_printf("%s() option %zu", name, i + 1);
        rows->callable = callable;
        if (!mfs_tf_rows_charge(rows, strlen(callable) + strlen(trace_name), error) ||
            (trace && !add_trace(rows, spec, trace, error)))
            return false;
    }
    return spec != NULL;
}

static bool add_child(MfsTfSignatureRows *rows, const char *name, const Tf__SavedObject *object,
                      GHashTable *traces, GError **error)
{
    static const char *const for_keras_alone[] = {"_default_save_signature",
                                                  "call_and_return_all_conditional_losses", NULL};
    if (g_strv_contains(for_keras_alone, name))
        return true;
    if (object->function)
        return add_function(rows, name, object->function, traces, error);
    if (!object->bare_concrete_function)
        return true;
    Tf__SavedFunction only = TF__SAVED_FUNCTION__INIT;
    only.n_concrete_functions = 1;
    only.concrete_functions = &object->bare_concrete_function->concrete_function_name;
    only.spec = object->bare_concrete_function->spec;
    return add_function(rows, name, &only, traces, error);
}

bool mfs_tf_rows_add_traced_calls(MfsTfSignatureRows *rows, const Tf__ObjectGraph *objects,
                                  GError **error)
{
    GHashTable *traces = mfs_tf_node_table_new(rows->pool);
    for (size_t i = 0; i < objects->n_concrete_functions; i++)
        g_hash_table_insert(traces, objects->concrete_functions[i]->key,
                            objects->concrete_functions[i]->value);
    for (size_t i = 0; objects->n_nodes > 0 && i < objects->nodes[0]->n_children; i++) {
        const Tf__Child *child = objects->nodes[0]->children[i];
        if ((uint32_t)child->node_id < objects->n_nodes &&
            !add_child(rows, mfs_proto_text(child->local_name), objects->nodes[child->node_id],
                       traces, error))
            return false;
    }
    return true;
}
