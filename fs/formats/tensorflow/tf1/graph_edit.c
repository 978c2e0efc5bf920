#include "graph_edit.h"

#include "../graph/prune.h"
#include "modelfs/model/name.h"
#include "references.h"

#include <string.h>

/* What follows the key in the name of a variable's node: nothing, or a slice's "/part_0". */
static char *slice_suffix(const MfsTf1Variable *variable)
{
    const char *name = variable->node->def->name;
    if (!variable->is_slice)
        return g_strdup("");
    if (mfs_name_below(name, variable->default_key))
        return g_strdup(name + strlen(variable->default_key));
    /* The slot "emb/Adam" has the slices "emb/part_0/Adam", and so on. */
    const char *part = g_strrstr(name, "/part_");
    return part ? g_strndup(part, 1 + strcspn(part + 1, "/")) : NULL;
}

/* The new name of a variable's own node; NULL if the node keeps its name. */
static char *new_scope(const MfsTf1Variable *variable, const MfsEdits *edits)
{
    if (!variable->entry || !variable->has_default_key)
        return NULL;
    MfsEntryEdit edit = mfs_edits_get(edits, variable->entry);
    if (!edit.name || edit.removed)
        return NULL;
    g_autofree char *key = mfs_name_to_text(edit.name);
    g_autofree char *suffix = slice_suffix(variable);
    return suffix ? g_strconcat(key, suffix, NULL) : NULL;
}

static const char *path_below_owner(const MfsTfNode *node)
{
    return node->def->name + strlen(node->owner->node->def->name);
}

static bool is_removed(const MfsTf1Variable *variable, const MfsEdits *edits)
{
    return variable->entry && mfs_edits_get(edits, variable->entry).removed;
}

static bool is_taken(const MfsTf1MetaGraph *meta, const MfsEdits *edits, const char *name)
{
    const MfsTfNode *node = mfs_tf_body_find(meta->body, name);
    if (!node || !node->owner)
        return node || g_hash_table_contains(meta->shared_names, name);
    g_autofree char *moves_to = new_scope(node->owner, edits);
    return !moves_to && !is_removed(node->owner, edits);
}

static bool refuse_clash(const char *name, GError **error)
{
    return mfs_refuse(error, "the graph would have two nodes named '%s'; choose another name",
                      name);
}

bool mfs_tf1_graphs_check_rename(const MfsTf1Graphs *graphs, const MfsEdits *edits,
                                 const MfsEntry *entry, GError **error)
{
    for (const MfsTf1Variable *variable = mfs_tf1_graphs_targets(graphs, entry).variables; variable;
         variable = variable->next) {
        g_autofree char *scope = new_scope(variable, edits);
        for (guint i = 0; scope && i < variable->owned->len; i++) {
            g_autofree char *name =
                g_strconcat(scope, path_below_owner(variable->owned->pdata[i]), NULL);
            if (is_taken(variable->meta, edits, name))
                return refuse_clash(name, error);
        }
    }
    return true;
}

static void mark_renamed(MfsTf1Variable *variable, const MfsEdits *edits)
{
    MfsPool *pool = variable->meta->body->pool;
    const char *name = variable->entry ? mfs_edits_get(edits, variable->entry).name : NULL;
    if (name && variable->has_default_key)
        variable->new_key = mfs_arena_own(pool->arena, mfs_name_to_text(name), g_free);
    g_autofree char *scope = new_scope(variable, edits);
    for (guint i = 0; scope && i < variable->owned->len; i++) {
        MfsTfNode *node = variable->owned->pdata[i];
        node->new_name = mfs_arena_printf(pool->arena, "%s%s", scope, path_below_owner(node));
    }
}

/* Removes the nodes that made a removed variable's initial value, unless others use them. */
static void sweep_helpers(const MfsTfBody *body)
{
    g_autofree size_t *dead_uses = g_new0(size_t, body->count);
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    for (MfsTfNode *node = body->nodes; node < body->nodes + body->count; node++) {
        node->dead |= node->use_count == 0 && node->owner && node->owner->node->dead;
        if (node->dead)
            g_ptr_array_add(queue, node);
    }
    for (guint next = 0; next < queue->len; next++) {
        const MfsTfNode *node = queue->pdata[next];
        for (size_t i = 0; i < node->def->n_inputs; i++) {
            MfsTfNode *source = node->sources[i];
            if (!source || source->dead || !source->owner || !source->owner->node->dead ||
                ++dead_uses[source - body->nodes] < source->use_count)
                continue;
            source->dead = true;
            g_ptr_array_add(queue, source);
        }
    }
}

static bool check_unique(const MfsTf1MetaGraph *meta, GError **error)
{
    const MfsTfBody *body = meta->body;
    GHashTable *new_names = mfs_tf_node_table_new(body->pool);
    for (const MfsTfNode *node = body->nodes; node < body->nodes + body->count; node++) {
        if (!node->new_name || node->dead)
            continue;
        const MfsTfNode *holder = mfs_tf_body_find(body, node->new_name);
        if ((holder && !holder->dead && !holder->new_name) ||
            g_hash_table_contains(meta->shared_names, node->new_name) ||
            !g_hash_table_add(new_names, node->new_name))
            return refuse_clash(node->new_name, error);
    }
    return true;
}

/* With its old shared_name, the storage would be shared with any later variable of that name. */
static bool rename_storage(MfsTf1MetaGraph *meta, Tf__Node *node, const char *shared_name,
                           GError **error)
{
    const MfsTf1Variable *namesake =
        mfs_tf1_node_variable(mfs_tf_body_find(meta->body, shared_name));
    char *new_name = namesake ? namesake->node->new_name : NULL;
    if (!new_name)
        return true;
    Tf__AttrValue value = TF__ATTR_VALUE__INIT;
    value.has_s = true;
    value.s = (ProtobufCBinaryData){strlen(new_name), (uint8_t *)new_name};
    return mfs_tf_node_set_attr(meta->body->pool, node, "shared_name", &value, error);
}

static bool rename_keys(const MfsTf1Graphs *graphs, const MfsEdits *edits, const GPtrArray *savers,
                        GError **error)
{
    for (guint i = 0; i < savers->len; i++) {
        const MfsTfSaverOp *op = savers->pdata[i];
        for (size_t column = 0; column < op->count; column++) {
            const MfsEntry *entry = mfs_tf1_graphs_entry(graphs, mfs_proto_text(op->keys[column]));
            const char *name = entry ? mfs_edits_get(edits, entry).name : NULL;
            g_autofree char *key = name ? mfs_name_to_text(name) : NULL;
            if (key)
                op->keys[column] = mfs_pool_bytes(graphs->pool, key, strlen(key));
        }
        if (!mfs_tf_saver_store_keys(graphs->pool, op, error))
            return false;
    }
    return true;
}

static bool rename_keys_in_functions(const MfsTf1Graphs *graphs, const MfsEdits *edits,
                                     const Tf__Graph *graph, GError **error)
{
    for (size_t i = 0; i < mfs_tf_graph_function_count(graph); i++) {
        Tf__Function *function = graph->library->functions[i];
        if (!mfs_tf_function_has_saver(function))
            continue;
        const GPtrArray *savers =
            mfs_tf_savers_find(mfs_tf_body_of_function(graphs->pool, function), error);
        if (!savers || !rename_keys(graphs, edits, savers, error))
            return false;
    }
    return true;
}

static bool remove_variables(const MfsTf1MetaGraph *meta, const MfsEdits *edits, GHashTable *keys,
                             GError **error)
{
    if (g_hash_table_size(keys) == 0)
        return true;
    for (guint i = 0; i < meta->variables->len; i++) {
        const MfsTf1Variable *variable = meta->variables->pdata[i];
        if (is_removed(variable, edits))
            mfs_tf_prune_node(variable->node);
    }
    sweep_helpers(meta->body);
    return mfs_tf_prune_functions(meta->body, keys, error) &&
           mfs_tf_prune_columns(meta->body, meta->savers, keys, error);
}

static bool rename_variables(const MfsTf1Graphs *graphs, MfsTf1MetaGraph *meta,
                             const MfsEdits *edits, GError **error)
{
    for (guint i = 0; i < meta->variables->len; i++)
        mark_renamed(meta->variables->pdata[i], edits);
    return check_unique(meta, error) &&
           mfs_tf1_meta_graph_visit_sharers(meta, rename_storage, error) &&
           rename_keys(graphs, edits, meta->savers, error) &&
           rename_keys_in_functions(graphs, edits, meta->body->graph, error);
}

static GHashTable *removed_keys(const MfsEdits *edits)
{
    GHashTable *keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        if (edit->removed && !edit->entry->added)
            g_hash_table_add(keys, mfs_name_to_text(edit->entry->name));
    }
    return keys;
}

bool mfs_tf1_graphs_edit(MfsTf1Graphs *graphs, const MfsEdits *edits, ProtobufCBinaryData *bytes,
                         GError **error)
{
    g_autoptr(GHashTable) removed = removed_keys(edits);
    for (guint i = 0; i < graphs->metas->len; i++) {
        MfsTf1MetaGraph *meta = graphs->metas->pdata[i];
        if (!remove_variables(meta, edits, removed, error) ||
            !rename_variables(graphs, meta, edits, error) ||
            !mfs_tf1_references_update(meta->def, meta->body, error) ||
            !mfs_tf_body_apply(meta->body, error) ||
            !mfs_proto_pack(graphs->pool, meta->body->graph, &meta->def->graph, error))
            return false;
    }
    return mfs_proto_pack(graphs->pool, graphs->root, bytes, error);
}
