#include "rules.h"

/* Whether `node` had `filename` before its first move; in `folder`, unless that is NULL. */
static bool is_original_name(const MfsNode *node, const MfsNode *folder, const char *filename)
{
    return node && node->extra && node->extra->original_filename &&
           (!folder || node->extra->original_folder == folder->id) &&
           g_str_equal(node->extra->original_filename, filename);
}

char *mfs_rules_parse_filename(const MfsNode *node, bool is_folder, const char *filename,
                               GError **error)
{
    MfsMarks marks;
    MfsMarks own = {0};
    g_autofree char *stem = mfs_filename_stem(filename, &marks);
    g_autofree char *own_stem = node ? mfs_filename_stem(node->filename, &own) : NULL;
    bool keeps_mark = marks.duplicate == own.duplicate || is_original_name(node, NULL, filename);
    if ((marks.duplicate > 0 && !keeps_mark) || (marks.scope && !is_folder)) {
        g_autofree char *literal = mfs_filename_of(filename, (MfsMarks){0});
        g_set_error(
            error, MFS_ERROR, MFS_ERROR_REFUSED,
            "%s ends in a mark, and marks are never stored; choose another name, or write %s",
            filename, literal);
        return NULL;
    }
    /* A name that was cut to fit NAME_MAX cannot be typed, but its node can move. */
    if (node && g_str_equal(stem, own_stem))
        return g_strdup(node->component);
    return mfs_filename_to_component(stem, error);
}

char *mfs_rules_claim_name(const MfsSession *session, const MfsNode *folder, const MfsNode *node,
                           bool is_folder, const char *filename, GError **error)
{
    g_autofree char *component = mfs_rules_parse_filename(node, is_folder, filename, error);
    if (!component)
        return NULL;
    bool same_name = node && node->parent == folder && g_str_equal(node->component, component);
    /* A duplicate may go back to where it was found; no other edit makes one. */
    const MfsNode *other = same_name || is_original_name(node, folder, filename)
                               ? NULL
                               : mfs_tree_namesake(&session->tree, folder, component, is_folder);
    if (!other)
        other = mfs_tree_child(&session->tree, folder, filename);
    if (!other)
        return g_steal_pointer(&component);
    g_autofree char *path = mfs_node_path(other);
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED, "%s%s has that name; choose another", path,
                other->hidden ? ", which weights_only hides," : "");
    return NULL;
}

/* How many of `folder` and its duplicates keep their name under the edits that are set. */
static unsigned count_keeping_name(const MfsSession *session, const MfsNode *folder)
{
    g_autofree char *name = mfs_node_name(folder);
    unsigned count = 0;
    const MfsNode *node = folder;
    do
        count += !node->entry || g_str_equal(name, mfs_edits_name(session->edits, node->entry));
    while ((node = node->next_namesake) != folder);
    return count;
}

/* Formats go by names, and a name cannot say which of two duplicate folders is meant. */
bool mfs_rules_check_unambiguous(const MfsSession *session, const MfsNode *node,
                                 const MfsNode *folder, GError **error)
{
    for (; folder->parent && !mfs_node_holds(folder, node); folder = folder->parent) {
        if (folder->next_namesake == folder || count_keeping_name(session, folder) < 2)
            continue;
        g_autofree char *path = mfs_node_path(folder);
        return mfs_refuse(
            error,
            "%s shares its name with another folder, so nothing can move into it; rename it first",
            path);
    }
    return true;
}

bool mfs_rules_check_may_enter(const MfsSession *session, const MfsNode *node,
                               const MfsNode *folder, GError **error)
{
    if (!mfs_node_holds(node, folder))
        return mfs_rules_check_unambiguous(session, node, folder, error);
    g_autofree char *path = mfs_node_path(node);
    return mfs_refuse(error, "%s cannot move into itself", path);
}

/* As on any filesystem, a folder may replace an empty one, unless the model stores that one. */
static bool check_replaceable(const MfsNode *node, const MfsNode *target, GError **error)
{
    g_autofree char *path = mfs_node_path(target);
    if (target->kind != MFS_NODE_FOLDER)
        return mfs_refuse(error,
                          "%s exists, and mv never replaces a tensor; choose a free name, or use "
                          "cp with -o edit to overwrite its values",
                          path);
    if (target->first_child && node->kind == MFS_NODE_FOLDER)
        return mfs_fail_errno(error, ENOTEMPTY, "%s exists, and mv never replaces what it holds",
                              path);
    return (!target->entry && node->kind == MFS_NODE_FOLDER) ||
           mfs_refuse(error,
                      "%s exists, and mv never replaces a layer or a group; choose a free name",
                      path);
}

char *mfs_rules_check_move(const MfsSession *session, const MfsNode *node, const MfsNode *folder,
                           const char *filename, GError **error)
{
    const MfsNode *target = mfs_tree_child(&session->tree, folder, filename);
    if ((target && !check_replaceable(node, target, error)) ||
        !mfs_rules_check_may_enter(session, node, folder, error))
        return NULL;
    return target ? g_strdup(target->component)
                  : mfs_rules_claim_name(session, folder, node, mfs_node_is_folder(node), filename,
                                         error);
}
