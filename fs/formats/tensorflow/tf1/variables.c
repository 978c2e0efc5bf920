#include "variables.h"

#include "modelfs/model/name.h"
#include "references.h"

#include <string.h>

/* How far below its variable a helper node may lie. It keeps the search linear. */
#define MAX_HELPER_DEPTH 16

static GPtrArray *new_array(MfsPool *pool)
{
    return mfs_pool_own(pool, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

static bool is_variable(const Tf__Node *node)
{
    static const char *const ops[] = {"VarHandleOp", "VariableV2", "Variable", NULL};
    return g_strv_contains(ops, node->op);
}

MfsVariable *mfs_node_variable(const MfsGraphNode *node)
{
    return node && node->owner && node->owner->node == node ? node->owner : NULL;
}

static void find_variables(MfsMetaGraph *meta)
{
    MfsBody *body = meta->body;
    meta->variables = new_array(body->pool);
    for (MfsGraphNode *node = body->nodes; node < body->nodes + body->count; node++) {
        if (!is_variable(node->def))
            continue;
        node->owner = mfs_pool_alloc(body->pool, sizeof *node->owner);
        *node->owner = (MfsVariable){meta, node, new_array(body->pool), node->def->name};
        g_ptr_array_add(meta->variables, node->owner);
    }
}

/* Whether `path` starts with a name that tf.Variable gives to what it builds in its own scope. */
static bool starts_with_helper(const char *path)
{
    static const char *const helpers[] = {"Initializer", "initial_value", "IsInitialized",
                                          "Assign",      "read",          "Read"};
    for (size_t i = 0; i < G_N_ELEMENTS(helpers); i++) {
        if (!g_str_has_prefix(path, helpers[i]))
            continue;
        const char *rest = path + strlen(helpers[i]);
        if (*rest == '_')
            rest += 1 + strspn(rest + 1, "0123456789");
        if (*rest == '/' || *rest == '\0')
            return true;
    }
    return false;
}

/* Other nodes in a variable's scope are the user's, whose code may fetch them by name. */
static MfsVariable *find_owner(const MfsBody *body, const char *name, GString *scope)
{
    g_string_assign(scope, name);
    for (int depth = 0; depth < MAX_HELPER_DEPTH; depth++) {
        const char *slash = strrchr(scope->str, '/');
        if (!slash)
            break;
        bool is_helper = starts_with_helper(slash + 1);
        g_string_truncate(scope, (size_t)(slash - scope->str));
        MfsVariable *variable =
            is_helper ? mfs_node_variable(mfs_body_find(body, scope->str)) : NULL;
        if (variable)
            return variable;
    }
    return NULL;
}

static void find_helpers(const MfsBody *body)
{
    g_autoptr(GString) scope = g_string_new(NULL);
    for (MfsGraphNode *node = body->nodes; node < body->nodes + body->count; node++) {
        if (!node->owner)
            node->owner = find_owner(body, node->def->name, scope);
        if (node->owner)
            g_ptr_array_add(node->owner->owned, node);
    }
}

static void note_member(const MfsBody *body, const char *collection, const Tf__Variable *def)
{
    MfsVariable *variable = mfs_node_variable(mfs_body_find(body, def->variable_name));
    if (!variable)
        return;
    if (def->slice_info) {
        variable->is_slice = true;
        variable->default_key = mfs_proto_text(def->slice_info->full_name);
    }
    variable->is_trainable |= strcmp(collection, "trainable_variables") == 0;
    variable->is_bookkeeping |=
        strcmp(collection, "global_step") == 0 || strcmp(collection, "metric_variables") == 0;
}

static bool read_collections(const MfsMetaGraph *meta, GError **error)
{
    for (size_t i = 0; i < meta->def->n_collections; i++) {
        const Tf__CollectionEntry *collection = meta->def->collections[i];
        if (!mfs_collection_holds_variables(collection))
            continue;
        const Tf__Collection__Bytes *members = collection->value->bytes_list;
        for (size_t j = 0; j < members->n_values; j++) {
            const Tf__Variable *def =
                mfs_proto_unpack(meta->body->pool, &tf__variable__descriptor,
                                 members->values[j].data, members->values[j].len, error);
            if (!def)
                return false;
            note_member(meta->body, collection->key, def);
        }
    }
    return true;
}

static bool visit_sharers(MfsMetaGraph *meta, Tf__Node **nodes, size_t count,
                          MfsSharerVisitor visit, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_variable(nodes[i]))
            continue;
        const Tf__AttrValue *name = mfs_node_attr(meta->body->pool, nodes[i], "shared_name", error);
        if (!name || (name->s.len > 0 && !visit(meta, nodes[i], mfs_proto_text(name->s), error)))
            return false;
    }
    return true;
}

bool mfs_meta_graph_visit_sharers(MfsMetaGraph *meta, MfsSharerVisitor visit, GError **error)
{
    const Tf__Graph *graph = meta->body->graph;
    for (size_t i = 0; i < mfs_graph_function_count(graph); i++) {
        const Tf__Function *function = graph->library->functions[i];
        if (!visit_sharers(meta, function->nodes, function->n_nodes, visit, error))
            return false;
    }
    return visit_sharers(meta, graph->nodes, graph->n_nodes, visit, error);
}

static bool note_sharer(MfsMetaGraph *meta, Tf__Node *node, const char *shared_name,
                        G_GNUC_UNUSED GError **error)
{
    MfsVariable *namesake = mfs_node_variable(mfs_body_find(meta->body, shared_name));
    if (!namesake)
        g_hash_table_add(meta->shared_names, (char *)shared_name);
    else if (namesake->node->def != node)
        namesake->is_aliased = true;
    return true;
}

const MfsEntry *mfs_graphs_entry(const MfsGraphs *graphs, const char *key)
{
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_name_append_key(name, key, strlen(key), '/');
    return g_hash_table_lookup(graphs->entry_by_name, name->str);
}

static MfsTies *ties_of(const MfsGraphs *graphs, const MfsEntry *entry)
{
    MfsTies *ties = g_hash_table_lookup(graphs->ties_by_entry, entry);
    if (!ties) {
        ties = mfs_pool_alloc(graphs->pool, sizeof *ties);
        g_hash_table_insert(graphs->ties_by_entry, (void *)entry, ties);
    }
    return ties;
}

MfsTies mfs_graphs_ties(const MfsGraphs *graphs, const MfsEntry *entry)
{
    const MfsTies *ties = graphs ? g_hash_table_lookup(graphs->ties_by_entry, entry) : NULL;
    return ties ? *ties : (MfsTies){0};
}

/* Where savers differ, as when a second one loads moving averages, the default key counts. */
static void tie_column(const MfsGraphs *graphs, const char *key, const MfsEntry *entry,
                       MfsGraphEdge use)
{
    MfsVariable *variable = mfs_node_variable(mfs_saver_target(use));
    if (!variable) {
        ties_of(graphs, entry)->reader = use.node;
        return;
    }
    bool is_default = strcmp(key, variable->default_key) == 0;
    if (variable->entry && variable->entry != entry)
        ties_of(graphs, is_default ? variable->entry : entry)->reader = use.node;
    if (is_default || !variable->entry) {
        variable->entry = entry;
        variable->has_default_key = is_default;
    }
}

static void tie_restore(const MfsGraphs *graphs, const MfsSaverOp *op)
{
    g_autofree const MfsEntry **entries = g_new0(const MfsEntry *, op->count + 1);
    for (size_t i = 0; i < op->count; i++)
        entries[i] = mfs_graphs_entry(graphs, mfs_proto_text(op->keys[i]));
    for (size_t i = 0; i < op->node->use_count; i++) {
        size_t column = mfs_saver_column(op, op->node->uses[i]);
        if (entries[column])
            tie_column(graphs, mfs_proto_text(op->keys[column]), entries[column],
                       op->node->uses[i]);
    }
}

static void tie_variables(const MfsGraphs *graphs, const MfsMetaGraph *meta)
{
    for (guint i = 0; i < meta->savers->len; i++) {
        const MfsSaverOp *op = meta->savers->pdata[i];
        if (op->restores)
            tie_restore(graphs, op);
    }
    for (guint i = 0; i < meta->variables->len; i++) {
        MfsVariable *variable = meta->variables->pdata[i];
        if (!variable->entry) { /* for a graph without a saver, the loader makes a default one */
            variable->entry = mfs_graphs_entry(graphs, variable->default_key);
            variable->has_default_key = true;
        }
        if (variable->entry) {
            MfsTies *ties = ties_of(graphs, variable->entry);
            variable->next = ties->variables;
            ties->variables = variable;
        }
    }
}

static bool add_meta_graph(MfsGraphs *graphs, Tf__MetaGraph *def, GError **error)
{
    Tf__Graph *graph = mfs_graph_unpack(graphs->pool, def, error);
    if (!graph)
        return false;
    MfsMetaGraph *meta = mfs_pool_alloc(graphs->pool, sizeof *meta);
    meta->def = def;
    meta->body = mfs_body_of_graph(graphs->pool, graph);
    meta->shared_names = mfs_node_table_new(graphs->pool);
    meta->savers = mfs_savers_find(meta->body, error);
    find_variables(meta);
    find_helpers(meta->body);
    if (!meta->savers || !read_collections(meta, error) ||
        !mfs_meta_graph_visit_sharers(meta, note_sharer, error))
        return false;
    tie_variables(graphs, meta);
    g_ptr_array_add(graphs->metas, meta);
    return true;
}

static bool add_meta_graphs(MfsGraphs *graphs, bool is_saved_model, GError **error)
{
    if (!is_saved_model)
        return add_meta_graph(graphs, graphs->root, error);
    const Tf__SavedModel *model = graphs->root;
    for (size_t i = 0; i < model->n_meta_graphs; i++)
        if (!add_meta_graph(graphs, model->meta_graphs[i], error))
            return false;
    return true;
}

MfsGraphs *mfs_graphs_load(MfsFile *file, bool is_saved_model, const MfsCatalogue *catalogue,
                           MfsPoolUse use, GError **error)
{
    g_autoptr(MfsGraphs) graphs = g_new0(MfsGraphs, 1);
    graphs->pool = mfs_pool_new(use);
    graphs->metas = new_array(graphs->pool);
    graphs->entry_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    graphs->ties_by_entry = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < catalogue->entries->len; i++) {
        MfsEntry *entry = catalogue->entries->pdata[i];
        g_hash_table_insert(graphs->entry_by_name, (char *)entry->name, entry);
    }
    graphs->root = mfs_proto_load(
        graphs->pool, is_saved_model ? &tf__saved_model__descriptor : &tf__meta_graph__descriptor,
        file, error);
    if (!graphs->root)
        return NULL;
    if (add_meta_graphs(graphs, is_saved_model, error))
        return g_steal_pointer(&graphs);
    g_prefix_error(error, "%s: ", mfs_file_name(file));
    return NULL;
}

void mfs_graphs_free(MfsGraphs *graphs)
{
    if (!graphs)
        return;
    g_hash_table_unref(graphs->entry_by_name);
    g_hash_table_unref(graphs->ties_by_entry);
    mfs_pool_free(graphs->pool);
    g_free(graphs);
}
