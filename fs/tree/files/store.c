#include "store.h"

#include "../control/control.h"
#include "../edits/agreement.h"
#include "modelfs/base/json.h"
#include "modelfs/base/limits.h"
#include "modelfs/base/text.h"
#include "modelfs/storage/hugging_face.h"
#include "source.h"

#include <inttypes.h>

enum { SMALL_SIZE = 1 << 20 };

static const MfsDocument *document_of(MfsNodeView item)
{
    return item.node->kind == MFS_NODE_DOCUMENT ? item.node->extra->document : NULL;
}

static bool check_tensor_writable(MfsSession *session, const MfsEntry *entry, GError **error)
{
    if (!mfs_agreement_check_overwritable(&entry->tensor, error))
        return false;
    /* The format is asked now, so that open() fails and not close(). */
    MfsEntryEdit edit = mfs_edits_get(session->edits, entry);
    edit.values = mfs_edits_values(session->edits, entry);
    mfs_session_set_edit(session, edit);
    bool allowed = mfs_session_check_entry_edit(session, entry, error);
    mfs_session_undo(session);
    return allowed;
}

bool mfs_store_check_writable(MfsSession *session, MfsNodeView item, GError **error)
{
    const MfsNode *node = item.node;
    const MfsDocument *document = document_of(item);
    if (!mfs_node_is_attached(node))
        return mfs_refuse(error, "it has been removed");
    if (document && document->kind != MFS_DOCUMENT_PLAIN &&
        (session->model->backend->accept_document ||
         mfs_hugging_face_is_config(session->model, document)))
        return mfs_session_check_mode(
            session, document->kind == MFS_DOCUMENT_MODEL_NAME ? MFS_MODE_RENAME : MFS_MODE_EDIT,
            error);
    if (node->kind == MFS_NODE_REPORT && node->extra->report->is_listed)
        return mfs_session_check_mode(session, MFS_MODE_EDIT, error);
    if (item.view > MFS_VIEW_NPY ||
        (node->kind != MFS_NODE_TENSOR && node->kind != MFS_NODE_NEW_TENSOR))
        return mfs_refuse(error, "this file only shows the model; what can be written are tensors, "
                                 "npy/, meta/name, meta/chat_template and meta/*.json");
    return mfs_session_check_mode(session, MFS_MODE_EDIT, error) &&
           (!node->entry || check_tensor_writable(session, node->entry, error));
}

static bool refuse_size(const MfsTensor *tensor, const char *written, GError **error)
{
    g_autoptr(GString) shape = g_string_new(NULL);
    mfs_shape_append(shape, tensor->shape);
    return mfs_refuse(error,
                      "wrong size: %s %s takes %" PRIu64 " bytes, but %s were written; the old "
                      "values are kept (a .npy file goes to /.modelfs/npy)",
                      mfs_dtype_name(tensor->dtype), shape->str, tensor->data.size, written);
}

/* /.shapes takes only its own text, so that `cp -r` of a whole tree works if the shapes agree. */
static bool check_same_text(MfsSession *session, MfsNode *node, uint64_t offset, const void *bytes,
                            size_t size, bool is_all, GError **error)
{
    MFS_LOCK_SCOPE(&session->lock);
    mfs_control_refresh(session, node);
    GBytes *text = mfs_control_text(node, error);
    if (!text)
        return false;
    size_t length;
    const char *own = g_bytes_get_data(text, &length);
    bool fits = is_all ? size == length : offset + size <= length;
    return (fits && (size == 0 || memcmp(own + offset, bytes, size) == 0)) ||
           mfs_refuse(error, "it only shows the model's paths, types and shapes, and these differ");
}

bool mfs_store_check_piece(MfsSession *session, MfsNodeView item, uint64_t offset,
                           const void *bytes, size_t size, GError **error)
{
    if (item.node->kind == MFS_NODE_REPORT)
        return check_same_text(session, item.node, offset, bytes, size, false, error);
    uint64_t end = offset + size;
    const MfsEntry *entry = item.node->entry;
    if (document_of(item) && end > MFS_MAX_JSON_BYTES)
        return mfs_refuse(error, "the limit is %d bytes of JSON", MFS_MAX_JSON_BYTES);
    if (entry && item.view == MFS_VIEW_RAW && end > entry->tensor.data.size)
        return refuse_size(&entry->tensor, "more", error);
    return true;
}

static bool keep_values(MfsSession *session, MfsFile *content, MfsData *values, GError **error)
{
    *values = mfs_data_of_file(content);
    return (values->size >= SMALL_SIZE && mfs_file_can_keep_scratch()) ||
           mfs_session_spool(session, values, values, error);
}

static void show_written(G_GNUC_UNUSED MfsSession *session, void *node)
{
    MfsNodeExtra *extra = mfs_node_extra(node);
    extra->version++;
    clock_gettime(CLOCK_REALTIME, &extra->mtime);
}

static bool store_values(MfsSession *session, MfsNode *node, MfsFile *content, GError **error)
{
    if (mfs_file_size(content) != node->entry->tensor.data.size) {
        g_autofree char *written = g_strdup_printf("%" PRIu64, mfs_file_size(content));
        return refuse_size(&node->entry->tensor, written, error);
    }
    MfsData values;
    if (!keep_values(session, content, &values, error))
        return false;
    g_autoptr(GPtrArray) entries = mfs_session_set_values(session, node->entry, &values);
    return mfs_session_check_entry_edits(session, entries, error) &&
           mfs_session_apply(session, show_written, node, error);
}

typedef struct {
    MfsNode *node;
    const MfsEntry *entry; /* NULL to make the node an MFS_NODE_NEW_TENSOR again */
} Addition;

static void show_addition(MfsSession *session, void *context)
{
    const Addition *addition = context;
    addition->node->kind = addition->entry ? MFS_NODE_TENSOR : MFS_NODE_NEW_TENSOR;
    addition->node->entry = addition->entry;
    show_written(session, addition->node);
}

/* The tensor's bytes are all of `content`. */
static bool store_new(MfsSession *session, MfsNode *node, const MfsTensor *tensor, MfsFile *content,
                      GError **error)
{
    g_autofree char *name = mfs_node_name(node);
    MfsEntry new = {MFS_ENTRY_TENSOR, .name = name, .tensor = *tensor};
    if (!keep_values(session, content, &new.tensor.data, error))
        return false;
    Addition addition = {node, mfs_session_add_entry(session, &new)};
    return mfs_session_check_entry_edit(session, addition.entry, error) &&
           mfs_session_apply(session, show_addition, &addition, error);
}

/* `like` is the tensor whose view `npy` is, or NULL to take the file's own dtype and shape. */
static bool store_npy(MfsSession *session, MfsNode *node, MfsFile *npy, const MfsTensor *like,
                      GError **error)
{
    g_autoptr(MfsFile) raw = mfs_folder_new_scratch(session->model->folder, error);
    MfsTensor tensor;
    uint64_t dims[MFS_MAX_RANK];
    if (!raw || !mfs_npy_import(npy, like, raw, &tensor, dims, error))
        return false;
    return node->entry ? store_values(session, node, raw, error)
                       : store_new(session, node, &tensor, raw, error);
}

static bool store_new_tensor(MfsSession *session, MfsNodeView item, MfsFile *content,
                             const MfsSource *source, GError **error)
{
    bool is_copy = false;
    if (source && !mfs_source_compare(source, content, &is_copy, error))
        return false;
    if (is_copy && source->view == MFS_VIEW_RAW)
        return mfs_agreement_check_copyable(&source->tensor, error) &&
               store_new(session, item.node, &source->tensor, content, error);
    if (item.view == MFS_VIEW_RAW)
        return mfs_refuse(error, MFS_NEW_TENSOR_NEEDS);
    /* Blocks cannot be made again from their values, so those stay the float32 of the view. */
    bool keeps_type = is_copy && mfs_dtype_info(source->tensor.dtype)->kind != MFS_KIND_BLOCK;
    return store_npy(session, item.node, content, keeps_type ? &source->tensor : NULL, error);
}

static bool store_tensor(MfsSession *session, MfsNodeView item, MfsFile *content,
                         const MfsSource *source, GError **error)
{
    const MfsEntry *entry = item.node->entry;
    if (!entry)
        return store_new_tensor(session, item, content, source, error);
    if (item.view == MFS_VIEW_NPY)
        return store_npy(session, item.node, content, &entry->tensor, error);
    return mfs_source_check_overwrite(source, session->model, entry, content, error) &&
           store_values(session, item.node, content, error);
}

/* The form in which a format takes a document: text, a bare name, or JSON with no white space. */
static GBytes *normalise(const MfsDocument *document, GBytes *written, GError **error)
{
    g_autoptr(GBytes) text = mfs_text_without_byte_order_mark(written);
    if (document->kind == MFS_DOCUMENT_TEXT)
        return g_steal_pointer(&text);
    if (document->kind == MFS_DOCUMENT_JSON) {
        g_autoptr(MfsJson) json = mfs_json_parse(text, error);
        return json ? mfs_json_compact(json) : NULL;
    }
    size_t size;
    const char *name = g_bytes_get_data(text, &size);
    while (size > 0 && (name[size - 1] == '\n' || name[size - 1] == '\r'))
        size--;
    GString *bare = g_string_new_len(name, (gssize)size);
    return g_string_free_to_bytes(bare);
}

static void set_document(MfsSession *session, const MfsDocument *document, GBytes *text)
{
    MFS_LOCK_SCOPE(&session->lock);
    mfs_edits_set_document(session->edits, document, text);
    session->epoch++;
}

static bool store_document(MfsSession *session, MfsNode *node, MfsFile *content, GError **error)
{
    const MfsModel *model = session->model;
    const MfsDocument *document = node->extra->document;
    g_autoptr(GBytes) written = mfs_file_load(content, 0, mfs_file_size(content), error);
    g_autoptr(GBytes) text = written ? normalise(document, written, error) : NULL;
    if (!text)
        return false;
    g_autoptr(GBytes) shown = mfs_control_render(session, document, NULL);
    g_autoptr(GBytes) present = shown ? normalise(document, shown, NULL) : NULL;
    if (present && g_bytes_equal(present, text))
        return true;
    bool is_config = mfs_hugging_face_is_config(model, document);
    g_autoptr(GBytes) accepted =
        is_config ? mfs_hugging_face_accept_config(text, error)
                  : model->backend->accept_document(model, session->edits, document, text, error);
    if (!accepted)
        return false;
    uint64_t commits = session->commits;
    set_document(session, document, accepted);
    if (is_config)
        mfs_hugging_face_warn(model, session->edits, NULL, session->warnings);
    if (mfs_session_apply(session, show_written, node, error))
        return true;
    if (commits == session->commits)
        set_document(session, document, NULL);
    return false;
}

static bool store(MfsSession *session, MfsNodeView item, MfsFile *content, const MfsSource *source,
                  GError **error)
{
    if (!mfs_store_check_writable(session, item, error) ||
        !mfs_store_check_piece(session, item, mfs_file_size(content), NULL, 0, error))
        return false;
    if (item.node->kind == MFS_NODE_REPORT) {
        g_autoptr(GBytes) text = mfs_file_load(content, 0, mfs_file_size(content), error);
        return text && check_same_text(session, item.node, 0, g_bytes_get_data(text, NULL),
                                       g_bytes_get_size(text), true, error);
    }
    if (document_of(item))
        return store_document(session, item.node, content, error);
    return store_tensor(session, item, content, source, error);
}

bool mfs_store(MfsSession *session, MfsNodeView item, MfsFile *content, const MfsSource *source,
               GError **error)
{
    /* A parse error is in the user's file, so it is a refusal and no damage to the model. */
    if (!store(session, item, content, source, error))
        return mfs_fail_as_refusal(error);
    g_autofree char *path = mfs_node_view_path(session, item);
    mfs_session_log(session, "wrote %s", path);
    return true;
}

void mfs_previous_content_clear(MfsPreviousContent *previous)
{
    mfs_file_unref(previous->values.file);
    g_bytes_unref(previous->text);
    *previous = (MfsPreviousContent){0};
}

void mfs_store_remember(const MfsSession *session, MfsNodeView item, MfsPreviousContent *previous)
{
    if (previous->valid && previous->commits == session->commits)
        return;
    mfs_previous_content_clear(previous);
    const MfsEntry *entry = item.node->entry;
    const MfsData *values = entry ? mfs_edits_get(session->edits, entry).values : NULL;
    GBytes *text = document_of(item) ? mfs_edits_document(session->edits, document_of(item)) : NULL;
    *previous = (MfsPreviousContent){.valid = true,
                                     .added = item.node->kind == MFS_NODE_NEW_TENSOR,
                                     .text = text ? g_bytes_ref(text) : NULL,
                                     .commits = session->commits};
    if (values)
        previous->values =
            mfs_data_of_range(mfs_file_ref(values->file), values->offset, values->size);
}

void mfs_store_retract(MfsSession *session, MfsNodeView item, MfsPreviousContent *previous)
{
    MfsNode *node = item.node;
    bool possible = previous->valid && previous->commits == session->commits;
    if (possible && document_of(item)) {
        set_document(session, document_of(item), previous->text);
    } else if (possible && node->entry && previous->added) {
        mfs_session_set_edit(session, (MfsEntryEdit){.entry = node->entry, .removed = true});
        mfs_session_apply(session, show_addition, &(Addition){node, NULL}, NULL);
    } else if (possible && node->entry) {
        g_ptr_array_unref(mfs_session_set_values(session, node->entry,
                                                 previous->values.file ? &previous->values : NULL));
        mfs_session_apply(session, show_written, node, NULL);
    }
    mfs_previous_content_clear(previous);
}
