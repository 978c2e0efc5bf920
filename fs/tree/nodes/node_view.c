#include "node_view.h"

#include "../control/control.h"
#include "sizes.h"

#include <string.h>

/* cmp, diff and cat read this much at a time; with the usual 4 KiB they are many times slower. */
enum { PREFERRED_READ_SIZE = 256 << 10 };

static uint64_t number_of(const MfsSession *session, uint64_t id, MfsViewId view)
{
    return session->inode_base + MFS_ROOT_INODE + id * MFS_VIEW_COUNT + view;
}

bool mfs_node_view_find(const MfsSession *session, uint64_t number, MfsNodeView *item,
                        GError **error)
{
    number -= session->inode_base + MFS_ROOT_INODE;
    *item = (MfsNodeView){mfs_tree_node(&session->tree, number / MFS_VIEW_COUNT),
                          number % MFS_VIEW_COUNT};
    return item->node || mfs_fail_errno(error, ENOENT, "a removed file");
}

bool mfs_node_view_find_folder(const MfsSession *session, uint64_t number, MfsNodeView *item,
                               GError **error)
{
    if (!mfs_node_view_find(session, number, item, error))
        return false;
    return mfs_node_is_folder(item->node) ||
           mfs_fail_errno(error, ENOTDIR, "%s", item->node->filename);
}

MfsNodeView mfs_node_view_of_child(const MfsSession *session, MfsViewId view, MfsNode *child)
{
    if (!child || child->hidden)
        return (MfsNodeView){0};
    bool shows = view == MFS_VIEW_RAW;
    if (child->kind == MFS_NODE_VIEW)
        return (MfsNodeView){session->tree.root, child->view};
    if (child->kind == MFS_NODE_SCRATCH || child->kind == MFS_NODE_NEW_TENSOR)
        shows = view == child->view;
    else if (child->kind == MFS_NODE_TENSOR)
        shows = shows || mfs_views[view]->shows(&child->entry->tensor);
    else if (child->kind == MFS_NODE_FOLDER)
        shows = true;
    return (MfsNodeView){shows ? child : NULL, view};
}

static const char *suffix_of(MfsViewId view)
{
    return mfs_views[view] && mfs_views[view]->suffix ? mfs_views[view]->suffix : "";
}

char *mfs_node_view_strip_suffix(MfsViewId view, const char *filename)
{
    const char *suffix = suffix_of(view);
    return g_str_has_suffix(filename, suffix)
               ? g_strndup(filename, strlen(filename) - strlen(suffix))
               : NULL;
}

static bool takes_suffix(const MfsNode *node)
{
    return node->kind == MFS_NODE_TENSOR || node->kind == MFS_NODE_NEW_TENSOR;
}

static MfsNode *suffixed_child(const MfsSession *session, MfsNodeView folder, const char *filename)
{
    g_autofree char *bare = mfs_node_view_strip_suffix(folder.view, filename);
    MfsNode *child = bare ? mfs_tree_child(&session->tree, folder.node, bare) : NULL;
    return child && takes_suffix(child) ? child : NULL;
}

char *mfs_node_view_filename(const MfsSession *session, MfsNodeView item)
{
    const MfsNode *node = item.node;
    if (node == session->tree.root && item.view != MFS_VIEW_RAW)
        return g_strdup(mfs_views[item.view]->name);
    if (takes_suffix(node))
        return g_strconcat(node->filename, suffix_of(item.view), NULL);
    /* In npy/, the tensor `a` takes the name of a folder `a.npy`, which gets the usual mark. */
    bool displaced =
        *suffix_of(item.view) && node->parent &&
        suffixed_child(session, (MfsNodeView){node->parent, item.view}, node->filename);
    return g_strconcat(node->filename, displaced ? "@" : "", NULL);
}

MfsNodeView mfs_node_view_lookup(const MfsSession *session, MfsNodeView folder,
                                 const char *filename)
{
    MfsNode *child = mfs_tree_child(&session->tree, folder.node, filename);
    if (!*suffix_of(folder.view))
        return mfs_node_view_of_child(session, folder.view, child);

    g_autofree char *unmarked = g_strndup(filename, MAX(strlen(filename), 1) - 1);
    MfsNode *candidates[] = {suffixed_child(session, folder, filename), child,
                             mfs_tree_child(&session->tree, folder.node, unmarked)};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        MfsNodeView item = mfs_node_view_of_child(session, folder.view, candidates[i]);
        g_autofree char *shown = item.node ? mfs_node_view_filename(session, item) : NULL;
        if (g_strcmp0(shown, filename) == 0)
            return item;
    }
    return (MfsNodeView){0};
}

char *mfs_node_view_path_below(MfsNodeView folder, const char *filename)
{
    g_autofree char *path = mfs_node_path_below(folder.node, filename);
    if (folder.view == MFS_VIEW_RAW)
        return g_steal_pointer(&path);
    return g_strconcat(".modelfs/", mfs_views[folder.view]->name, "/", path, NULL);
}

char *mfs_node_view_path(const MfsSession *session, MfsNodeView item)
{
    g_autofree char *filename = mfs_node_view_filename(session, item);
    return mfs_node_view_path_below((MfsNodeView){item.node->parent, item.view}, filename);
}

/* The text climbs no higher than the root, and no file name is "..", so it cannot leave the mount.
 */
char *mfs_node_view_link_text(const MfsSession *session, const MfsNode *link)
{
    const MfsNode *target = mfs_tree_node(&session->tree, link->extra->target);
    bool is_gone = !target || !mfs_node_is_attached(target);
    g_autofree char *rest = is_gone && link->entry ? mfs_filename_path_of(link->entry->target)
                                                   : g_strdup(link->extra->target_rest);
    if (is_gone)
        target = session->tree.root;

    GString *text = g_string_new(NULL);
    const MfsNode *common = link->parent ? link->parent : session->tree.root;
    for (; !mfs_node_holds(common, target); common = common->parent)
        g_string_append(text, "../");
    gssize climb = (gssize)text->len;
    for (; target != common; target = target->parent)
        g_string_insert(g_string_insert_c(text, climb, '/'), climb, target->filename);
    g_string_append(text, rest);
    if (!*rest && text->len > 0)
        g_string_truncate(text, text->len - 1);
    return g_string_free(text->len > 0 ? text : g_string_assign(text, "."), FALSE);
}

void mfs_node_view_prepare(MfsSession *session, MfsNodeView item)
{
    if (mfs_control_is_generated(item.node))
        mfs_control_refresh(session, item.node);
    else if (!mfs_sizes_is_known(session, item.node))
        mfs_sizes_measure(session, item.node->id);
}

bool mfs_node_view_find_prepared(MfsSession *session, uint64_t number, MfsNodeView *item,
                                 GError **error)
{
    if (!mfs_node_view_find(session, number, item, error))
        return false;
    mfs_node_view_prepare(session, *item);
    return mfs_node_view_find(session, number, item, error);
}

static uint64_t size_of(const MfsSession *session, MfsNodeView item)
{
    MfsNode *node = item.node;
    if (mfs_control_is_generated(node))
        return node->extra->text ? g_bytes_get_size(node->extra->text) : 0;
    if (node->kind == MFS_NODE_DOCUMENT)
        return mfs_sizes_get(node);
    if (node->kind == MFS_NODE_SCRATCH)
        return mfs_file_size(node->extra->scratch);
    if (node->kind == MFS_NODE_LINK) {
        g_autofree char *text = mfs_node_view_link_text(session, node);
        return strlen(text);
    }
    if (node->kind != MFS_NODE_TENSOR)
        return 0;
    if (!node->entry) /* removed and committed, but still open */
        return node->extra->opened_size;
    return item.view == MFS_VIEW_RAW ? mfs_sizes_get(node)
                                     : mfs_sizes_get_in_view(node, mfs_views[item.view]);
}

static bool can_change(MfsNodeView item)
{
    const MfsNode *node = item.node;
    if (node->kind == MFS_NODE_DOCUMENT)
        return mfs_control_is_generated(node);
    if (node->kind == MFS_NODE_REPORT)
        return node->extra->report->is_listed;
    return item.view <= MFS_VIEW_NPY;
}

static mode_t mode_of(const MfsSession *session, MfsNodeView item)
{
    mode_t allowed = session->identity.st_mode & (can_change(item) ? 0666 : 0444);
    if (item.node->kind == MFS_NODE_LINK)
        return S_IFLNK | ACCESSPERMS;
    return mfs_node_is_folder(item.node) ? S_IFDIR | allowed | (allowed & 0444) >> 2
                                         : S_IFREG | allowed;
}

static nlink_t links_of(const MfsSession *session, const MfsNode *node)
{
    const GPtrArray *all = node->entry ? mfs_session_hard_links(session, node->entry) : NULL;
    return all ? all->len : mfs_node_is_attached(node);
}

/* A commit can resize an object graph, which is a string; and hard links change each other. */
static bool changes_with_others(const MfsSession *session, const MfsEntry *entry)
{
    return session->mode == MFS_MODE_EDIT && entry &&
           (entry->tensor.dtype == MFS_DTYPE_STRING || mfs_session_hard_links(session, entry));
}

MfsInode mfs_node_view_describe(const MfsSession *session, MfsNodeView item)
{
    uint64_t size = size_of(session, item);
    size = MIN(size, INT64_MAX);
    const MfsNode *node = item.node;
    const MfsNodeExtra *extra = node->extra ? node->extra : &(const MfsNodeExtra){0};
    MfsInode inode = {.number = number_of(session, node->id, item.view),
                      .is_truncated = extra->truncating_handles > 0,
                      .draft_size = extra->draft_size};
    inode.stable = item.view == MFS_VIEW_RAW && extra->version == 0 &&
                   !extra->was_opened_to_write && !changes_with_others(session, node->entry) &&
                   mfs_sizes_is_known(session, node) &&
                   (node->kind == MFS_NODE_TENSOR || mfs_node_is_folder(node));

    struct timespec time = extra->version > 0 ? extra->mtime : session->identity.st_mtim;
    inode.stat = (struct stat){
        .st_ino =
            extra->first_link ? number_of(session, extra->first_link, item.view) : inode.number,
        .st_mode = mode_of(session, item),
        .st_nlink = links_of(session, node),
        .st_uid = session->identity.st_uid,
        .st_gid = session->identity.st_gid,
        .st_size = (off_t)size,
        .st_blksize = PREFERRED_READ_SIZE,
        .st_blocks = (blkcnt_t)((size + 511) / 512),
        .st_atim = time,
        .st_mtim = time,
        .st_ctim = time,
    };
    return inode;
}
