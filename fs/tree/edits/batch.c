/* mv, rm, rename --duplicates and check --fix as commands: all edits at once, in one commit. */
#include "../control/collisions.h"
#include "../nodes/match.h"
#include "modelfs/base/progress.h"
#include "plan.h"
#include "rules.h"

#include <malloc.h>

/* As with mv(1), the node goes inside a folder that is there. */
static char *path_from_typed(const MfsSession *session, const MfsNode *node, const char *typed)
{
    g_autofree char *path = mfs_filename_tidy_path(typed);
    const MfsNode *there = *typed ? mfs_tree_find(&session->tree, typed) : NULL;
    bool goes_inside = there ? there->kind == MFS_NODE_FOLDER
                             : g_str_has_suffix(typed, "/") && node->kind != MFS_NODE_FOLDER;
    return goes_inside ? g_build_path("/", path, node->filename, NULL) : g_steal_pointer(&path);
}

static bool check_move(const MfsSession *session, const MfsNode *node, const char *new_path,
                       const MfsDestination *to, GError **error)
{
    if (!to->is_parent)
        return mfs_rules_check_may_enter(session, node, to->folder, error);
    const char *slash = strrchr(new_path, '/');
    g_autofree char *component =
        mfs_rules_check_move(session, node, to->folder, slash ? slash + 1 : new_path, error);
    return component != NULL;
}

GArray *mfs_batch_move(MfsSession *session, const char *old, const char *new, GError **error)
{
    g_auto(MfsMatch) match = {0};
    if (!mfs_session_check_mode(session, MFS_MODE_EDIT, error) ||
        !mfs_match_one(session, old, &match, error))
        return NULL;
    const MfsNode *node = match.nodes->pdata[0];
    g_autofree char *new_path = match.key_separators
                                    ? mfs_match_path_of_key(new, match.key_separators)
                                    : path_from_typed(session, node, new);
    MfsDestination to;
    if (!mfs_plan_parse_path(session, node, new_path, &to, error))
        return NULL;
    g_autofree char *name = to.name;
    if (!check_move(session, node, new_path, &to, error) ||
        !mfs_plan_move_one(session, node, name, error))
        return NULL;
    GArray *changes = mfs_changes_new();
    mfs_changes_add(changes, node, name);
    return changes;
}

/* A duplicate that no rename cures earns a warning or, if nothing else is cured, a refusal. */
static bool report_incurable(const GArray *collisions, bool cures_others, GError **error)
{
    for (guint i = 0; i < collisions->len; i++) {
        const MfsCollision *collision = &g_array_index(collisions, MfsCollision, i);
        if (!collision->harm || collision->components->len > 0)
            continue;
        g_autofree char *path = mfs_node_path(collision->nodes->pdata[1]);
        g_autofree char *problem =
            g_strdup_printf("no new name cures the duplicate %s: %s", path, collision->harm);
        if (!cures_others)
            return mfs_refuse(error, "%s", problem);
        mfs_task_warn("%s", problem);
    }
    return true;
}

GArray *mfs_batch_cure_duplicates(MfsSession *session, GError **error)
{
    if (!mfs_session_check_mode(session, MFS_MODE_EDIT, error))
        return NULL;
    g_auto(MfsPlan) plan = mfs_plan_new(session);
    g_autoptr(GArray) collisions = mfs_collisions_find(session);
    for (guint i = 0; i < collisions->len; i++) {
        const MfsCollision *collision = &g_array_index(collisions, MfsCollision, i);
        for (guint k = 0; k < collision->components->len; k++)
            if (!g_hash_table_contains(plan.components, collision->nodes->pdata[k + 1]))
                g_hash_table_insert(plan.components, collision->nodes->pdata[k + 1],
                                    g_strdup(collision->components->pdata[k]));
    }
    if (!report_incurable(collisions, g_hash_table_size(plan.components) > 0, error))
        return NULL;
    GArray *changes = mfs_plan_carry_out(&plan, error);
    if (changes)
        mfs_collisions_cure_unshown(session, changes);
    return changes;
}

typedef struct {
    MfsSession *session;
    bool (*wanted)(const MfsNode *node);
    GPtrArray *entries;
    GArray *changes;
} Removal;

/* Returns whether `node` goes. A folder goes only with all that is in it. */
static bool remove_below(Removal *removal, const MfsNode *node)
{
    bool emptied = true;
    for (const MfsNode *child = node->first_child; child; child = mfs_node_next_sibling(child))
        emptied &= remove_below(removal, child);
    if (!emptied || !node->entry || !removal->wanted(node))
        return emptied && !node->entry;
    if (!mfs_edits_get(removal->session->edits, node->entry).removed) {
        mfs_session_set_removed(removal->session, node->entry);
        g_ptr_array_add(removal->entries, (void *)node->entry);
        mfs_changes_add(removal->changes, node, NULL);
    }
    return true;
}

static GArray *remove_all(MfsSession *session, const GPtrArray *tops,
                          bool (*wanted)(const MfsNode *node), GError **error)
{
    if (!mfs_session_check_mode(session, MFS_MODE_EDIT, error))
        return NULL;
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_autoptr(GArray) changes = mfs_changes_new();
    for (guint i = 0; i < tops->len; i++)
        remove_below(&(Removal){session, wanted, entries, changes}, tops->pdata[i]);
    return mfs_session_check_entry_edits(session, entries, error) ? g_steal_pointer(&changes)
                                                                  : NULL;
}

static bool is_shown(const MfsNode *node)
{
    return !node->hidden;
}

static bool is_of_optimizer(const MfsNode *node)
{
    return node->entry->role == MFS_ROLE_OPTIMIZER;
}

/* A mount refuses to remove such a folder; a command has still removed all that it was shown. */
static void warn_if_hidden_remain(const MfsNode *top)
{
    const MfsNode *node = top;
    while (node && !(node->hidden && node->entry))
        node = mfs_node_walk(top, node);
    if (!node)
        return;
    g_autofree char *path = mfs_node_path(top);
    g_autofree char *hidden_path = mfs_node_path(node);
    mfs_task_warn("%s stays, as it holds %s, which weights_only hides", path, hidden_path);
}

GArray *mfs_batch_remove(MfsSession *session, char *const *paths, GError **error)
{
    g_autoptr(GPtrArray) tops = g_ptr_array_new();
    for (; *paths; paths++) {
        g_auto(MfsMatch) match = {0};
        if (!mfs_match(session, *paths, &match, error))
            return NULL;
        g_ptr_array_extend(tops, match.nodes, NULL, NULL);
    }
    GArray *changes = remove_all(session, tops, is_shown, error);
    for (guint i = 0; changes && session->weights_only && i < tops->len; i++)
        warn_if_hidden_remain(tops->pdata[i]);
    return changes;
}

GArray *mfs_batch_remove_optimizer(MfsSession *session, GError **error)
{
    g_autoptr(GPtrArray) tops = g_ptr_array_new();
    g_ptr_array_add(tops, session->tree.root);
    return remove_all(session, tops, is_of_optimizer, error);
}

GArray *mfs_batch_repair(MfsSession *session, GPtrArray *problems, GError **error)
{
    const GPtrArray *findings = session->model->catalogue->findings;
    for (guint i = 0; i < findings->len; i++) {
        const MfsFinding *finding = findings->pdata[i];
        if (finding->repairable)
            g_ptr_array_add(problems, g_strdup(finding->problem));
    }
    if (problems->len > 0 && !mfs_session_check_mode(session, MFS_MODE_EDIT, error))
        return NULL;
    mfs_edits_set_repairs(session->edits, problems->len > 0);
    return mfs_changes_new();
}

bool mfs_batch_upgrade(MfsSession *session, MfsUpgrade *upgrade, GError **error)
{
    upgrade->edits = session->edits;
    bool examined = mfs_upgrade_examine(upgrade, session->model, error);
    upgrade->edits = NULL;
    if (!examined || mfs_edits_is_empty(session->edits))
        return examined;
    g_autoptr(GPtrArray) entries = mfs_edits_list(session->edits);
    for (guint i = 0; i < entries->len; i++)
        entries->pdata[i] = (void *)((const MfsEntryEdit *)entries->pdata[i])->entry;
    return mfs_session_check_mode(session, MFS_MODE_EDIT, error) &&
           mfs_session_check_entry_edits(session, entries, error);
}

static bool save(MfsSession *session, GError **error)
{
    /* A commit holds two catalogues at once. The tree is as large as one, and no longer needed. */
    mfs_tree_clear(&session->tree);
    mfs_tree_init(&session->tree);
    malloc_trim(0);
    g_auto(MfsSaved) saved = {0};
    return mfs_model_save(session->model, session->edits, session->save_method, &saved, error);
}

bool mfs_batch_commit(MfsSession *session, GError **error)
{
    if (mfs_edits_is_empty(session->edits))
        return true;
    if (session->mode == MFS_MODE_PREVIEW
            ? !mfs_model_check_edits(session->model, session->edits, error)
            : !save(session, error))
        return false;
    mfs_session_give_warnings(session);
    return true;
}
