/* Looking at the tree: names, attributes and listings. */
#include "node_view.h"

#include "../control/control.h"
#include "modelfs/base/escape.h"

#include <linux/limits.h>
#include <string.h>

#define ATTRIBUTE_PREFIX "user.attr."

enum { MAX_SYMLINKS = 40, DOTS = 2 };

bool mfs_inode_stat(MfsSession *session, uint64_t number, MfsInode *inode, GError **error)
{
    MFS_LOCK_SCOPE(&session->lock);
    MfsNodeView item;
    if (!mfs_node_view_find_prepared(session, number, &item, error))
        return false;
    *inode = mfs_node_view_describe(session, item);
    return true;
}

bool mfs_inode_lookup(MfsSession *session, uint64_t folder, const char *filename, MfsInode *inode,
                      GError **error)
{
    MFS_LOCK_SCOPE(&session->lock);
    MfsNodeView item;
    if (!mfs_node_view_find_folder(session, folder, &item, error))
        return false;
    item = mfs_node_view_lookup(session, item, filename);
    if (!item.node)
        return mfs_fail_errno(error, ENOENT, "%s", filename);
    *inode = mfs_node_view_describe(session, item);
    return true;
}

static MfsNodeView follow(const MfsSession *session, MfsNodeView item, const char *path,
                          int *links_left)
{
    g_auto(GStrv) filenames = g_strsplit(path, "/", -1);
    for (char **filename = filenames; item.node && *filename; filename++) {
        MfsNodeView folder = item;
        if (g_str_equal(*filename, ".."))
            item.node = item.node->parent;
        else if (**filename && !g_str_equal(*filename, "."))
            item = mfs_node_view_lookup(session, folder, *filename);
        if (item.node && item.node->kind == MFS_NODE_LINK) {
            g_autofree char *text = mfs_node_view_link_text(session, item.node);
            item = --*links_left < 0 ? (MfsNodeView){0} : follow(session, folder, text, links_left);
        }
    }
    return item;
}

bool mfs_inode_resolve(MfsSession *session, const char *path, const MfsView *view, MfsInode *inode,
                       GError **error)
{
    MFS_LOCK_SCOPE(&session->lock);
    int links_left = MAX_SYMLINKS;
    MfsNodeView item = follow(session, (MfsNodeView){session->tree.root}, path, &links_left);
    if (!item.node) {
        g_set_error(error, MFS_SYSTEM_ERROR, ENOENT, "there is no tensor %s", path);
        return false;
    }
    if (view && (item.node->kind != MFS_NODE_TENSOR || !view->shows(&item.node->entry->tensor)))
        return mfs_fail(error, MFS_ERROR_USAGE,
                        "%s is not a tensor of numbers, so it has no %s view", path, view->name);
    while (view && mfs_views[item.view] != view)
        item.view = (item.view + 1) % MFS_VIEW_COUNT;
    *inode = mfs_node_view_describe(session, item);
    return true;
}

char *mfs_inode_readlink(MfsSession *session, uint64_t number, GError **error)
{
    MFS_LOCK_SCOPE(&session->lock);
    MfsNodeView item;
    return mfs_node_view_find(session, number, &item, error)
               ? mfs_node_view_link_text(session, item.node)
               : NULL;
}

typedef struct {
    MfsAttributeVisitor visit;
    void *context;
} Visitor;

static void visit_text(const Visitor *visitor, const char *name, const char *text)
{
    g_autofree char *safe = text ? mfs_printable(text) : NULL;
    if (safe)
        visitor->visit(visitor->context, name, safe, strlen(safe));
}

static void visit_ours(const Visitor *visitor, const MfsEntry *entry)
{
    if (entry->kind == MFS_ENTRY_TENSOR) {
        g_autoptr(GString) shape = g_string_new(NULL);
        mfs_shape_append(shape, entry->tensor.shape);
        visit_text(visitor, "user.modelfs.dtype", mfs_dtype_name(entry->tensor.dtype));
        visit_text(visitor, "user.modelfs.shape", shape->str);
    }
    visit_text(visitor, "user.modelfs.key", entry->key);
    visit_text(visitor, "user.modelfs.name", entry->variable_name);
}

/* One that the kernel cannot pass on would make every `cp -a` and `getfattr -d` fail. */
static void visit_stored(void *context, const char *name, const char *value, size_t size)
{
    const Visitor *visitor = context;
    g_autoptr(GString) full = g_string_new(ATTRIBUTE_PREFIX);
    mfs_escape_append(full, name, strlen(name), "%");
    if (full->len <= XATTR_NAME_MAX && size <= XATTR_SIZE_MAX)
        visitor->visit(visitor->context, full->str, value, size);
}

bool mfs_inode_attributes(MfsSession *session, uint64_t number, const char *prefix,
                          MfsAttributeVisitor visit, void *context, GError **error)
{
    Visitor visitor = {visit, context};
    g_autoptr(MfsModel) model = NULL;
    const MfsEntry *entry;
    {
        MFS_LOCK_SCOPE(&session->lock);
        MfsNodeView item;
        if (!mfs_node_view_find(session, number, &item, error))
            return false;
        entry = item.node->entry;
        if (item.view != MFS_VIEW_RAW || item.node->kind == MFS_NODE_LINK)
            return true;
        if (entry)
            visit_ours(&visitor, entry);
        if (entry ? !entry->added : item.node == session->tree.root)
            model = mfs_model_ref(session->model);
    }
    bool wanted = !*prefix || g_str_has_prefix(prefix, ATTRIBUTE_PREFIX);
    return !model || !wanted || !model->backend->attributes ||
           model->backend->attributes(model, entry, visit_stored, &visitor, error);
}

static void remember_children(const MfsSession *session, const MfsNode *folder, GArray *children)
{
    g_array_set_size(children, 0);
    for (const MfsNode *child = folder->first_child; child; child = mfs_node_next_sibling(child))
        if (child != session->control)
            g_array_append_val(children, child->id);
}

static MfsNodeView parent_of(const MfsSession *session, MfsNodeView folder)
{
    if (folder.node->parent)
        return (MfsNodeView){folder.node->parent, folder.view};
    return folder.view == MFS_VIEW_RAW ? folder : (MfsNodeView){session->control, MFS_VIEW_RAW};
}

static MfsNodeView item_at(const MfsSession *session, MfsNodeView folder, const GArray *children,
                           size_t position)
{
    if (position < DOTS)
        return position == 0 ? folder : parent_of(session, folder);
    MfsNode *child =
        mfs_tree_node(&session->tree, g_array_index(children, uint64_t, position - DOTS));
    bool still_there = child && child->parent == folder.node;
    return mfs_node_view_of_child(session, folder.view, still_there ? child : NULL);
}

void mfs_inode_list(MfsSession *session, uint64_t folder, GArray *children, size_t position,
                    MfsChildVisitor visit, void *context)
{
    MFS_LOCK_SCOPE(&session->lock);
    MfsNodeView top;
    if (!mfs_node_view_find_folder(session, folder, &top, NULL))
        return;
    if (position == 0 || children->len == 0)
        remember_children(session, top.node, children);
    for (; position < DOTS + children->len; position++) {
        MfsNodeView item = item_at(session, top, children, position);
        if (!item.node)
            continue;
        g_autofree char *filename =
            position < DOTS ? g_strndup("..", position + 1) : mfs_node_view_filename(session, item);
        MfsInode inode = mfs_node_view_describe(session, item);
        if (!visit(context, filename, &inode, position + 1))
            return;
    }
}
