/* What a model takes and gives. */
#include "tflite.h"

#include "modelfs/base/limits.h"

typedef struct {
    MfsFlatReader *reader;
    GString *out;
    const char *callable;
    MfsFlatVector tensors;
} Signature;

static const char *const directions[] = {"input", "output"};

/* `shape_signature` is there only if a length can vary, and has -1 for that length. */
static GString *describe_shape(MfsFlatReader *reader, uint64_t tensor)
{
    MfsFlatVector lengths = mfs_flat_vector(reader, tensor, TENSOR_SHAPE_SIGNATURE, 4);
    if (lengths.count == 0)
        lengths = mfs_flat_vector(reader, tensor, TENSOR_SHAPE, 4);
    GString *text = g_string_new("[");
    for (uint64_t axis = 0; axis < lengths.count && !reader->error; axis++)
        mfs_signature_append_length(text, (int32_t)mfs_flat_number_at(reader, lengths, axis));
    return g_string_append_c(text, ']');
}

static void append_row(const Signature *signature, const char *direction, const GString *name,
                       uint64_t tensor)
{
    MfsFlatReader *reader = signature->reader;
    g_autoptr(GString) shape = describe_shape(reader, tensor);
    mfs_signature_append(signature->out, signature->callable, direction, name->str,
                         mfs_dtype_name(mfs_tflite_dtype(reader, tensor)), shape->str);
    if (signature->out->len > MFS_MAX_JSON_BYTES && !reader->error)
        g_set_error(&reader->error, MFS_ERROR, MFS_ERROR_LIMIT,
                    "its signatures are past the limit of %d bytes", MFS_MAX_JSON_BYTES);
}

/* A signature has names of its own for the tensors. */
static void append_signature(MfsFlatReader *reader, MfsFlatVector subgraphs, uint64_t table,
                             GString *out)
{
    uint64_t subgraph =
        mfs_flat_table_at(reader, subgraphs, mfs_flat_scalar(reader, table, SIGNATURE_SUBGRAPH, 4));
    g_autoptr(GString) key = mfs_flat_string(reader, table, SIGNATURE_KEY);
    Signature signature = {reader, out, key->str,
                           mfs_flat_vector(reader, subgraph, SUBGRAPH_TENSORS, MFS_FLAT_POINTER)};
    for (unsigned side = 0; side < G_N_ELEMENTS(directions); side++) {
        MfsFlatVector maps =
            mfs_flat_vector(reader, table, SIGNATURE_INPUTS + side, MFS_FLAT_POINTER);
        for (uint64_t i = 0; i < maps.count && !reader->error; i++) {
            uint64_t map = mfs_flat_table_at(reader, maps, i);
            g_autoptr(GString) name = mfs_flat_string(reader, map, TENSOR_MAP_NAME);
            uint64_t index = mfs_flat_scalar(reader, map, TENSOR_MAP_INDEX, 4);
            append_row(&signature, directions[side], name,
                       mfs_flat_table_at(reader, signature.tensors, index));
        }
    }
}

/* Without signatures, the interpreter runs the first subgraph. */
static void append_subgraph(MfsFlatReader *reader, uint64_t subgraph, GString *out)
{
    g_autoptr(GString) key = mfs_flat_string(reader, subgraph, SUBGRAPH_NAME);
    Signature signature = {reader, out, key->len ? key->str : "main",
                           mfs_flat_vector(reader, subgraph, SUBGRAPH_TENSORS, MFS_FLAT_POINTER)};
    for (unsigned side = 0; side < G_N_ELEMENTS(directions); side++) {
        MfsFlatVector indexes = mfs_flat_vector(reader, subgraph, SUBGRAPH_INPUTS + side, 4);
        for (uint64_t i = 0; i < indexes.count && !reader->error; i++) {
            uint64_t tensor = mfs_flat_table_at(reader, signature.tensors,
                                                mfs_flat_number_at(reader, indexes, i));
            g_autoptr(GString) name = mfs_flat_string(reader, tensor, TENSOR_NAME);
            append_row(&signature, directions[side], name, tensor);
        }
    }
}

bool mfs_tflite_signatures(const MfsModel *model, GString *out, GError **error)
{
    MfsFlatReader reader = {((const MfsTflite *)model->state)->file};
    uint64_t root = mfs_flat_root(&reader);
    MfsFlatVector subgraphs = mfs_flat_vector(&reader, root, MODEL_SUBGRAPHS, MFS_FLAT_POINTER);
    MfsFlatVector signatures = mfs_flat_vector(&reader, root, MODEL_SIGNATURES, MFS_FLAT_POINTER);
    for (uint64_t i = 0; i < signatures.count && !reader.error; i++)
        append_signature(&reader, subgraphs, mfs_flat_table_at(&reader, signatures, i), out);
    if (signatures.count == 0 && subgraphs.count > 0)
        append_subgraph(&reader, mfs_flat_table_at(&reader, subgraphs, 0), out);
    return mfs_flat_finish(&reader, error);
}
