/* `modelfs rename`: from new paths for tensors to new names for their folders. */
#include "modelfs/model/name.h"
#include "plan.h"
#include "rules.h"

#include <string.h>

/* A node whose new path leads through a folder that is a duplicate now, but may be renamed too. */
typedef struct {
    const MfsNode *node;
    const MfsNode *folder;
} DoubtfulMove;

typedef struct {
    MfsPlan plan;
    GArray *doubtful_moves;
    MfsRewriter rewrite;
    void *context;
} Rewrite;

typedef enum {
    PLAN_FOLLOWS,   /* the node goes wherever its folder goes */
    PLAN_NAMED,     /* the node has a name in the plan, which may be its old one */
    PLAN_SCATTERED, /* the content of this folder goes to several places */
    PLAN_FAILED,
} Outcome;

/* An empty folder's path is tried as a scope first, so that `s,^dense/,head/,` reaches it. */
static char *new_path_of(const Rewrite *job, const MfsNode *node, const char *path)
{
    if (node->kind == MFS_NODE_FOLDER) {
        g_autofree char *scope = g_strconcat(path, "/", NULL);
        g_autofree char *new_scope = job->rewrite(job->context, scope);
        if (!g_str_equal(scope, new_scope) && g_str_has_suffix(new_scope, "/"))
            return g_strndup(new_scope, strlen(new_scope) - 1);
    }
    return job->rewrite(job->context, path);
}

static Outcome plan_leaf(Rewrite *job, const MfsNode *node, GError **error)
{
    g_autofree char *path = mfs_node_path(node);
    g_autofree char *new_path = new_path_of(job, node, path);
    bool unchanged = g_str_equal(path, new_path);
    if (unchanged && node->kind == MFS_NODE_FOLDER)
        return PLAN_FOLLOWS;
    const MfsSession *session = job->plan.session;
    MfsDestination to = {unchanged ? mfs_node_name(node) : NULL, node->parent};
    if (!unchanged && !mfs_plan_parse_path(session, node, new_path, &to, error)) {
        g_prefix_error(error, "%s to '%s': ", path, new_path);
        return PLAN_FAILED;
    }
    if (!mfs_rules_check_unambiguous(session, node, to.folder, NULL))
        g_array_append_vals(job->doubtful_moves, &(DoubtfulMove){node, to.folder}, 1);
    g_hash_table_insert(job->plan.names, (void *)node, to.name);
    return PLAN_NAMED;
}

static char *scope_of(const char *name)
{
    const char *slash = strrchr(name, '/');
    return g_strndup(name, slash ? (size_t)(slash - name) : 0);
}

/* Saves memory: a child that keeps its component needs no name beside that of its folder. */
static void drop_implied_names(MfsPlan *plan, const MfsNode *folder)
{
    for (const MfsNode *child = folder->first_child; child; child = mfs_node_next_sibling(child)) {
        const char *name = g_hash_table_lookup(plan->names, child);
        bool may_stay_behind = folder->entry || (child->kind == MFS_NODE_FOLDER && child->entry);
        if (name && !may_stay_behind && g_str_equal(mfs_name_leaf(name), child->component))
            g_hash_table_remove(plan->names, child);
    }
}

static Outcome plan_node(Rewrite *job, const MfsNode *node, GError **error)
{
    if (node->hidden || !mfs_node_is_of_model(node))
        return PLAN_FOLLOWS;
    if (!node->first_child)
        return plan_leaf(job, node, error);

    g_autofree char *agreed = NULL;
    bool scattered = false;
    for (const MfsNode *child = node->first_child; child; child = mfs_node_next_sibling(child)) {
        Outcome outcome = plan_node(job, child, error);
        if (outcome == PLAN_FAILED)
            return outcome;
        scattered |= outcome == PLAN_SCATTERED;
        if (outcome != PLAN_NAMED)
            continue;
        g_autofree char *scope = scope_of(g_hash_table_lookup(job->plan.names, child));
        scattered |= !*scope || (agreed && !g_str_equal(agreed, scope));
        if (!agreed)
            agreed = g_steal_pointer(&scope);
    }
    if (scattered || !agreed)
        return scattered ? PLAN_SCATTERED : PLAN_FOLLOWS;
    g_hash_table_insert(job->plan.names, (void *)node, g_steal_pointer(&agreed));
    if (node->parent) /* the root never moves */
        drop_implied_names(&job->plan, node);
    return PLAN_NAMED;
}

/* Where a folder's content joins that of another folder, the folder itself stays behind. */
static void keep_folders_apart(MfsPlan *plan)
{
    g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const MfsNode *root = plan->session->tree.root;
    for (int moving = 0; moving <= 1; moving++) {
        for (const MfsNode *node = root; (node = mfs_node_walk(root, node));) {
            if (node->kind != MFS_NODE_FOLDER || !node->entry)
                continue;
            const char *was = node->entry->name;
            const char *name = g_hash_table_lookup(plan->names, node);
            if (moving != (name && !g_str_equal(name, was)))
                continue;
            const char *owner = g_hash_table_lookup(owners, moving ? name : was);
            if (!owner)
                g_hash_table_insert(owners, g_strdup(moving ? name : was), g_strdup(was));
            else if (moving && !g_str_equal(owner, was) && node->first_child)
                g_hash_table_remove(plan->names, node);
        }
    }
}

GArray *mfs_batch_rewrite(MfsSession *session, MfsRewriter rewrite, void *context, GError **error)
{
    if (!mfs_session_check_mode(session, MFS_MODE_EDIT, error))
        return NULL;
    g_auto(MfsPlan) plan = mfs_plan_new(session);
    g_autoptr(GArray) doubtful_moves = g_array_new(FALSE, FALSE, sizeof(DoubtfulMove));
    Rewrite job = {plan, doubtful_moves, rewrite, context};
    if (plan_node(&job, session->tree.root, error) == PLAN_FAILED)
        return NULL;
    keep_folders_apart(&plan);
    g_autoptr(GArray) changes = mfs_plan_carry_out(&plan, error);
    for (guint i = 0; changes && i < doubtful_moves->len; i++) {
        const DoubtfulMove *move = &g_array_index(doubtful_moves, DoubtfulMove, i);
        if (!mfs_rules_check_unambiguous(session, move->node, move->folder, error))
            return NULL;
    }
    return g_steal_pointer(&changes);
}
