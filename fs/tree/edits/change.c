/* mv, mkdir and rm on a mount. */
#include "change.h"

#include "../files/scratch.h"
#include "../files/store.h"
#include "modelfs/model/name.h"

static bool is_home(const MfsNode *node, const MfsNode *folder, const char *filename)
{
    return node && node->extra && node->extra->home_filename &&
           (!folder || node->extra->home_folder == folder->id) &&
           g_str_equal(node->extra->home_filename, filename);
}

char *mfs_change_parse_filename(const MfsNode *node, bool is_folder, const char *filename,
                                GError **error)
{
    MfsMarks marks;
    MfsMarks own = {0};
    g_autofree char *stem = mfs_filename_stem(filename, &marks);
    g_autofree char *own_stem = node ? mfs_filename_stem(node->filename, &own) : NULL;
    bool keeps_mark = marks.duplicate == own.duplicate || is_home(node, NULL, filename);
    if ((marks.duplicate > 0 && !keeps_mark) || (marks.scope && !is_folder)) {
        g_autofree char *literal = mfs_filename_of(filename, (MfsMarks){0});
        g_set_error(
            error, MFS_ERROR, MFS_ERROR_REFUSED,
            "%s ends in a mark, and marks are never stored; choose another name, or write %s",
            filename, literal);
        return NULL;
    }
    /* A name that was cut cannot be typed, but it can move. */
    if (node && g_str_equal(stem, own_stem))
        return g_strdup(node->component);
    return mfs_filename_to_component(stem, error);
}

char *mfs_change_claim_name(const MfsSession *session, const MfsNode *folder, const MfsNode *node,
                            bool is_folder, const char *filename, GError **error)
{
    g_autofree char *component = mfs_change_parse_filename(node, is_folder, filename, error);
    if (!component)
        return NULL;
    const MfsNode *other = mfs_tree_child(&session->tree, folder, filename);
    bool same_name = node && node->parent == folder && g_str_equal(node->component, component);
    /* A duplicate may go back to where it was found; no other edit makes one. */
    if (!other && !same_name && !is_home(node, folder, filename))
        other = mfs_tree_namesake(&session->tree, folder, component, is_folder);
    if (!other)
        return g_steal_pointer(&component);
    g_autofree char *path = mfs_node_path(other);
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED, "%s%s has that name; choose another", path,
                other->hidden ? ", which weights_only hides," : "");
    return NULL;
}

bool mfs_change_check(MfsSession *session, const MfsEntry *entry, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_ptr_array_add(entries, (void *)entry);
    return mfs_session_check_entry_edits(session, entries, error);
}

/* What the tree is to show once an edit holds. */
typedef struct {
    MfsNode *node;
    MfsNode *folder;
    const char *component;
    const char *filename;
    const MfsEntry *entry;
    uint64_t first_link;
} Placement;

static void show_added(MfsSession *session, void *context)
{
    Placement *new = context;
    bool is_tensor = new->entry &&new->entry->kind == MFS_ENTRY_TENSOR;
    new->node = mfs_tree_add_named(&session->tree, new->folder,
                                   is_tensor ? MFS_NODE_TENSOR : MFS_NODE_FOLDER, new->component,
                                   new->filename);
    new->node->entry = new->entry;
    if (new->first_link)
        mfs_node_extra(new->node)->first_link = new->first_link;
}

static void show_moved(MfsSession *session, void *context)
{
    const Placement *move = context;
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

static void bury(MfsSession *session, const MfsNode *node)
{
    MfsGrave grave = {node->entry};
    if (mfs_session_hard_links(session, node->entry))
        grave.first_link =
            node->extra && node->extra->first_link ? node->extra->first_link : node->id;
    g_hash_table_insert(session->graves, mfs_node_path(node), g_memdup2(&grave, sizeof grave));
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
        MfsEntryEdit edit = mfs_edits_get(session->edits, entry);
        edit.removed = true;
        mfs_session_set_edit(session, edit);
        if (!mfs_change_check(session, entry, error))
            return false;
        if (session->mode == MFS_MODE_EDIT)
            bury(session, node);
    }
    return mfs_session_apply(session, show_removed, node, error);
}

/* The removal may have been a tool's first step in overwriting the file. */
static void suggest_cp(MfsSession *session, MfsNodeView spot, const char *path)
{
    g_autoptr(GError) why_not = NULL;
    if (spot.node && mfs_store_check_writable(session, spot, &why_not))
        mfs_session_log(session,
                        "note: to overwrite %s, use cp: mv from another disk, tar and install "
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

static bool rename_entries(MfsSession *session, const MfsNode *top, const char *new_name,
                           GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_autofree char *old_name = mfs_node_name(top);
    for (const MfsNode *node = top; node; node = mfs_node_walk(top, node)) {
        g_autofree char *was = mfs_node_name(node);
        g_autofree char *name = g_strconcat(new_name, was + strlen(old_name), NULL);
        if (mfs_node_is_of_model(node) && !mfs_session_check_depth(name, error)) {
            mfs_session_undo(session);
            return false;
        }
        if (!node->entry)
            continue;
        MfsEntryEdit edit = mfs_edits_get(session->edits, node->entry);
        edit.name = name;
        mfs_session_set_edit(session, edit);
        g_ptr_array_add(entries, (void *)node->entry);
    }
    return mfs_session_check_entry_edits(session, entries, error);
}

/* As on any filesystem, a folder may take the place of an empty one, if that is no more than that.
 */
static bool check_replaceable(const MfsNode *node, const MfsNode *target, GError **error)
{
    if (target->kind != MFS_NODE_FOLDER || node->kind != MFS_NODE_FOLDER)
        return mfs_refuse(error, "mv never replaces a tensor; choose a free name, or use cp with "
                                 "-o edit to overwrite its values");
    if (target->first_child)
        return mfs_fail_errno(error, ENOTEMPTY, "%s", target->filename);
    return !target->entry ||
           mfs_refuse(error, "mv never replaces a layer or a group; choose a free name");
}

/* Formats go by names, and a name cannot say which of two duplicate folders is meant. */
static bool check_unambiguous(const MfsNode *node, const MfsNode *folder, GError **error)
{
    for (; folder->parent && !mfs_node_holds(folder, node); folder = folder->parent) {
        if (folder->next_namesake == folder)
            continue;
        g_autofree char *path = mfs_node_path(folder);
        return mfs_refuse(
            error,
            "%s shares its name with another folder, so nothing can move into it; rename it first",
            path);
    }
    return true;
}

static bool move_node(MfsSession *session, MfsNode *node, MfsNode *folder, const char *filename,
                      GError **error)
{
    MfsNode *target = mfs_tree_child(&session->tree, folder, filename);
    if (target == node)
        return true;
    if (!mfs_session_check_mode(session, MFS_MODE_RENAME, error) ||
        (target && !check_replaceable(node, target, error)) ||
        !check_unambiguous(node, folder, error))
        return false;
    g_autofree char *component =
        target ? g_strdup(target->component)
               : mfs_change_claim_name(session, folder, node, mfs_node_is_folder(node), filename,
                                       error);
    g_autofree char *name = component ? mfs_node_name_below(folder, component) : NULL;
    return name && rename_entries(session, node, name, error) &&
           mfs_session_apply(session, show_moved, &(Placement){node, folder, component, filename},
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
        return mfs_scratch_rename(session, node, to, new_filename, error) ||
               mfs_fail_within(error, "writing %s: ", new_path);
    if (!check_within_model(from, node, error) ||
        !check_within_model(to, mfs_tree_child(&session->tree, to.node, new_filename), error) ||
        !move_node(session, node, to.node, new_filename, error))
        return mfs_fail_within(error, "mv %s %s: ", path, new_path);
    mfs_session_log(session, "renamed %s to %s", path, new_path);
    return true;
}

const MfsGrave *mfs_change_find_grave(const MfsSession *session, const MfsNode *folder,
                                      const char *filename, MfsEntryKind kind)
{
    g_autofree char *path = mfs_node_path_below(folder, filename);
    const MfsGrave *grave = g_hash_table_lookup(session->graves, path);
    return grave && grave->entry->kind == kind ? grave : NULL;
}

MfsNode *mfs_change_revive(MfsSession *session, MfsNode *folder, const char *filename,
                           const MfsGrave *grave, GError **error)
{
    const MfsEntry *entry = grave->entry;
    MfsEntryEdit edit = mfs_edits_get(session->edits, entry);
    g_autofree char *component = g_strdup(mfs_name_leaf(mfs_edits_name(session->edits, entry)));
    g_autofree char *name = mfs_node_name_below(folder, component);
    edit.name = name;
    edit.removed = false;
    mfs_session_set_edit(session, edit);
    Placement revived = {NULL, folder, component, filename, entry, grave->first_link};
    if (!mfs_change_check(session, entry, error) ||
        !mfs_session_apply(session, show_added, &revived, error))
        return NULL;
    g_autofree char *path = mfs_node_path(revived.node);
    g_hash_table_remove(session->graves, path);
    return revived.node;
}

static MfsNode *make_folder(MfsSession *session, MfsNode *folder, const char *filename,
                            GError **error)
{
    const MfsGrave *removed = mfs_change_find_grave(session, folder, filename, MFS_ENTRY_FOLDER);
    if (removed)
        return mfs_change_revive(session, folder, filename, removed, error);
    g_autofree char *component =
        mfs_change_claim_name(session, folder, NULL, true, filename, error);
    if (!component)
        return NULL;
    g_autofree char *name = mfs_node_name_below(folder, component);
    Placement new = {.folder = folder, .component = component, .filename = filename};
    if (!mfs_session_check_depth(name, error))
        return NULL;
    if (session->model->backend->saves_empty_folders) {
        new.entry = mfs_session_add_entry(session, &(MfsEntry){MFS_ENTRY_FOLDER, .name = name});
        if (!mfs_change_check(session, new.entry, error))
            return NULL;
    }
    return mfs_session_apply(session, show_added, &new, error) ? new.node : NULL;
}

bool mfs_inode_mkdir(MfsSession *session, uint64_t folder, const char *filename, MfsInode *inode,
                     GError **error)
{
    MFS_EDIT_SCOPE(session);
    MfsNodeView spot;
    if (!mfs_node_view_find_folder(session, folder, &spot, error))
        return false;
    g_autofree char *path = mfs_node_view_path_below(spot, filename);
    /* `cp -r` into npy/ makes the folders for the tensors that it adds. */
    bool for_npy = spot.view == MFS_VIEW_NPY;
    if (!mfs_session_check_mode(session, for_npy ? MFS_MODE_EDIT : MFS_MODE_RENAME, error) ||
        !(for_npy || check_within_model(spot, NULL, error)) ||
        !(spot.node = make_folder(session, spot.node, filename, error)))
        return mfs_fail_within(error, "mkdir %s: ", path);
    mfs_session_log(session, "made the folder %s", path);
    MFS_LOCK_SCOPE(&session->lock);
    *inode = mfs_node_view_describe(session, spot);
    return true;
}
