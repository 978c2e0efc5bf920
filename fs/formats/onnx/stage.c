/* Writes the edited model: a splice of its file, and a copy of each data file that changes. */
#include "onnx.h"

#include "modelfs/base/encode.h"
#include "modelfs/containers/protobuf/splice.h"

#include <string.h>

enum { LAST_IR_WITH_INITIALIZERS_AS_INPUTS = 3 };

typedef struct {
    const MfsModel *model;
    const MfsEdits *edits;
    MfsCommit *commit;
    MfsProtoSplice *splice;
    bool is_spliced;
    GHashTable *staged_data; /* a data file -> its staged copy */
    GError **error;
} Stage;

/* The bytes of the name that `mention` is to hold. */
static GString *new_name(const Stage *stage, const MfsOnnxMention *mention)
{
    const MfsEntry *entry = mention->leader->entry;
    g_autofree char *key = entry ? mfs_onnx_new_key(stage->model, stage->edits, entry, stage->error)
                                 : g_strdup(mention->name);
    return key ? mfs_onnx_raw_key(key) : NULL;
}

/* What can still mention an unused tensor is an input, a value_info or an annotation. */
static bool splice_mention(Stage *stage, const MfsOnnxMention *mention)
{
    MfsEntryEdit edit = mfs_onnx_edit_of(stage->edits, mention);
    stage->is_spliced |= edit.removed || edit.name;
    if (edit.removed) {
        mfs_proto_splice_remove(stage->splice,
                                mention->tensor ? mention->tensor->holder : mention->field.parent);
    } else if (edit.name) {
        g_autoptr(GString) name = new_name(stage, mention);
        if (!name)
            return false;
        mfs_proto_splice_set(stage->splice, &mention->field, name->str, name->len);
    }
    return true;
}

/* Appends the field `number`, and frees its `content`. */
static GString *append_message(GString *out, uint32_t number, GString *content)
{
    mfs_wire_append_head(out, number, content->len);
    g_string_append_len(out, content->str, (gssize)content->len);
    g_string_free(content, true);
    return out;
}

static GString *new_number_field(uint32_t number, uint64_t value)
{
    GString *field = g_string_new(NULL);
    mfs_encode_varint(field, number << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
    mfs_encode_varint(field, value);
    return field;
}

/* Appends a graph's input with the tensor's type and shape. Frees `name`. */
static void append_input(GString *out, GString *name, const MfsOnnxTensor *stored)
{
    GString *shape = g_string_new(NULL);
    for (int i = 0; i < stored->tensor.shape.rank; i++)
        append_message(shape, ONNX_SHAPE_DIM,
                       new_number_field(ONNX_DIM_VALUE, stored->tensor.shape.dims[i]));
    GString *tensor = new_number_field(ONNX_TENSOR_TYPE_ELEMENT, stored->type_code);
    append_message(tensor, ONNX_TENSOR_TYPE_SHAPE, shape);
    GString *info = append_message(g_string_new(NULL), ONNX_INFO_NAME, name);
    append_message(info, ONNX_INFO_TYPE,
                   append_message(g_string_new(NULL), ONNX_TYPE_TENSOR, tensor));
    append_message(out, ONNX_GRAPH_INPUT, info);
}

/* Old models need an input for each initializer, so duplicates that shared one get their own. */
static bool declare_parted_duplicates(Stage *stage, const MfsOnnxMention *input)
{
    const MfsOnnx *onnx = stage->model->state;
    if (onnx->ir_version > LAST_IR_WITH_INITIALIZERS_AS_INPUTS || input->scope != &onnx->main ||
        input->symbol->count[MFS_ONNX_INPUT] != 1)
        return true;
    g_autoptr(GString) inputs = g_string_new(NULL);
    for (const MfsOnnxMention *each = input->symbol->first[MFS_ONNX_STORED]; each;
         each = each->next) {
        if (each->tensor->is_constant || mfs_onnx_edit_of(stage->edits, each).removed ||
            mfs_onnx_stay_namesakes(stage->edits, each, input->leader))
            continue;
        GString *name = new_name(stage, each);
        if (!name)
            return false;
        append_input(inputs, name, each->tensor);
    }
    if (inputs->len > 0)
        mfs_proto_splice_insert(stage->splice, input->field.parent, inputs->str, inputs->len);
    return true;
}

static bool remove_fields(Stage *stage, const MfsProtoField *message, uint32_t number)
{
    const MfsOnnx *onnx = stage->model->state;
    g_autoptr(MfsProtoReader) reader =
        mfs_proto_reader_new(mfs_data_of_file(onnx->file), stage->model->anchor, stage->error);
    if (!reader)
        return false;
    MfsProtoWalk walk = mfs_proto_walk(reader, message, stage->error);
    for (MfsProtoField field; mfs_proto_next(&walk, &field);)
        if (field.number == number)
            mfs_proto_splice_remove(stage->splice, &field);
    return !walk.failed;
}

/* Values that had to be decoded become raw_data, which every reader takes for every number type. */
static bool overwrite_inline(Stage *stage, const MfsOnnxTensor *stored, const MfsData *values)
{
    MfsProtoField payload = stored->payload;
    if (!mfs_data_is_range(&stored->tensor.data)) {
        if (!remove_fields(stage, stored->message, payload.number))
            return false;
        payload.number = ONNX_TENSOR_RAW_DATA;
    }
    mfs_proto_splice_replace(stage->splice, &payload, *values);
    stage->is_spliced = true;
    return true;
}

static bool overwrite_external(Stage *stage, const MfsData *old, const MfsData *values)
{
    MfsFile *copy = g_hash_table_lookup(stage->staged_data, old->file);
    if (!copy) {
        copy = mfs_commit_replace(stage->commit, mfs_file_name(old->file), stage->error);
        if (!copy || !mfs_file_copy(copy, 0, old->file, 0, mfs_file_size(old->file), stage->error))
            return false;
        g_hash_table_insert(stage->staged_data, old->file, copy);
    }
    return mfs_data_copy(values, copy, old->offset, stage->error);
}

static bool stage_values(Stage *stage, const MfsOnnxMention *mention)
{
    MfsEntryEdit edit = mfs_onnx_edit_of(stage->edits, mention);
    const MfsOnnxTensor *stored = mention->tensor;
    if (!edit.values || edit.removed || edit.values->size == 0)
        return true;
    return stored->is_external ? overwrite_external(stage, &stored->tensor.data, edit.values)
                               : overwrite_inline(stage, stored, edit.values);
}

bool mfs_onnx_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit, GError **error)
{
    const MfsOnnx *onnx = model->state;
    g_autoptr(MfsProtoSplice) splice = mfs_proto_splice_new(mfs_data_of_file(onnx->file));
    g_autoptr(GHashTable) staged_data = g_hash_table_new(NULL, NULL);
    Stage stage = {model, edits, commit, splice, false, staged_data, error};
    for (guint i = 0; i < onnx->mentions->len; i++) {
        const MfsOnnxMention *mention = onnx->mentions->pdata[i];
        if (!splice_mention(&stage, mention) ||
            (mention->kind == MFS_ONNX_STORED && !stage_values(&stage, mention)) ||
            (mention->kind == MFS_ONNX_INPUT && !declare_parted_duplicates(&stage, mention)))
            return false;
    }
    if (!stage.is_spliced && g_hash_table_size(staged_data) > 0)
        return true;
    MfsFile *out = mfs_commit_replace(commit, model->anchor, error);
    return out && mfs_proto_splice_write(splice, out, error);
}
