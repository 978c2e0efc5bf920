/* mv, mkdir and rm on a mount: one edit at a time, which shows in the tree at once. */
#include "../files/create.h"
#include "../files/store.h"
#include "modelfs/base/progress.h"
#include "plan.h"
#include "removed.h"
#include "rules.h"

typedef struct {
    MfsNode *node;
    MfsNode *folder;
    const char *component;
    const char *filename;
} Move;

static void show_moved(MfsSession *session, void *context)
{
    const Move *move = context;
    MfsNode *empty = mfs_tree_child(&session->tree, move->folder, move->filename);
    if (empty)
        mfs_tree_remove(&session->tree, empty);
    mfs_tree_move(&session->tree, move->node, move->folder, move->component, move->filename);
}

static void show_removed(MfsSession *session, void *node)
{
    mfs_tree_remove(&session->tree, node);
}

static bool check_within_model(MfsNodeView folder, const MfsNode *node, GError **error)
{
    if (folder.view == MFS_VIEW_RAW && folder.node->kind == MFS_NODE_FOLDER &&
        (!node || mfs_node_is_of_model(node)))
        return true;
    return mfs_refuse(error,
                      "/.modelfs and /.shapes only show the model; edit the model's own tree");
}

static void note_attribute(void *context, G_GNUC_UNUSED const char *name,
                           G_GNUC_UNUSED const char *value, G_GNUC_UNUSED size_t size)
{
    *(bool *)context = true;
}

/* Whether removing the node would lose anything but a name. */
static bool holds_something(const MfsSession *session, const MfsNode *node)
{
    const MfsModel *model = session->model;
    bool found = node->kind != MFS_NODE_FOLDER;
    if (!found && node->entry && !node->entry->added && model->backend->attributes &&
        !model->backend->attributes(model, node->entry, note_attribute, &found, NULL))
        return true;
    return found;
}

static bool remove_node(MfsSession *session, MfsNode *node, GError **error)
{
    if (node->first_child)
        return mfs_fail_errno(error, ENOTEMPTY, "it holds %s%s", node->first_child->filename,
                              node->first_child->hidden ? ", which weights_only hides" : "");
    bool loses = session->mode == MFS_MODE_RENAME && holds_something(session, node);
    if (!mfs_session_check_mode(session, loses ? MFS_MODE_EDIT : MFS_MODE_RENAME, error))
        return false;
    const MfsEntry *entry = node->entry;
    if (entry) {
        mfs_session_set_removed(session, entry);
        if (!mfs_session_check_entry_edit(session, entry, error))
            return false;
        if (session->mode == MFS_MODE_EDIT)
            mfs_removed_remember(session, node);
    }
    return mfs_session_apply(session, show_removed, node, error);
}

/* The removal may have been a tool's first step in overwriting the file. */
static void suggest_cp(MfsSession *session, MfsNodeView item, const char *path)
{
    g_autoptr(GError) why_not = NULL;
    if (item.node && mfs_store_check_writable(session, item, &why_not))
        mfs_task_note("to overwrite %s, use cp: mv from another disk, tar and install "
                      "remove their target first",
                      path);
}

bool mfs_inode_remove(MfsSession *session, uint64_t folder, const char *filename, GError **error)
{
    MFS_EDIT_SCOPE(session);
    MfsNodeView within;
    if (!mfs_node_view_find_folder(session, folder, &within, error))
        return false;
    g_autofree char *path = mfs_node_view_path_below(within, filename);
    MfsNode *node = mfs_node_view_lookup(session, within, filename).node;
    if (!node)
        return mfs_fail_errno(error, ENOENT, "%s", path);
    if (node->kind == MFS_NODE_SCRATCH) {
        MFS_LOCK_SCOPE(&session->lock);
        mfs_tree_remove(&session->tree, node);
        return true;
    }
    if (!check_within_model(within, node, error) || !remove_node(session, node, error)) {
        suggest_cp(session, mfs_node_view_lookup(session, within, filename), path);
        return mfs_fail_within(error, "rm %s: ", path);
    }
    mfs_session_log(session, "removed %s", path);
    return true;
}

static bool move_node(MfsSession *session, MfsNode *node, MfsNode *folder, const char *filename,
                      GError **error)
{
    if (mfs_tree_child(&session->tree, folder, filename) == node)
        return true;
    if (!mfs_session_check_mode(session, MFS_MODE_RENAME, error))
        return false;
    g_autofree char *component = mfs_rules_check_move(session, node, folder, filename, error);
    g_autofree char *name = component ? mfs_node_name_below(folder, component) : NULL;
    return name && mfs_plan_move_one(session, node, name, error) &&
           mfs_session_apply(session, show_moved, &(Move){node, folder, component, filename},
                             error);
}

bool mfs_inode_rename(MfsSession *session, uint64_t folder, const char *filename,
                      uint64_t new_folder, const char *new_filename, GError **error)
{
    MFS_EDIT_SCOPE(session);
    MfsNodeView from;
    MfsNodeView to;
    if (!mfs_node_view_find_folder(session, folder, &from, error) ||
        !mfs_node_view_find_folder(session, new_folder, &to, error))
        return false;
    g_autofree char *path = mfs_node_view_path_below(from, filename);
    g_autofree char *new_path = mfs_node_view_path_below(to, new_filename);
    MfsNode *node = mfs_node_view_lookup(session, from, filename).node;
    if (!node)
        return mfs_fail_errno(error, ENOENT, "%s", path);
    if (node->kind == MFS_NODE_SCRATCH)
        return mfs_create_from_scratch(session, node, to, new_filename, error) ||
               mfs_fail_within(error, "writing %s: ", new_path);
    if (!check_within_model(from, node, error) ||
        !check_within_model(to, mfs_tree_child(&session->tree, to.node, new_filename), error) ||
        !move_node(session, node, to.node, new_filename, error))
        return mfs_fail_within(error, "mv %s %s: ", path, new_path);
    mfs_session_log(session, "renamed %s to %s", path, new_path);
    return true;
}

static MfsNode *make_folder(MfsSession *session, MfsNode *folder, const char *filename,
                            GError **error)
{
    const MfsRemoved *removed = mfs_removed_find(session, folder, filename, MFS_ENTRY_FOLDER);
    if (removed)
        return mfs_removed_restore(session, folder, filename, removed, error);
    g_autofree char *component = mfs_rules_claim_name(session, folder, NULL, true, filename, error);
    if (!component)
        return NULL;
    g_autofree char *name = mfs_node_name_below(folder, component);
    MfsNewNode new = {folder, component, filename};
    if (!mfs_session_check_depth(name, error))
        return NULL;
    if (session->model->backend->saves_empty_folders) {
        new.entry = mfs_session_add_entry(session, &(MfsEntry){MFS_ENTRY_FOLDER, .name = name});
        if (!mfs_session_check_entry_edit(session, new.entry, error))
            return NULL;
    }
    return mfs_session_apply(session, mfs_session_show_new_node, &new, error) ? new.node : NULL;
}

bool mfs_inode_mkdir(MfsSession *session, uint64_t folder, const char *filename, MfsInode *inode,
                     GError **error)
{
    MFS_EDIT_SCOPE(session);
    MfsNodeView item;
    if (!mfs_node_view_find_folder(session, folder, &item, error))
        return false;
    g_autofree char *path = mfs_node_view_path_below(item, filename);
    /* `cp -r` into npy/ makes the folders for the tensors that it adds. */
    bool for_npy = item.view == MFS_VIEW_NPY;
    if (!mfs_session_check_mode(session, for_npy ? MFS_MODE_EDIT : MFS_MODE_RENAME, error) ||
        !(for_npy || check_within_model(item, NULL, error)) ||
        !(item.node = make_folder(session, item.node, filename, error)))
        return mfs_fail_within(error, "mkdir %s: ", path);
    mfs_session_log(session, "made the folder %s", path);
    MFS_LOCK_SCOPE(&session->lock);
    *inode = mfs_node_view_describe(session, item);
    return true;
}
