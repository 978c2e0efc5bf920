/*
 * Writing. A close cannot be told from the close of a duplicate, and only a flush can report an
 * error. So a draft is stored at every flush, and retracted if a later write or flush fails.
 */
#include "handle_private.h"

#include "create.h"
#include "source.h"

static uint64_t version_of(const MfsHandle *handle)
{
    return handle->item.node->extra->version;
}

static bool start(MfsHandle *handle, bool keep_content, GError **error)
{
    MfsSession *session = handle->session;
    g_autoptr(MfsFile) file = mfs_folder_new_scratch(session->model->folder, error);
    if (!file)
        return false;
    if (keep_content) {
        g_autoptr(MfsSnapshot) present = mfs_handle_snapshot(handle, error);
        if (!present || !mfs_data_copy(mfs_snapshot_data(present), file, 0, error))
            return false;
    }
    MFS_LOCK_SCOPE(&session->lock);
    handle->draft.file = g_steal_pointer(&file);
    handle->draft.from_empty = !keep_content;
    handle->draft.version = version_of(handle);
    return true;
}

static void retract(MfsHandle *handle)
{
    MfsDraft *draft = &handle->draft;
    if (!draft->is_stored || draft->version != version_of(handle))
        return;
    mfs_store_retract(handle->session, handle->item, &draft->previous);
    draft->version = version_of(handle);
    draft->is_stored = false;
}

bool mfs_handle_wants_source(MfsHandle *handle)
{
    MFS_EDIT_SCOPE(handle->session);
    const MfsDraft *draft = &handle->draft;
    MfsNodeKind kind = handle->item.node->kind;
    return !draft->source && !draft->dirty && !draft->write_error &&
           (kind == MFS_NODE_NEW_TENSOR ||
            (kind == MFS_NODE_TENSOR && handle->item.view == MFS_VIEW_RAW));
}

void mfs_handle_set_source(MfsHandle *handle, MfsSource *source)
{
    MFS_EDIT_SCOPE(handle->session);
    mfs_source_free(handle->draft.source);
    handle->draft.source = source;
}

/* Too many bytes are refused in any case, but the source can tell why there are too many. */
static bool follow_source(const MfsHandle *handle, uint64_t end, GError **error)
{
    MfsSource *source = handle->draft.source;
    const MfsEntry *entry = handle->item.node->entry;
    if (!source)
        return true;
    source->written_end = MAX(source->written_end, end);
    return !entry || handle->item.view != MFS_VIEW_RAW || end <= entry->tensor.data.size ||
           mfs_source_check_agrees(source, handle->session->model, entry, error);
}

/* Checks a write (or with no bytes, a truncation to `offset`), and gives the file to make it in. */
static MfsFile *prepare(MfsHandle *handle, uint64_t offset, const void *bytes, size_t size,
                        GError **error)
{
    MfsDraft *draft = &handle->draft;
    MfsNode *node = handle->item.node;
    if (draft->write_error) {
        g_propagate_error(error, g_error_copy(draft->write_error));
        return NULL;
    }
    if (!handle->writable || !node->parent) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED,
                    "it has been removed or renamed into place");
        return NULL;
    }
    if (node->kind == MFS_NODE_SCRATCH)
        return node->extra->scratch;
    if (!follow_source(handle, offset + size, error) ||
        !mfs_store_check_piece(handle->session, handle->item, offset, bytes, size, error) ||
        (!draft->file && !start(handle, !draft->from_empty && offset + size > 0, error)))
        return NULL;
    draft->dirty = true;
    g_clear_error(&draft->refusal);
    return draft->file;
}

static void show_draft_size(MfsHandle *handle)
{
    MFS_LOCK_SCOPE(&handle->session->lock);
    if (handle->draft.counts_as_truncating && handle->draft.file)
        handle->item.node->extra->draft_size = mfs_file_size(handle->draft.file);
}

static bool fail_write(MfsHandle *handle, GError *cause, GError **error)
{
    if (!handle->draft.write_error) {
        handle->draft.write_error = g_error_copy(cause);
        retract(handle);
    }
    g_propagate_error(error, cause);
    return mfs_handle_fail(handle, "writing", error);
}

static bool store_draft(MfsHandle *handle, GError **error)
{
    MfsDraft *draft = &handle->draft;
    bool is_outdated = draft->version != version_of(handle);
    if (is_outdated && !draft->from_empty)
        return mfs_refuse(error, "another program has written it meanwhile; write it again");
    if (is_outdated || !draft->is_stored)
        mfs_previous_content_clear(&draft->previous);
    mfs_store_remember(handle->session, handle->item, &draft->previous);
    if (!mfs_store(handle->session, handle->item, draft->file, draft->source, error))
        return false;
    draft->version = version_of(handle);
    draft->is_stored = true;
    return true;
}

static bool flush(MfsHandle *handle, GError **error)
{
    MfsDraft *draft = &handle->draft;
    if (draft->dirty && !draft->write_error && !store_draft(handle, &draft->refusal))
        retract(handle);
    if (draft->dirty || draft->write_error)
        g_clear_pointer(&draft->source, mfs_source_free);
    draft->dirty = false;
    const GError *failure = draft->write_error ? draft->write_error : draft->refusal;
    if (!failure)
        return true;
    g_propagate_error(error, g_error_copy(failure));
    return mfs_handle_fail(handle, "writing", error);
}

/* A shell reports a failed write but not a failed close, and a name is whole at its newline. */
static bool completes_name(const MfsHandle *handle, const char *bytes, size_t size)
{
    const MfsDocument *document = handle->item.node->extra->document;
    return document && document->kind == MFS_DOCUMENT_MODEL_NAME && size > 0 &&
           bytes[size - 1] == '\n';
}

bool mfs_handle_write(MfsHandle *handle, uint64_t offset, const void *bytes, size_t size,
                      GError **error)
{
    MFS_EDIT_SCOPE(handle->session);
    GError *cause = NULL;
    MfsFile *file = prepare(handle, offset, bytes, size, &cause);
    if (!file || !mfs_file_write(file, offset, bytes, size, &cause))
        return fail_write(handle, cause, error);
    show_draft_size(handle);
    bool at_end = offset + size == mfs_file_size(file);
    return !(handle->draft.from_empty && at_end && completes_name(handle, bytes, size)) ||
           flush(handle, error);
}

bool mfs_handle_truncate(MfsHandle *handle, uint64_t size, GError **error)
{
    MFS_EDIT_SCOPE(handle->session);
    GError *cause = NULL;
    MfsFile *file = prepare(handle, size, NULL, 0, &cause);
    if (file && size < mfs_file_size(file))
        retract(handle);
    if (!file || !mfs_file_truncate(file, size, &cause))
        return fail_write(handle, cause, error);
    show_draft_size(handle);
    return true;
}

bool mfs_handle_flush(MfsHandle *handle, GError **error)
{
    if (!handle->writable)
        return true;
    MFS_EDIT_SCOPE(handle->session);
    return flush(handle, error);
}

void mfs_draft_close(MfsHandle *handle)
{
    MfsDraft *draft = &handle->draft;
    g_autoptr(GError) error = NULL;
    /* Writes through a mapping can follow the last flush. */
    if (draft->dirty && !draft->write_error && !flush(handle, &error))
        g_free(mfs_log_add_failure(handle->session->log, error));
    bool is_new = handle->item.node->kind == MFS_NODE_NEW_TENSOR;
    if (draft->from_empty && !draft->file && !draft->write_error && (handle->size > 0 || is_new)) {
        g_autofree char *path = mfs_node_view_path(handle->session, handle->item);
        mfs_session_log(handle->session, "refused: writing %s: nothing was written, so %s", path,
                        is_new ? "no tensor is added" : "it stays as it was");
    }
    mfs_create_abandon(handle->session, handle->item.node);
    mfs_previous_content_clear(&draft->previous);
    mfs_source_free(draft->source);
    mfs_file_unref(draft->file);
    g_clear_error(&draft->write_error);
    g_clear_error(&draft->refusal);
    MFS_LOCK_SCOPE(&handle->session->lock);
    handle->item.node->extra->truncating_handles -= draft->counts_as_truncating;
}
