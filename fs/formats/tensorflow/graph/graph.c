#include "graph.h"

#include <string.h>
#include <xxhash.h>

#define COLOCATION_PREFIX "loc:@"

static const char *name_in(const char *reference, size_t *size)
{
    reference += *reference == '^';
    *size = strcspn(reference, ":");
    return reference;
}

/* Seeded by an address, so that a model cannot choose names that all collide. */
static guint hash_reference(const void *reference)
{
    static const char seed;
    size_t size;
    const char *name = name_in(reference, &size);
    return (guint)XXH3_64bits_withSeed(name, size, (uintptr_t)&seed);
}

static gboolean name_one_node(const void *a, const void *b)
{
    size_t a_size;
    size_t b_size;
    const char *a_name = name_in(a, &a_size);
    const char *b_name = name_in(b, &b_size);
    return a_size == b_size && memcmp(a_name, b_name, a_size) == 0;
}

GHashTable *mfs_tf_node_table_new(MfsPool *pool)
{
    return mfs_arena_own(pool->arena, g_hash_table_new(hash_reference, name_one_node),
                         (GDestroyNotify)g_hash_table_unref);
}

uint64_t mfs_tf_reference_output(const char *reference)
{
    const char *colon = strrchr(reference, ':');
    return colon ? g_ascii_strtoull(colon + 1, NULL, 10) : 0;
}

MfsTfNode *mfs_tf_body_find(const MfsTfBody *body, const char *reference)
{
    return g_hash_table_lookup(body->by_name, reference);
}

static void find_sources(MfsTfBody *body, MfsTfNode *node)
{
    node->sources = mfs_arena_alloc(body->pool->arena, node->def->n_inputs * sizeof(MfsTfNode *));
    for (size_t i = 0; i < node->def->n_inputs; i++) {
        const char *input = node->def->inputs[i];
        bool is_argument = body->function && !strchr(input, ':');
        if (*input != '^' && !is_argument)
            node->sources[i] = mfs_tf_body_find(body, input);
        if (node->sources[i])
            node->sources[i]->use_count++;
    }
}

static void link_uses(MfsTfBody *body)
{
    for (MfsTfNode *node = body->nodes; node < body->nodes + body->count; node++) {
        node->uses = mfs_arena_alloc(body->pool->arena, node->use_count * sizeof(MfsTfUse));
        node->use_count = 0;
    }
    for (MfsTfNode *node = body->nodes; node < body->nodes + body->count; node++)
        for (size_t i = 0; i < node->def->n_inputs; i++) {
            MfsTfNode *source = node->sources[i];
            if (source)
                source->uses[source->use_count++] = (MfsTfUse){node, i};
        }
}

static MfsTfBody *link_nodes(MfsPool *pool, MfsTfBody model, Tf__Node **defs)
{
    MfsTfBody *body = mfs_arena_alloc(pool->arena, sizeof *body);
    *body = model;
    body->pool = pool;
    body->nodes = mfs_arena_alloc(pool->arena, body->count * sizeof(MfsTfNode));
    body->by_name = mfs_tf_node_table_new(pool);
    for (size_t i = 0; i < body->count; i++) {
        body->nodes[i].def = defs[i];
        g_hash_table_insert(body->by_name, defs[i]->name, &body->nodes[i]);
    }
    for (size_t i = 0; i < body->count; i++)
        find_sources(body, &body->nodes[i]);
    link_uses(body);
    return body;
}

MfsTfBody *mfs_tf_body_of_graph(MfsPool *pool, Tf__Graph *graph)
{
    return link_nodes(pool, (MfsTfBody){.graph = graph, .count = graph->n_nodes}, graph->nodes);
}

MfsTfBody *mfs_tf_body_of_function(MfsPool *pool, Tf__Function *function)
{
    return link_nodes(pool, (MfsTfBody){.function = function, .count = function->n_nodes},
                      function->nodes);
}

bool mfs_tf_body_follow(const MfsTfBody *body, char **reference)
{
    const MfsTfNode *node = mfs_tf_body_find(body, *reference);
    if (node && node->new_name) {
        size_t size;
        const char *name = name_in(*reference, &size);
        *reference = mfs_arena_printf(body->pool->arena, "%s%s%s", name == *reference ? "" : "^",
                                      node->new_name, name + size);
    }
    return !node || !node->dead;
}

bool mfs_tf_refuse_needed(GError **error, const char *kind, const char *name)
{
    return mfs_refuse(error, "the graph's %s '%s' needs a tensor that is removed; keep the tensor",
                      kind, name);
}

static bool update_inputs(const MfsTfBody *body, Tf__Node *node, GError **error)
{
    size_t kept = 0;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (mfs_tf_body_follow(body, &node->inputs[i]))
            node->inputs[kept++] = node->inputs[i];
        else if (*node->inputs[i] != '^')
            return mfs_tf_refuse_needed(error, "node", node->name);
    }
    node->n_inputs = kept;
    return true;
}

static bool follow_colocation(const MfsTfBody *body, ProtobufCBinaryData *group)
{
    if (!g_str_has_prefix(mfs_proto_text(*group), COLOCATION_PREFIX))
        return true;
    const MfsTfNode *node =
        mfs_tf_body_find(body, mfs_proto_text(*group) + strlen(COLOCATION_PREFIX));
    if (node && node->new_name) {
        char *text = mfs_arena_printf(body->pool->arena, COLOCATION_PREFIX "%s", node->new_name);
        *group = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    }
    return !node || !node->dead;
}

static bool update_colocation(const MfsTfBody *body, Tf__Node *node, GError **error)
{
    Tf__AttrValue *groups = mfs_tf_node_attr(body->pool, node, "_class", error);
    if (!groups || !groups->list)
        return groups != NULL;
    size_t kept = 0;
    for (size_t i = 0; i < groups->list->n_s; i++)
        if (follow_colocation(body, &groups->list->s[i]))
            groups->list->s[kept++] = groups->list->s[i];
    groups->list->n_s = kept;
    return mfs_tf_node_set_attr(body->pool, node, "_class", groups, error);
}

/* A function lists, under names of their own, the nodes that must run for their side effects. */
static void update_control_returns(const MfsTfBody *body, Tf__Function *function)
{
    GHashTable *dropped = mfs_tf_node_table_new(body->pool);
    size_t kept = 0;
    for (size_t i = 0; i < function->n_control_returns; i++) {
        Tf__NamePair *pair = function->control_returns[i];
        if (mfs_tf_body_follow(body, &pair->value))
            function->control_returns[kept++] = pair;
        else
            g_hash_table_add(dropped, pair->key);
    }
    function->n_control_returns = kept;

    Tf__Function__Signature *signature = function->signature;
    if (!signature)
        return;
    kept = 0;
    for (size_t i = 0; i < signature->n_control_outputs; i++)
        if (!g_hash_table_contains(dropped, signature->control_outputs[i]))
            signature->control_outputs[kept++] = signature->control_outputs[i];
    signature->n_control_outputs = kept;
}

bool mfs_tf_body_apply(MfsTfBody *body, GError **error)
{
    Tf__Node **defs = body->function ? body->function->nodes : body->graph->nodes;
    size_t kept = 0;
    for (MfsTfNode *node = body->nodes; node < body->nodes + body->count; node++) {
        if (node->dead)
            continue;
        if (!update_inputs(body, node->def, error) || !update_colocation(body, node->def, error))
            return false;
        if (node->new_name)
            node->def->name = node->new_name;
        defs[kept++] = node->def;
    }
    *(body->function ? &body->function->n_nodes : &body->graph->n_nodes) = kept;
    if (body->function)
        update_control_returns(body, body->function);
    return true;
}

Tf__Graph *mfs_tf_graph_unpack(MfsPool *pool, const Tf__MetaGraph *meta_graph, GError **error)
{
    return mfs_proto_unpack(pool, &tf__graph__descriptor, meta_graph->graph.data,
                            meta_graph->graph.len, error);
}

size_t mfs_tf_graph_function_count(const Tf__Graph *graph)
{
    return graph->library ? graph->library->n_functions : 0;
}

bool mfs_tf_check_node_name(const char *name, GError **error)
{
    bool legal = g_ascii_isalnum(*name) || *name == '.';
    for (const char *at = name; legal && *at; at++)
        legal = g_ascii_isalnum(*at) || strchr("_./-", *at);
    return legal || mfs_refuse(error,
                               "TensorFlow would reject the name '%s'; begin with a letter or a "
                               "digit, and go on with those, '_', '.' and '-'",
                               name);
}

bool mfs_tf_node_is(const Tf__Node *node, const char *op)
{
    return strcmp(node->op, op) == 0;
}

MfsTfNode *mfs_tf_node_source(const MfsTfNode *node, size_t input)
{
    return input < node->def->n_inputs ? node->sources[input] : NULL;
}

/* In a map, the last entry with a key is the one that counts. */
static Tf__Attr *find_attr(const Tf__Node *node, const char *key)
{
    for (size_t i = node->n_attrs; i > 0; i--)
        if (strcmp(node->attrs[i - 1]->key, key) == 0)
            return node->attrs[i - 1];
    return NULL;
}

Tf__AttrValue *mfs_tf_node_attr(MfsPool *pool, const Tf__Node *node, const char *key,
                                GError **error)
{
    static Tf__AttrValue absent = TF__ATTR_VALUE__INIT;
    const Tf__Attr *attr = find_attr(node, key);
    if (!attr)
        return &absent;
    Tf__AttrValue *value = mfs_proto_unpack(pool, &tf__attr_value__descriptor, attr->value.data,
                                            attr->value.len, error);
    if (!value)
        g_prefix_error(error, "node '%s': ", node->name);
    return value;
}

bool mfs_tf_node_set_attr(MfsPool *pool, Tf__Node *node, const char *key,
                          const Tf__AttrValue *value, GError **error)
{
    Tf__Attr *attr = find_attr(node, key);
    if (!attr) {
        attr = mfs_proto_new(pool, &tf__attr__descriptor);
        attr->key = mfs_arena_printf(pool->arena, "%s", key);
        node->attrs = mfs_pool_append(pool, node->attrs, node->n_attrs++, attr);
    }
    attr->has_value = true;
    return mfs_proto_pack(pool, value, &attr->value, error);
}

void mfs_tf_node_forget_shapes(Tf__Node *node)
{
    size_t kept = 0;
    for (size_t i = 0; i < node->n_attrs; i++)
        if (strcmp(node->attrs[i]->key, "_output_shapes") != 0)
            node->attrs[kept++] = node->attrs[i];
    node->n_attrs = kept;
}
