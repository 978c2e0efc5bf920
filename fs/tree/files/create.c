#include "create.h"

#include "../edits/removed.h"
#include "../edits/rules.h"
#include "source.h"
#include "store.h"

/* Tools write a scratch file and rename it into place. A group captures the name of that place. */
static const char *const scratch_patterns[] = {
    "^\\.(.+)\\.[[:alnum:]]{6}$",        /* rsync */
    "^sed[[:alnum:]]{6}$",               /* sed -i */
    "^XX[[:alnum:]]{6}$",                /* perl -i */
    "^\\.goutputstream-[[:alnum:]]{6}$", /* GNOME's editors */
    "^(.+)(?:\\.vsctmp|___jb_tmp___)$",  /* VS Code, JetBrains */
};

static bool is_meta(const MfsSession *session, const MfsNode *folder)
{
    return folder->kind == MFS_NODE_CONTROL && folder->parent == session->control;
}

static bool could_be_written(const MfsSession *session, MfsNodeView folder, const char *filename)
{
    g_autofree char *bare = mfs_node_view_strip_suffix(folder.view, filename);
    return bare &&
           (folder.view == MFS_VIEW_NPY || mfs_tree_child(&session->tree, folder.node, bare) ||
            mfs_removed_find(session, folder.node, bare, MFS_ENTRY_TENSOR));
}

static bool is_scratch_name(const MfsSession *session, MfsNodeView folder, const char *filename)
{
    bool found = false;
    for (size_t i = 0; !found && i < G_N_ELEMENTS(scratch_patterns); i++) {
        g_autoptr(GRegex) pattern = g_regex_new(scratch_patterns[i], G_REGEX_RAW, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(pattern, filename, 0, &match))
            continue;
        g_autofree char *target = g_match_info_fetch(match, 1);
        g_autofree char *dotted = g_strconcat(".", target, NULL); /* rsync adds no second dot */
        found = !target || !*target || could_be_written(session, folder, target) ||
                could_be_written(session, folder, dotted);
    }
    return found;
}

static MfsNode *add_scratch(MfsSession *session, MfsNodeView folder, const char *filename,
                            GError **error)
{
    MfsFile *file = mfs_folder_new_scratch(session->model->folder, error);
    if (!file)
        return NULL;
    MFS_LOCK_SCOPE(&session->lock);
    MfsNode *node =
        mfs_tree_add_named(&session->tree, folder.node, MFS_NODE_SCRATCH, NULL, filename);
    node->view = folder.view;
    mfs_node_extra(node)->scratch = file;
    return node;
}

static MfsNode *add_new_tensor(MfsSession *session, MfsNodeView in_view, const char *filename,
                               GError **error)
{
    MfsNode *folder = in_view.node;
    g_autofree char *component =
        mfs_rules_claim_name(session, folder, NULL, false, filename, error);
    if (!component)
        return NULL;
    /* The format is asked about a stand-in tensor now, so that open() fails and not close(). */
    g_autofree char *name = mfs_node_name_below(folder, component);
    MfsEntry stand_in = {MFS_ENTRY_TENSOR, .name = name,
                         .tensor = {MFS_DTYPE_FLOAT32, {1, (const uint64_t[]){1}}}};
    if (!mfs_session_check_entry_edit(session, mfs_session_add_entry(session, &stand_in), error))
        return NULL;
    mfs_session_undo(session);

    MFS_LOCK_SCOPE(&session->lock);
    MfsNode *node =
        mfs_tree_add_named(&session->tree, folder, MFS_NODE_NEW_TENSOR, component, filename);
    node->view = in_view.view;
    return node;
}

static MfsNode *add_tensor(MfsSession *session, MfsNodeView folder, const char *filename,
                           const MfsSource *source, GError **error)
{
    g_autofree char *bare = mfs_node_view_strip_suffix(folder.view, filename);
    bool among_tensors = bare && folder.node->kind == MFS_NODE_FOLDER &&
                         folder.view <= MFS_VIEW_NPY &&
                         !mfs_tree_child(&session->tree, folder.node, bare);
    const MfsRemoved *removed =
        among_tensors ? mfs_removed_find(session, folder.node, bare, MFS_ENTRY_TENSOR) : NULL;
    bool is_typed = source && (source->view == MFS_VIEW_RAW || folder.view == MFS_VIEW_NPY);
    /* A copy takes a removed tensor's place as a new tensor, unless the old one can hold it. */
    if (removed && (!is_typed || mfs_session_can_hold(session, removed->entry, &source->tensor)))
        return mfs_removed_restore(session, folder.node, bare, removed, error);
    if (among_tensors && (is_typed || folder.view == MFS_VIEW_NPY))
        return add_new_tensor(session, folder, bare, error);
    g_set_error(
        error, MFS_ERROR, MFS_ERROR_REFUSED, "a model holds no other files, and %s",
        is_meta(session, folder.node)
            ? "meta/ takes no new ones; edit a copy elsewhere, and cp it onto one that is there"
            : MFS_NEW_TENSOR_NEEDS);
    return NULL;
}

MfsNode *mfs_create_file(MfsSession *session, MfsNodeView folder, const char *filename,
                         const MfsSource *source, GError **error)
{
    bool in_meta = is_meta(session, folder.node);
    bool among_tensors = folder.node->kind == MFS_NODE_FOLDER && folder.view <= MFS_VIEW_NPY;
    if (!mfs_session_check_mode(session, in_meta ? MFS_MODE_RENAME : MFS_MODE_EDIT, error))
        return NULL;
    if ((in_meta || among_tensors) && is_scratch_name(session, folder, filename) &&
        !mfs_tree_child(&session->tree, folder.node, filename) &&
        !mfs_removed_find(session, folder.node, filename, MFS_ENTRY_TENSOR))
        return add_scratch(session, folder, filename, error);
    return add_tensor(session, folder, filename, source, error);
}

void mfs_create_abandon(MfsSession *session, MfsNode *node)
{
    MFS_LOCK_SCOPE(&session->lock);
    if (node->kind == MFS_NODE_NEW_TENSOR && node->parent)
        mfs_tree_remove(&session->tree, node);
}

bool mfs_create_from_scratch(MfsSession *session, MfsNode *scratch, MfsNodeView folder,
                             const char *filename, GError **error)
{
    MfsNodeView target = mfs_node_view_lookup(session, folder, filename);
    bool is_new = !target.node;
    if (is_new)
        target = (MfsNodeView){add_tensor(session, folder, filename, NULL, error), folder.view};
    if (!target.node)
        return false;
    if (!mfs_store(session, target, scratch->extra->scratch, NULL, error)) {
        if (is_new)
            mfs_create_abandon(session, target.node);
        return false;
    }
    MFS_LOCK_SCOPE(&session->lock);
    mfs_tree_remove(&session->tree, scratch);
    return true;
}
