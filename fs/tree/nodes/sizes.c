#include "sizes.h"

typedef struct {
    uint64_t id;
    MfsData data;
    uint64_t size;
} Measurement;

static const MfsData *stored_data(const MfsNode *node)
{
    if (node->kind == MFS_NODE_TENSOR && node->entry)
        return &node->entry->tensor.data;
    const MfsDocument *document = node->extra ? node->extra->document : NULL;
    return document && document->kind == MFS_DOCUMENT_PLAIN ? &document->data : NULL;
}

bool mfs_sizes_is_known(const MfsSession *session, const MfsNode *node)
{
    const MfsData *data = stored_data(node);
    return !data || data->size != MFS_SIZE_UNKNOWN ||
           (node->extra && node->extra->is_measured &&
            node->extra->measured_at_commit == session->commits);
}

uint64_t mfs_sizes_get(const MfsNode *node)
{
    const MfsData *data = stored_data(node);
    if (data && data->size != MFS_SIZE_UNKNOWN)
        return data->size;
    return node->extra ? node->extra->measured_size : 0;
}

uint64_t mfs_sizes_get_in_view(const MfsNode *node, const MfsView *view)
{
    MfsTensor tensor = node->entry->tensor;
    tensor.data.size = mfs_sizes_get(node);
    return view->size(&tensor);
}

/* An array of Measurement, or NULL if every size is known. */
static GArray *list_unknown(const MfsSession *session, uint64_t id)
{
    GArray *unknown = NULL;
    const MfsNode *top = mfs_tree_node(&session->tree, id);
    for (const MfsNode *node = top; node; node = mfs_node_walk(top, node)) {
        bool is_wanted = node == top || mfs_node_is_shown_tensor(node);
        if (!is_wanted || mfs_sizes_is_known(session, node))
            continue;
        if (!unknown)
            unknown = g_array_new(FALSE, FALSE, sizeof(Measurement));
        g_array_append_vals(unknown, &(Measurement){node->id, *stored_data(node)}, 1);
    }
    return unknown;
}

static void measure_unlocked(MfsSession *session, GArray *measurements)
{
    MfsModel *model = mfs_model_ref(session->model);
    pthread_mutex_unlock(&session->lock);
    for (guint i = 0; i < measurements->len; i++) {
        Measurement *measurement = &g_array_index(measurements, Measurement, i);
        measurement->size = mfs_data_size(&measurement->data);
    }
    mfs_model_unref(model);
    pthread_mutex_lock(&session->lock);
}

void mfs_sizes_measure(MfsSession *session, uint64_t id)
{
    /* A second round is needed only if a commit came during the first. */
    for (GArray *unknown; (unknown = list_unknown(session, id)); g_array_unref(unknown)) {
        uint64_t commits = session->commits;
        measure_unlocked(session, unknown);
        for (guint i = 0; commits == session->commits && i < unknown->len; i++) {
            const Measurement *measurement = &g_array_index(unknown, Measurement, i);
            MfsNode *node = mfs_tree_node(&session->tree, measurement->id);
            if (!node)
                continue;
            MfsNodeExtra *extra = mfs_node_extra(node);
            extra->is_measured = true;
            extra->measured_size = measurement->size;
            extra->measured_at_commit = commits;
        }
    }
}
