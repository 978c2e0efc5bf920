#include "snapshot.h"

#include "../control/control.h"
#include "../nodes/sizes.h"
#include "modelfs/base/limits.h"

#include <stdatomic.h>
#include <string.h>

struct MfsSnapshot {
    atomic_int references;
    MfsData data;
    /* What `data` depends on. */
    MfsModel *model;
    MfsTensor tensor;
    uint64_t dims[MFS_MAX_RANK];
    const MfsView *view;
    pthread_mutex_t making; /* guards `text`, if the view is read whole */
    GBytes *text;
};

static bool read_view(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    MfsSnapshot *snapshot = source;
    if (!snapshot->view->read_whole)
        return snapshot->view->read(&snapshot->tensor, offset, buffer, size, error);
    MFS_LOCK_SCOPE(&snapshot->making);
    if (!snapshot->text) {
        g_autofree void *whole = g_malloc(snapshot->data.size);
        if (!snapshot->view->read(&snapshot->tensor, 0, whole, snapshot->data.size, error))
            return false;
        snapshot->text = g_bytes_new_take(g_steal_pointer(&whole), snapshot->data.size);
    }
    memcpy(buffer, (const char *)g_bytes_get_data(snapshot->text, NULL) + offset, size);
    return true;
}

static MfsSnapshot *new_snapshot(MfsData data)
{
    MfsSnapshot *snapshot = g_new0(MfsSnapshot, 1);
    snapshot->references = 1;
    pthread_mutex_init(&snapshot->making, NULL);
    snapshot->data = snapshot->tensor.data = data;
    if (data.file)
        mfs_file_ref(data.file);
    return snapshot;
}

static void put_in_view(MfsSnapshot *snapshot, const MfsNode *node, const MfsView *view)
{
    const MfsTensor *tensor = &node->entry->tensor;
    static const MfsDecoder through_view = {.read = read_view};
    for (int i = 0; i < tensor->shape.rank; i++)
        snapshot->dims[i] = tensor->shape.dims[i];
    snapshot->tensor.dtype = tensor->dtype;
    snapshot->tensor.shape = (MfsShape){tensor->shape.rank, snapshot->dims};
    snapshot->view = view;
    snapshot->data = (MfsData){.size = mfs_sizes_get_in_view(node, view),
                               .decoder = &through_view,
                               .source = snapshot,
                               .unreadable = snapshot->data.unreadable};
}

MfsSnapshot *mfs_snapshot_of_file(MfsFile *file)
{
    return new_snapshot(mfs_data_of_file(file));
}

MfsSnapshot *mfs_snapshot_take(MfsSession *session, MfsNodeView item, GError **error)
{
    MfsNode *node = item.node;
    if (mfs_control_is_generated(node)) {
        GBytes *text = mfs_control_text(node, error);
        MfsSnapshot *snapshot = text ? new_snapshot(mfs_data_of_bytes(text)) : NULL;
        if (snapshot)
            snapshot->text = g_bytes_ref(text);
        return snapshot;
    }
    if (node->kind == MFS_NODE_SCRATCH)
        return mfs_snapshot_of_file(node->extra->scratch);
    if (node->kind != MFS_NODE_DOCUMENT && !node->entry)
        return new_snapshot((MfsData){0});

    MfsSnapshot *snapshot = new_snapshot(
        node->entry ? *mfs_edits_values(session->edits, node->entry) : node->extra->document->data);
    snapshot->model = mfs_model_ref(session->model);
    if (node->entry && item.view != MFS_VIEW_RAW)
        put_in_view(snapshot, node, mfs_views[item.view]);
    return snapshot;
}

MfsSnapshot *mfs_snapshot_ref(MfsSnapshot *snapshot)
{
    snapshot->references++;
    return snapshot;
}

void mfs_snapshot_unref(MfsSnapshot *snapshot)
{
    if (!snapshot || --snapshot->references > 0)
        return;
    g_bytes_unref(snapshot->text);
    mfs_file_unref(snapshot->tensor.data.file);
    mfs_model_unref(snapshot->model);
    pthread_mutex_destroy(&snapshot->making);
    g_free(snapshot);
}

const MfsData *mfs_snapshot_data(const MfsSnapshot *snapshot)
{
    return &snapshot->data;
}

bool mfs_snapshot_check_unchanged(const MfsSnapshot *snapshot, GError **error)
{
    if (mfs_data_is_range(&snapshot->tensor.data))
        return mfs_file_check_unchanged(snapshot->tensor.data.file, error);
    return !snapshot->model || mfs_folder_check_readable(snapshot->model->folder, error);
}
