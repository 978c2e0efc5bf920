/* `modelfs rename`: from new paths for tensors to new names for their folders. */
#include "plan.h"

#include <string.h>

typedef struct {
    MfsPlan plan;
    MfsRewriter rewrite;
    void *context;
} Rewrite;

/* What a node says about where its folder goes. */
typedef enum { VOTE_NONE, VOTE_CAST, VOTE_SCATTERED, VOTE_FAILED } Vote;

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

static Vote plan_leaf(Rewrite *job, const MfsNode *node, GError **error)
{
    g_autofree char *path = mfs_node_path(node);
    g_autofree char *new_path = new_path_of(job, node, path);
    bool unchanged = g_str_equal(path, new_path);
    if (unchanged && node->kind == MFS_NODE_FOLDER)
        return VOTE_NONE;
    char *name = unchanged ? mfs_node_name(node)
                           : mfs_plan_parse_path(job->plan.session, node, new_path, error);
    if (!name) {
        g_prefix_error(error, "%s to '%s': ", path, new_path);
        return VOTE_FAILED;
    }
    g_hash_table_insert(job->plan.names, (void *)node, name);
    return VOTE_CAST;
}

static char *scope_of(const char *name)
{
    const char *slash = strrchr(name, '/');
    return g_strndup(name, slash ? (size_t)(slash - name) : 0);
}

static Vote plan_node(Rewrite *job, const MfsNode *node, GError **error)
{
    if (node->hidden || !mfs_node_is_of_model(node))
        return VOTE_NONE;
    if (!node->first_child)
        return plan_leaf(job, node, error);

    g_autofree char *agreed = NULL;
    bool scattered = false;
    for (const MfsNode *child = node->first_child; child; child = mfs_node_next_sibling(child)) {
        Vote vote = plan_node(job, child, error);
        if (vote == VOTE_FAILED)
            return vote;
        scattered |= vote == VOTE_SCATTERED;
        if (vote != VOTE_CAST)
            continue;
        g_autofree char *scope = scope_of(g_hash_table_lookup(job->plan.names, child));
        scattered |= !*scope || (agreed && !g_str_equal(agreed, scope));
        if (!agreed)
            agreed = g_steal_pointer(&scope);
    }
    if (scattered || !agreed)
        return scattered ? VOTE_SCATTERED : VOTE_NONE;
    g_hash_table_insert(job->plan.names, (void *)node, g_steal_pointer(&agreed));
    return VOTE_CAST;
}

/* Where a folder's content joins that of another folder, the folder itself stays behind. */
static void keep_folders_apart(MfsPlan *plan)
{
    g_autoptr(GHashTable) takers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const MfsNode *root = plan->session->tree.root;
    for (int moving = 0; moving <= 1; moving++) {
        for (const MfsNode *node = root; (node = mfs_node_walk(root, node));) {
            if (node->kind != MFS_NODE_FOLDER || !node->entry)
                continue;
            const char *was = node->entry->name;
            const char *name = g_hash_table_lookup(plan->names, node);
            if (moving != (name && !g_str_equal(name, was)))
                continue;
            const char *taker = g_hash_table_lookup(takers, moving ? name : was);
            if (!taker)
                g_hash_table_insert(takers, g_strdup(moving ? name : was), g_strdup(was));
            else if (moving && !g_str_equal(taker, was) && node->first_child)
                g_hash_table_remove(plan->names, node);
        }
    }
}

GArray *mfs_batch_rewrite(MfsSession *session, MfsRewriter rewrite, void *context, GError **error)
{
    if (!mfs_session_check_mode(session, MFS_MODE_EDIT, error))
        return NULL;
    g_auto(MfsPlan) plan = mfs_plan_new(session);
    Rewrite job = {plan, rewrite, context};
    if (plan_node(&job, session->tree.root, error) == VOTE_FAILED)
        return NULL;
    keep_folders_apart(&plan);
    return mfs_plan_carry_out(&plan, error);
}
