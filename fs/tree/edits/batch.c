#include "plan.h"

#include "../control/collisions.h"
#include "modelfs/model/name.h"

#include <malloc.h>

static const MfsNode *find_existing(const MfsSession *session, const char *path, GError **error)
{
    const MfsNode *node = mfs_tree_find(&session->tree, path);
    if (node && node->parent && mfs_node_is_of_model(node))
        return node;
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED,
                "there is no tensor or folder '%s'; modelfs ls shows the paths", path);
    return NULL;
}

/* Without "." or empty components; and as mv(1) does, inside a folder that is there. */
static char *destination_of(const MfsSession *session, const MfsNode *node, const char *typed)
{
    g_auto(GStrv) parts = g_strsplit(typed, "/", -1);
    GString *path = g_string_new(NULL);
    for (char **part = parts; *part; part++)
        if (**part && !g_str_equal(*part, "."))
            g_string_append_printf(path, "%s%s", path->len > 0 ? "/" : "", *part);
    const MfsNode *there = *typed ? mfs_tree_find(&session->tree, typed) : NULL;
    if (there ? there->kind == MFS_NODE_FOLDER
              : g_str_has_suffix(typed, "/") && node->kind != MFS_NODE_FOLDER)
        g_string_append_printf(path, "%s%s", path->len > 0 ? "/" : "", node->filename);
    return g_string_free(path, FALSE);
}

static bool check_destination(const MfsSession *session, const MfsNode *node, const char *new_path,
                              GError **error)
{
    g_autofree char *path = mfs_node_path(node);
    if (*new_path && mfs_tree_find(&session->tree, new_path))
        return mfs_refuse(error, "%s exists, and mv never replaces anything; choose a free name",
                          new_path);
    if (node->kind == MFS_NODE_FOLDER && mfs_name_below(new_path, path))
        return mfs_refuse(error, "%s cannot move into itself", path);
    return true;
}

GArray *mfs_batch_move(MfsSession *session, const char *path, const char *new_path, GError **error)
{
    const MfsNode *node = mfs_session_check_mode(session, MFS_MODE_EDIT, error)
                              ? find_existing(session, path, error)
                              : NULL;
    g_autofree char *destination = node ? destination_of(session, node, new_path) : NULL;
    if (!node || !check_destination(session, node, destination, error))
        return NULL;
    char *name = mfs_plan_parse_path(session, node, destination, error);
    if (!name)
        return NULL;
    g_auto(MfsPlan) plan = mfs_plan_new(session);
    g_hash_table_insert(plan.names, (void *)node, name);
    return mfs_plan_carry_out(&plan, error);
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
    return mfs_plan_carry_out(&plan, error);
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
        mfs_session_set_edit(removal->session, (MfsEntryEdit){node->entry, .removed = true});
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

GArray *mfs_batch_remove(MfsSession *session, char *const *paths, GError **error)
{
    g_autoptr(GPtrArray) tops = g_ptr_array_new();
    for (; *paths; paths++) {
        const MfsNode *node = find_existing(session, *paths, error);
        if (!node)
            return NULL;
        g_ptr_array_add(tops, (void *)node);
    }
    return remove_all(session, tops, is_shown, error);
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

static bool save(MfsSession *session, GError **error)
{
    /* A commit holds two catalogues at once. The tree is as large as one, and no longer needed. */
    mfs_tree_clear(&session->tree);
    mfs_tree_init(&session->tree);
    malloc_trim(0);
    g_auto(MfsSaved) saved = {0};
    return mfs_model_save(session->model, session->edits, &saved, error);
}

bool mfs_batch_commit(MfsSession *session, GError **error)
{
    bool writes = session->mode != MFS_MODE_PREVIEW && !mfs_edits_is_empty(session->edits);
    if (writes && !save(session, error))
        return false;
    mfs_session_give_warnings(session);
    return true;
}
