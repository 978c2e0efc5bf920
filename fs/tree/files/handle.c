/* Opening and reading. */
#include "handle_private.h"

#include "../control/control.h"
#include "create.h"
#include "source.h"

#include <fcntl.h>

bool mfs_handle_fail(MfsHandle *handle, const char *doing, GError **error)
{
    MFS_LOCK_SCOPE(&handle->session->lock);
    g_autofree char *path = mfs_node_view_path(handle->session, handle->item);
    return mfs_fail_within(error, "%s %s: ", doing, path);
}

static MfsContent content_of(const MfsSession *session, MfsNodeView item)
{
    if (mfs_control_is_generated(item.node))
        return MFS_CONTENT_GENERATED;
    /* A rename keeps every tensor's bytes, but can change meta/attributes. */
    bool fixed = session->mode != MFS_MODE_EDIT && item.node->kind == MFS_NODE_TENSOR;
    return fixed ? MFS_CONTENT_FIXED : MFS_CONTENT_CHANGING;
}

static MfsHandle *new_handle(MfsSession *session, uint64_t number, GError **error)
{
    MFS_LOCK_SCOPE(&session->lock);
    MfsNodeView item;
    if (!mfs_node_view_find_prepared(session, number, &item, error))
        return NULL;
    if (mfs_node_is_folder(item.node)) {
        mfs_error_set_errno(error, EISDIR, "%s", *item.node->filename ? item.node->filename : "/");
        return NULL;
    }
    item.node->references++;
    if (session->mode == MFS_MODE_EDIT && item.node->kind == MFS_NODE_TENSOR)
        mfs_node_extra(item.node)->opened_size =
            (uint64_t)mfs_node_view_describe(session, item).stat.st_size;
    MfsHandle *handle = g_new(MfsHandle, 1);
    *handle = (MfsHandle){session, item, content_of(session, item)};
    return handle;
}

/* A report stays as it was opened, so that it reads whole. Only the log goes on, for `tail -f`. */
static bool is_outdated(const MfsHandle *handle)
{
    const MfsNode *node = handle->item.node;
    if (!handle->snapshot || node->kind == MFS_NODE_SCRATCH)
        return true;
    if (handle->content == MFS_CONTENT_GENERATED)
        return node->extra->report && node->extra->report->is_live;
    return handle->epoch != handle->session->epoch && node->parent;
}

MfsSnapshot *mfs_handle_snapshot(MfsHandle *handle, GError **error)
{
    g_autoptr(MfsSnapshot) outdated = NULL; /* may hold the last of a model: freed after the lock */
    MFS_LOCK_SCOPE(&handle->session->lock);
    if (handle->draft.file)
        return mfs_snapshot_of_file(handle->draft.file);
    if (is_outdated(handle)) {
        mfs_node_view_prepare(handle->session, handle->item);
        outdated = handle->snapshot;
        handle->snapshot = mfs_snapshot_take(handle->session, handle->item, error);
        handle->epoch = handle->session->epoch;
    }
    return handle->snapshot ? mfs_snapshot_ref(handle->snapshot) : NULL;
}

static bool begin_reading(MfsHandle *handle, GError **error)
{
    g_autoptr(MfsSnapshot) snapshot = mfs_handle_snapshot(handle, error);
    if (!snapshot || !mfs_snapshot_check_unchanged(snapshot, error))
        return false;
    const MfsData *data = mfs_snapshot_data(snapshot);
    handle->size = mfs_data_size(data);
    /* The kernel would send no read for an empty file, so then the open has to fail. */
    return handle->size > 0 || mfs_data_check_readable(data, error);
}

/* Needs `editing`. */
static bool begin_writing(MfsHandle *handle, int flags, GError **error)
{
    MfsNode *node = handle->item.node;
    if (node->kind == MFS_NODE_SCRATCH) {
        handle->writable = true;
        return !(flags & O_TRUNC) || mfs_file_truncate(node->extra->scratch, 0, error);
    }
    handle->writable = mfs_store_check_writable(handle->session, handle->item, error);
    handle->draft.from_empty = flags & O_TRUNC;
    MFS_LOCK_SCOPE(&handle->session->lock);
    if (!handle->writable)
        return false;
    /* From now on the kernel must not trust the size that it remembers. */
    mfs_node_extra(node)->was_opened_to_write = true;
    if (handle->draft.from_empty) {
        handle->draft.counts_as_truncating = true;
        node->extra->truncating_handles++;
        node->extra->draft_size = 0;
    }
    return true;
}

MfsHandle *mfs_handle_open(MfsSession *session, uint64_t number, int flags, GError **error)
{
    g_autoptr(MfsHandle) handle = new_handle(session, number, error);
    if (!handle)
        return NULL;
    if ((flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC)) {
        MFS_EDIT_SCOPE(session);
        if (!begin_writing(handle, flags, error)) {
            mfs_handle_fail(handle, "writing", error);
            return NULL;
        }
    }
    if (!begin_reading(handle, error)) {
        mfs_handle_fail(handle, "reading", error);
        return NULL;
    }
    return g_steal_pointer(&handle);
}

static bool create(MfsSession *session, uint64_t folder, const char *filename,
                   const MfsSource *source, MfsInode *inode, GError **error)
{
    MFS_EDIT_SCOPE(session);
    MfsNodeView item;
    if (!mfs_node_view_find_folder(session, folder, &item, error))
        return false;
    g_autofree char *path = mfs_node_view_path_below(item, filename);
    item.node = mfs_create_file(session, item, filename, source, error);
    if (!item.node)
        return mfs_fail_within(error, "creating %s: ", path);
    MFS_LOCK_SCOPE(&session->lock);
    mfs_node_extra(item.node)->was_opened_to_write = true;
    *inode = mfs_node_view_describe(session, item);
    inode->stat.st_size = 0;
    return true;
}

MfsHandle *mfs_handle_create(MfsSession *session, uint64_t folder, const char *filename,
                             MfsSource *source, MfsInode *inode, GError **error)
{
    g_autoptr(MfsSource) owned = source;
    if (!create(session, folder, filename, source, inode, error))
        return NULL;
    g_autoptr(MfsHandle) handle = mfs_handle_open(session, inode->number, O_RDWR | O_TRUNC, error);
    if (!handle || !source)
        return g_steal_pointer(&handle);
    /* No write follows for a tensor with no elements. */
    bool is_empty = mfs_data_size(&source->file) == 0;
    mfs_handle_set_source(handle, g_steal_pointer(&owned));
    return !is_empty || mfs_handle_truncate(handle, 0, error) ? g_steal_pointer(&handle) : NULL;
}

/* Only freeing the node needs `editing`, so most readers close without waiting for a commit. */
static void release_node(MfsSession *session, MfsNode *node)
{
    {
        MFS_LOCK_SCOPE(&session->lock);
        if (node->references > 1) {
            node->references--;
            return;
        }
    }
    MFS_EDIT_SCOPE(session);
    MFS_LOCK_SCOPE(&session->lock);
    mfs_tree_unref(&session->tree, node);
}

void mfs_handle_close(MfsHandle *handle)
{
    if (!handle)
        return;
    MfsSession *session = handle->session;
    if (handle->writable) {
        MFS_EDIT_SCOPE(session);
        mfs_draft_close(handle);
    }
    mfs_snapshot_unref(handle->snapshot);
    release_node(session, handle->item.node);
    g_free(handle);
}

MfsContent mfs_handle_content(const MfsHandle *handle)
{
    return handle->content;
}

uint64_t mfs_handle_size(const MfsHandle *handle)
{
    return handle->size;
}

bool mfs_handle_read(MfsHandle *handle, uint64_t offset, size_t *size, MfsRangeTaker take,
                     void *context, void **bytes, GError **error)
{
    g_autoptr(MfsSnapshot) snapshot = mfs_handle_snapshot(handle, error);
    if (!snapshot)
        return mfs_handle_fail(handle, "reading", error);
    const MfsData *data = mfs_snapshot_data(snapshot);
    uint64_t total = mfs_data_size(data);
    offset = MIN(offset, total);
    *size = MIN(*size, total - offset);

    g_autoptr(GError) cause = NULL;
    g_auto(MfsBorrowedFd) source = {-1};
    /* Spliced pages are copied only later, by when a patch may have changed them. */
    if (take && mfs_data_is_range(data) && handle->session->save_method == MFS_SAVE_BY_COPY)
        source = mfs_file_borrow_fd(data->file, NULL);
    if (source.fd < 0 || !take(context, source.fd, data->offset + offset, *size)) {
        *bytes = g_malloc(*size);
        mfs_data_read(data, offset, *bytes, *size, &cause);
    }
    /* Checked after the read, which a rewrite may have overlapped or made to fail. */
    if (!mfs_snapshot_check_unchanged(snapshot, error))
        return mfs_handle_fail(handle, "reading", error);
    if (!cause)
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return mfs_handle_fail(handle, "reading", error);
}
