#include "variables.h"

#include "modelfs/model/name.h"
#include "references.h"

#include <string.h>

/* How many scopes below its variable a helper node may lie. The bound keeps the search linear. */
#define MAX_HELPER_DEPTH 16

static GPtrArray *new_array(MfsPool *pool)
{
    return mfs_arena_own(pool->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

static bool is_variable(const Tf__Node *node)
{
    static const char *const ops[] = {"VarHandleOp", "VariableV2", "Variable", NULL};
    return g_strv_contains(ops, node->op);
}

MfsTf1Variable *mfs_tf1_node_variable(const MfsTfNode *node)
{
    return node && node->owner && node->owner->node == node ? node->owner : NULL;
}

static void find_variables(MfsTf1MetaGraph *meta)
{
    MfsTfBody *body = meta->body;
    meta->variables = new_array(body->pool);
    for (MfsTfNode *node = body->nodes; node < body->nodes + body->count; node++) {
        if (!is_variable(node->def))
            continue;
        node->owner = mfs_arena_alloc(body->pool->arena, sizeof *node->owner);
        *node->owner = (MfsTf1Variable){meta, node, new_array(body->pool), node->def->name};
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

/* A variable owns only its helpers. The user's nodes in its scope keep their names. */
static MfsTf1Variable *find_owner(const MfsTfBody *body, const char *name, GString *scope)
{
    g_string_assign(scope, name);
    for (int depth = 0; depth < MAX_HELPER_DEPTH; depth++) {
        const char *slash = strrchr(scope->str, '/');
        if (!slash)
            break;
        bool is_helper = starts_with_helper(slash + 1);
        g_string_truncate(scope, (size_t)(slash - scope->str));
        MfsTf1Variable *variable =
            is_helper ? mfs_tf1_node_variable(mfs_tf_body_find(body, scope->str)) : NULL;
        if (variable)
            return variable;
    }
    return NULL;
}

static void find_helpers(const MfsTfBody *body)
{
    g_autoptr(GString) scope = g_string_new(NULL);
    for (MfsTfNode *node = body->nodes; node < body->nodes + body->count; node++) {
        if (!node->owner)
            node->owner = find_owner(body, node->def->name, scope);
        if (node->owner)
            g_ptr_array_add(node->owner->owned, node);
    }
}

static void note_member(const MfsTfBody *body, const char *collection, const Tf__Variable *def)
{
    MfsTf1Variable *variable = mfs_tf1_node_variable(mfs_tf_body_find(body, def->variable_name));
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

static bool read_collections(const MfsTf1MetaGraph *meta, GError **error)
{
    for (size_t i = 0; i < meta->def->n_collections; i++) {
        const Tf__CollectionEntry *collection = meta->def->collections[i];
        if (!mfs_tf1_collection_holds_variables(collection))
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

static bool visit_sharers(MfsTf1MetaGraph *meta, Tf__Node **nodes, size_t count,
                          MfsTf1SharerVisitor visit, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_variable(nodes[i]))
            continue;
        const Tf__AttrValue *name =
            mfs_tf_node_attr(meta->body->pool, nodes[i], "shared_name", error);
        if (!name || (name->s.len > 0 && !visit(meta, nodes[i], mfs_proto_text(name->s), error)))
            return false;
    }
    return true;
}

bool mfs_tf1_meta_graph_visit_sharers(MfsTf1MetaGraph *meta, MfsTf1SharerVisitor visit,
                                      GError **error)
{
    const Tf__Graph *graph = meta->body->graph;
    for (size_t i = 0; i < mfs_tf_graph_function_count(graph); i++) {
        const Tf__Function *function = graph->library->functions[i];
        if (!visit_sharers(meta, function->nodes, function->n_nodes, visit, error))
            return false;
    }
    return visit_sharers(meta, graph->nodes, graph->n_nodes, visit, error);
}

static bool note_sharer(MfsTf1MetaGraph *meta, Tf__Node *node, const char *shared_name,
                        G_GNUC_UNUSED GError **error)
{
    MfsTf1Variable *namesake = mfs_tf1_node_variable(mfs_tf_body_find(meta->body, shared_name));
    if (!namesake)
        g_hash_table_add(meta->shared_names, (char *)shared_name);
    else if (namesake->node->def != node)
        namesake->is_aliased = true;
    return true;
}

static const MfsEntry *find_by_key(GHashTable *by_name, const char *key)
{
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_name_append_key(name, key, strlen(key), '/');
    return g_hash_table_lookup(by_name, name->str);
}

const MfsEntry *mfs_tf1_graphs_tensor(const MfsTf1Graphs *graphs, const char *key)
{
    return find_by_key(graphs->tensor_by_name, key);
}

const MfsEntry *mfs_tf1_graphs_entry(const MfsTf1Graphs *graphs, const char *key)
{
    const MfsEntry *tensor = mfs_tf1_graphs_tensor(graphs, key);
    return tensor ? tensor : find_by_key(graphs->folder_by_name, key);
}

static MfsTf1Targets *targets_of(const MfsTf1Graphs *graphs, const MfsEntry *entry)
{
    MfsTf1Targets *targets = g_hash_table_lookup(graphs->targets_by_entry, entry);
    if (!targets) {
        targets = mfs_arena_alloc(graphs->pool->arena, sizeof *targets);
        g_hash_table_insert(graphs->targets_by_entry, (void *)entry, targets);
    }
    return targets;
}

MfsTf1Targets mfs_tf1_graphs_targets(const MfsTf1Graphs *graphs, const MfsEntry *entry)
{
    const MfsTf1Targets *targets =
        graphs ? g_hash_table_lookup(graphs->targets_by_entry, entry) : NULL;
    return targets ? *targets : (MfsTf1Targets){0};
}

/* Where savers differ, as when a second one loads moving averages, the default key counts. */
static void tie_column(const MfsTf1Graphs *graphs, const char *key, const MfsEntry *entry,
                       MfsTfUse use)
{
    MfsTf1Variable *variable = mfs_tf1_node_variable(mfs_tf_saver_target(use));
    if (!variable) {
        targets_of(graphs, entry)->reader = use.node;
        return;
    }
    bool is_default = strcmp(key, variable->default_key) == 0;
    if (variable->entry && variable->entry != entry)
        targets_of(graphs, is_default ? variable->entry : entry)->reader = use.node;
    if (is_default || !variable->entry) {
        variable->entry = entry;
        variable->has_default_key = is_default;
    }
}

static void tie_restore(const MfsTf1Graphs *graphs, const MfsTfSaverOp *op)
{
    g_autofree const MfsEntry **entries = g_new0(const MfsEntry *, op->count + 1);
    for (size_t i = 0; i < op->count; i++)
        entries[i] = mfs_tf1_graphs_tensor(graphs, mfs_proto_text(op->keys[i]));
    for (size_t i = 0; i < op->node->use_count; i++) {
        size_t column = mfs_tf_saver_column(op, op->node->uses[i]);
        if (entries[column])
            tie_column(graphs, mfs_proto_text(op->keys[column]), entries[column],
                       op->node->uses[i]);
    }
}

static void list_as_target(const MfsTf1Graphs *graphs, MfsTf1Variable *variable)
{
    MfsTf1Targets *targets = targets_of(graphs, variable->entry);
    variable->next = targets->variables;
    targets->variables = variable;
}

static void tie_variables(const MfsTf1Graphs *graphs, const MfsTf1MetaGraph *meta)
{
    for (guint i = 0; i < meta->savers->len; i++) {
        const MfsTfSaverOp *op = meta->savers->pdata[i];
        if (op->restores)
            tie_restore(graphs, op);
    }
    for (guint i = 0; i < meta->variables->len; i++) {
        MfsTf1Variable *variable = meta->variables->pdata[i];
        if (!variable->entry) { /* for a graph without a saver, the loader makes a default one */
            variable->entry = mfs_tf1_graphs_entry(graphs, variable->default_key);
            variable->has_default_key = true;
        }
        if (variable->entry)
            list_as_target(graphs, variable);
    }
}

static bool add_unsaved(MfsTf1Graphs *graphs, MfsTf1Variable *variable, MfsCatalogue *catalogue,
                        GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_name_append_key(name, variable->default_key, strlen(variable->default_key), '/');
    if (!mfs_catalogue_check_depth(name->str, NULL))
        return true;
    MfsEntry *folder = g_hash_table_lookup(graphs->folder_by_name, name->str);
    if (!folder) {
        char *op = mfs_arena_strdup(catalogue->arena, variable->node->def->op);
        folder = mfs_catalogue_add(
            catalogue, &(MfsEntry){MFS_ENTRY_FOLDER, .name = name->str, .origin = op}, error);
        if (!folder)
            return false;
        g_hash_table_insert(graphs->folder_by_name, (char *)folder->name, folder);
    }
    variable->entry = folder;
    list_as_target(graphs, variable);
    return true;
}

bool mfs_tf1_graphs_add_unsaved(MfsTf1Graphs *graphs, MfsCatalogue *catalogue, GError **error)
{
    for (guint i = 0; i < graphs->metas->len; i++) {
        const GPtrArray *variables = ((MfsTf1MetaGraph *)graphs->metas->pdata[i])->variables;
        for (guint j = 0; j < variables->len; j++) {
            MfsTf1Variable *variable = variables->pdata[j];
            if (!variable->entry && !add_unsaved(graphs, variable, catalogue, error))
                return false;
        }
    }
    return true;
}

static bool add_meta_graph(MfsTf1Graphs *graphs, Tf__MetaGraph *def, GError **error)
{
    Tf__Graph *graph = mfs_tf_graph_unpack(graphs->pool, def, error);
    if (!graph)
        return false;
    MfsTf1MetaGraph *meta = mfs_arena_alloc(graphs->pool->arena, sizeof *meta);
    meta->def = def;
    meta->body = mfs_tf_body_of_graph(graphs->pool, graph);
    meta->shared_names = mfs_tf_node_table_new(graphs->pool);
    meta->savers = mfs_tf_savers_find(meta->body, error);
    find_variables(meta);
    find_helpers(meta->body);
    if (!meta->savers || !read_collections(meta, error) ||
        !mfs_tf1_meta_graph_visit_sharers(meta, note_sharer, error))
        return false;
    tie_variables(graphs, meta);
    g_ptr_array_add(graphs->metas, meta);
    return true;
}

static bool add_meta_graphs(MfsTf1Graphs *graphs, bool is_saved_model, GError **error)
{
    if (!is_saved_model)
        return add_meta_graph(graphs, graphs->root, error);
    const Tf__SavedModel *model = graphs->root;
    for (size_t i = 0; i < model->n_meta_graphs; i++)
        if (!add_meta_graph(graphs, model->meta_graphs[i], error))
            return false;
    return true;
}

MfsTf1Graphs *mfs_tf1_graphs_load(MfsFile *file, bool is_saved_model, const MfsCatalogue *catalogue,
                                  MfsPoolUse use, GError **error)
{
    g_autoptr(MfsTf1Graphs) graphs = g_new0(MfsTf1Graphs, 1);
    graphs->pool = mfs_pool_new(use);
    graphs->metas = new_array(graphs->pool);
    graphs->tensor_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    graphs->folder_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    graphs->targets_by_entry = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < catalogue->entries->len; i++) {
        MfsEntry *entry = catalogue->entries->pdata[i];
        bool is_tensor = entry->kind == MFS_ENTRY_TENSOR;
        g_hash_table_insert(is_tensor ? graphs->tensor_by_name : graphs->folder_by_name,
                            (char *)entry->name, entry);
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

void mfs_tf1_graphs_free(MfsTf1Graphs *graphs)
{
    if (!graphs)
        return;
    g_hash_table_unref(graphs->tensor_by_name);
    g_hash_table_unref(graphs->folder_by_name);
    g_hash_table_unref(graphs->targets_by_entry);
    mfs_pool_free(graphs->pool);
    g_free(graphs);
}
