/* ONNX's row of the table of formats. */
#include "onnx.h"

#include "modelfs/base/text.h"

#include <string.h>

enum { MAX_IR_VERSION = 63 }; /* far beyond today's */

static bool is_field_of_model(const MfsWireField *field)
{
    if (field->number == ONNX_MODEL_IR_VERSION)
        return field->type == PROTOBUF_C_WIRE_TYPE_VARINT && field->value >= 1 &&
               field->value <= MAX_IR_VERSION;
    if (field->number == ONNX_MODEL_VERSION)
        return field->type == PROTOBUF_C_WIRE_TYPE_VARINT;
    return field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED &&
           (field->number <= ONNX_MODEL_OPSET_IMPORT || field->number == ONNX_MODEL_METADATA_PROPS);
}

static bool has_onnx_suffix(const char *name)
{
    g_autofree char *suffix = mfs_text_suffix(name);
    return g_str_equal(suffix, ".onnx");
}

/*
 * With no magic number to go by, the head must hold a version and lead to the graph, or to a
 * doc_string that hides it. A file named .onnx needs only to start well, so that one which is cut
 * off is called so.
 */
static bool looks_like_model(const char *name, GBytes *head)
{
    MfsCursor cursor = mfs_cursor(g_bytes_get_data(head, NULL), g_bytes_get_size(head));
    bool has_version = false;
    while (!cursor.failed && cursor.left > 0) {
        MfsWireField field = mfs_wire_read_head(&cursor);
        if (cursor.failed || !is_field_of_model(&field))
            return false;
        has_version |= field.number == ONNX_MODEL_IR_VERSION;
        if (has_version && (has_onnx_suffix(name) || field.number == ONNX_MODEL_GRAPH ||
                            (field.number == ONNX_MODEL_DOC_STRING && field.value >= cursor.left)))
            return true;
        if (field.number == ONNX_MODEL_GRAPH)
            return has_onnx_suffix(name);
        if (field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            mfs_cursor_take(&cursor, field.value);
    }
    return false;
}

static bool claim_file(G_GNUC_UNUSED MfsFolder *folder, MfsFile *file, GBytes *head,
                       MfsClaim *claim, G_GNUC_UNUSED GError **error)
{
    if (looks_like_model(mfs_file_name(file), head))
        *claim = (MfsClaim){MFS_CLAIM_MODEL, g_strdup(mfs_file_name(file)),
                            .evidence = MFS_EVIDENCE_WEAK};
    return true;
}

static void close_model(void *state)
{
    MfsOnnx *onnx = state;
    g_ptr_array_unref(onnx->mentions);
    g_ptr_array_unref(onnx->symbols);
    g_hash_table_unref(onnx->values);
    g_ptr_array_unref(onnx->external);
    g_ptr_array_unref(onnx->interface);
    g_free(onnx);
}

static const MfsBackend backend = {
    .kind = "ONNX",
    .close = close_model,
    .describe = mfs_onnx_describe,
    .attributes = mfs_onnx_attributes,
    .signatures = mfs_onnx_signatures,
    .check_edit = mfs_onnx_check_edit,
    .warn_of_edit = mfs_onnx_warn_of_edit,
    .check_all_edits = mfs_onnx_check_all_edits,
    .stage = mfs_onnx_stage,
};

static bool open_model(MfsModel *model, GError **error)
{
    MfsOnnx *onnx = g_new(MfsOnnx, 1);
    *onnx = (MfsOnnx){
        .file = mfs_folder_open(model->folder, model->anchor, error),
        .mentions = g_ptr_array_new(),
        .symbols = g_ptr_array_new(),
        .values = g_hash_table_new(g_str_hash, g_str_equal),
        .external = g_ptr_array_new(),
        .interface = g_ptr_array_new(),
    };
    model->state = onnx;
    model->backend = &backend;
    if (!onnx->file || !mfs_onnx_read_graphs(model, error))
        return false;
    mfs_onnx_resolve(onnx, model->catalogue->arena);
    mfs_onnx_choose_separator(onnx);
    return mfs_onnx_add_entries(model, error);
}

const MfsFormat mfs_format_onnx = {
    .name = "ONNX",
    .suffixes = ".onnx",
    .yields_in_folder = true,
    .claim = claim_file,
    .open = open_model,
};
