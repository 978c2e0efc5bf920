#include "control.h"

#include "../nodes/sizes.h"
#include "modelfs/base/json.h"
#include "modelfs/base/limits.h"
#include "modelfs/storage/hugging_face.h"
#include "reports.h"

const MfsView *const mfs_views[MFS_VIEW_COUNT] = {
    [MFS_VIEW_NPY] = &mfs_view_npy,
    [MFS_VIEW_STATS] = &mfs_view_stats,
    [MFS_VIEW_TEXT] = &mfs_view_text,
    [MFS_VIEW_PNG] = &mfs_view_png,
};

static const MfsReport shapes = {".shapes", mfs_report_shapes, .is_listed = true};
static const MfsReport reports[] = {
    {"collisions", mfs_report_collisions},
    {"info", mfs_report_info},
    {"log", mfs_report_log, .is_live = true},
    {"pending", mfs_report_pending},
    {"signatures", .write_unlocked = mfs_report_signatures},
    {"tensors.tsv", mfs_report_tensors, .needs_sizes = true},
};

static void add_report(MfsTree *tree, MfsNode *folder, const MfsReport *report)
{
    MfsNode *node = mfs_tree_add_named(tree, folder, MFS_NODE_REPORT, NULL, report->filename);
    mfs_node_extra(node)->report = report;
}

void mfs_control_build(MfsSession *session)
{
    MfsTree *tree = &session->tree;
    add_report(tree, tree->root, &shapes);
    session->control = mfs_tree_add_named(tree, tree->root, MFS_NODE_CONTROL, NULL, ".modelfs");
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++)
        add_report(tree, session->control, &reports[i]);
    for (MfsViewId view = MFS_VIEW_NPY; view < MFS_VIEW_COUNT; view++)
        mfs_tree_add_named(tree, session->control, MFS_NODE_VIEW, NULL, mfs_views[view]->name)
            ->view = view;
    mfs_tree_add_named(tree, session->control, MFS_NODE_CONTROL, NULL, "meta");
    mfs_control_bind_documents(session);
}

static void bind_document(MfsTree *tree, MfsNode *meta, const MfsDocument *document)
{
    g_autofree char *path = mfs_filename_path_of(document->name);
    g_auto(GStrv) filenames = g_strsplit(path, "/", -1);
    if (g_strv_length(filenames) > MFS_MAX_COMPONENTS)
        return;
    MfsNode *node = meta;
    for (char **filename = filenames; *filename && node->kind == MFS_NODE_CONTROL; filename++) {
        MfsNodeKind kind = filename[1] ? MFS_NODE_CONTROL : MFS_NODE_DOCUMENT;
        MfsNode *child = mfs_tree_child(tree, node, *filename);
        node = child ? child : mfs_tree_add_named(tree, node, kind, NULL, *filename);
    }
    if (node->kind == MFS_NODE_DOCUMENT && !mfs_node_extra(node)->document)
        node->extra->document = document;
}

void mfs_control_bind_documents(MfsSession *session)
{
    MfsTree *tree = &session->tree;
    MfsNode *meta = mfs_tree_child(tree, session->control, "meta");
    g_autoptr(GPtrArray) before = g_ptr_array_new();
    for (MfsNode *node = meta; (node = mfs_node_walk(meta, node));) {
        if (node->kind == MFS_NODE_DOCUMENT) {
            node->extra->document = NULL;
            g_ptr_array_add(before, node);
        }
    }
    const GPtrArray *documents = session->model->catalogue->documents;
    for (guint i = 0; i < documents->len; i++)
        bind_document(tree, meta, documents->pdata[i]);
    for (guint i = 0; i < before->len; i++)
        if (!((MfsNode *)before->pdata[i])->extra->document)
            mfs_tree_remove(tree, before->pdata[i]);
}

GBytes *mfs_control_render(const MfsSession *session, const MfsDocument *document, GError **error)
{
    const MfsModel *model = session->model;
    if (model->backend->render_document && !mfs_edits_is_empty(session->edits) &&
        !mfs_hugging_face_is_config(model, document))
        return model->backend->render_document(model, session->edits, document, error);
    GBytes *written = mfs_edits_document(session->edits, document);
    return written ? g_bytes_ref(written)
                   : mfs_data_load(&document->data, MFS_MAX_JSON_BYTES, error);
}

/* `edited` is the document with the held edits applied, or NULL if there are none. */
static GBytes *document_text(const MfsDocument *document, GBytes *edited, GError **error)
{
    g_autoptr(GBytes) text =
        edited ? g_bytes_ref(edited) : mfs_data_load(&document->data, MFS_MAX_JSON_BYTES, error);
    if (!text)
        return NULL;
    if (document->kind == MFS_DOCUMENT_TEXT)
        return g_steal_pointer(&text);
    if (document->kind == MFS_DOCUMENT_MODEL_NAME) {
        GString *line =
            g_string_new_len(g_bytes_get_data(text, NULL), (gssize)g_bytes_get_size(text));
        return g_string_free_to_bytes(g_string_append_c(line, '\n'));
    }
    /* JSON that is broken shows as it is, so that it can be mended. */
    g_autoptr(MfsJson) json = mfs_json_parse(text, NULL);
    return json ? mfs_json_indent(json) : g_steal_pointer(&text);
}

static GBytes *report_text(MfsSession *session, const MfsModel *model, const MfsReport *report,
                           GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    bool done = report->write ? report->write(session, out, error)
                              : report->write_unlocked(model, out, error);
    return done ? g_string_free_to_bytes(g_steal_pointer(&out)) : NULL;
}

bool mfs_control_is_generated(const MfsNode *node)
{
    return node->kind == MFS_NODE_REPORT ||
           (node->kind == MFS_NODE_DOCUMENT &&
            (!node->extra->document || node->extra->document->kind != MFS_DOCUMENT_PLAIN));
}

static GBytes *generate(MfsSession *session, const MfsReport *report, const MfsDocument *document,
                        GError **error)
{
    if (report && report->write)
        return report_text(session, session->model, report, error);
    if (!report && !document) {
        mfs_error_set_errno(error, ENOENT, "a removed file");
        return NULL;
    }
    g_autoptr(GBytes) edited = NULL;
    if (!report && !mfs_edits_is_empty(session->edits) &&
        !(edited = mfs_control_render(session, document, error)))
        return NULL;
    MfsModel *model = mfs_model_ref(session->model);
    pthread_mutex_unlock(&session->lock);
    GBytes *text = report ? report_text(session, model, report, error)
                          : document_text(document, edited, error);
    mfs_model_unref(model);
    pthread_mutex_lock(&session->lock);
    return text;
}

void mfs_control_refresh(MfsSession *session, MfsNode *node)
{
    const MfsReport *report = node->extra->report;
    const MfsDocument *document = node->extra->document;
    uint64_t id = node->id;
    if (node->extra->text && node->extra->text_epoch == session->epoch &&
        !(report && report->is_live))
        return;
    if (report && report->needs_sizes)
        mfs_sizes_measure(session, session->tree.root->id);
    uint64_t epoch = session->epoch;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) text = generate(session, report, document, &error);
    node = mfs_tree_node(&session->tree, id);
    if (!node || node->extra->text_epoch > epoch) /* another thread has made a newer text */
        return;
    MfsNodeExtra *extra = node->extra;
    g_bytes_unref(extra->text);
    g_clear_error(&extra->text_error);
    extra->text = g_steal_pointer(&text);
    extra->text_error = g_steal_pointer(&error);
    extra->text_epoch = epoch;
}

GBytes *mfs_control_text(const MfsNode *node, GError **error)
{
    if (!node->extra->text)
        g_propagate_error(error, g_error_copy(node->extra->text_error));
    return node->extra->text;
}
