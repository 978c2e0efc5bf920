/* Reads the description of a tensor, and finds where its values lie. */
#include "parser.h"
#include "types.h"

#include "modelfs/base/limits.h"

#include <inttypes.h>
#include <string.h>

enum { LOCATION_EXTERNAL = 1, MAX_VARINT_BYTES = 10 };

typedef struct {
    uint64_t dims[MFS_MAX_RANK];
    int rank;
} Dims;

/* The fields of one number that could hold the values. */
typedef struct {
    MfsProtoField first;
    uint64_t count;
    uint64_t bytes;
} TypedFields;

static bool refuse_rank(GError **error)
{
    return mfs_fail(error, MFS_ERROR_LIMIT, "a tensor's rank is past the limit of %d",
                    MFS_MAX_RANK);
}

static bool add_dim(Dims *dims, uint64_t dim, GError **error)
{
    if (dims->rank == MFS_MAX_RANK)
        return refuse_rank(error);
    dims->dims[dims->rank++] = dim;
    return dim <= INT64_MAX || mfs_damaged(error, "a tensor has a dimension that is not valid");
}

/* Like any repeated number, the dimensions come one to a field or packed. */
static bool read_dims(MfsOnnxParser *parser, const MfsProtoField *field, Dims *dims)
{
    if (!mfs_proto_has_content(field))
        return add_dim(dims, field->value, parser->error);
    if (mfs_proto_content_size(field) > (uint64_t)MFS_MAX_RANK * MAX_VARINT_BYTES)
        return refuse_rank(parser->error);
    const uint8_t *bytes = mfs_proto_peek(parser->reader, field, parser->error);
    if (!bytes)
        return false;
    for (MfsCursor packed = mfs_cursor(bytes, mfs_proto_content_size(field)); packed.left > 0;) {
        uint64_t dim = mfs_cursor_varint(&packed);
        if (!add_dim(dims, packed.failed ? UINT64_MAX : dim, parser->error))
            return false;
    }
    return true;
}

/* Sets the shape, and gives the bytes that it calls for, if the type says. */
static bool set_shape(MfsOnnxParser *parser, MfsTensor *tensor, const Dims *dims, uint64_t *size)
{
    size_t dims_size = dims->rank * sizeof *dims->dims;
    tensor->shape =
        (MfsShape){dims->rank, memcpy(mfs_onnx_alloc(parser, dims_size), dims->dims, dims_size)};
    if (!mfs_tensor_size(tensor->dtype, tensor->shape, size, parser->error))
        return mfs_fail_within(parser->error, "a tensor is damaged: ");
    if (mfs_dtype_info(tensor->dtype)->block_bytes == 0)
        *size = MFS_SIZE_UNKNOWN;
    return true;
}

static bool read_fields(MfsOnnxParser *parser, MfsOnnxTensor *stored, Dims *dims,
                        TypedFields *typed)
{
    MfsProtoWalk walk = mfs_onnx_walk(parser, stored->message);
    for (MfsProtoField field; mfs_onnx_next(parser, &walk, &field);) {
        bool has_content = mfs_proto_has_content(&field);
        if (field.number == ONNX_TENSOR_DIMS) {
            walk.failed = !read_dims(parser, &field, dims);
        } else if (field.number == ONNX_TENSOR_DATA_TYPE && !has_content) {
            stored->type_code = (uint32_t)field.value;
        } else if (field.number == ONNX_TENSOR_DATA_LOCATION && !has_content) {
            stored->is_external = field.value == LOCATION_EXTERNAL;
        } else if (field.number == ONNX_TENSOR_NAME && has_content) {
            stored->name = field;
        } else if (field.number == ONNX_TENSOR_RAW_DATA && has_content) {
            stored->payload = field;
        } else if (field.number <= ONNX_TENSOR_UINT64_DATA) {
            if (typed[field.number].count++ == 0)
                typed[field.number].first = field;
            typed[field.number].bytes += field.end - field.start;
        }
    }
    return !walk.failed;
}

static MfsData payload_range(MfsOnnxParser *parser, const MfsOnnxTensor *stored, uint64_t size)
{
    uint64_t found = mfs_proto_content_size(&stored->payload);
    if (found != size && size != MFS_SIZE_UNKNOWN)
        return mfs_onnx_unreadable(
            parser, size, "it has %" PRIu64 " bytes, but its type and shape call for %" PRIu64,
            found, size);
    return mfs_data_of_range(parser->onnx->file, stored->payload.content, found);
}

/* Given both kinds of field, onnxruntime takes raw_data. */
static MfsData inline_data(MfsOnnxParser *parser, MfsOnnxTensor *stored, const TypedFields *typed,
                           uint64_t size)
{
    MfsDtype dtype = stored->tensor.dtype;
    if (stored->payload.number && dtype != MFS_DTYPE_STRING)
        return payload_range(parser, stored, size);
    if (dtype == MFS_DTYPE_OPAQUE)
        return mfs_onnx_unreadable(parser, 0, "its type, number %" PRIu32 ", is unknown",
                                   stored->type_code);
    stored->payload = typed->first;
    bool is_float = typed->first.number == ONNX_TENSOR_FLOAT_DATA ||
                    typed->first.number == ONNX_TENSOR_DOUBLE_DATA;
    if (typed->count == 0 && mfs_shape_count(stored->tensor.shape) == 0)
        return (MfsData){0};
    if (typed->count == 1 && is_float && mfs_proto_has_content(&typed->first))
        return payload_range(parser, stored, size);
    if (typed->count == 0 || (dtype != MFS_DTYPE_STRING && size > typed->bytes * sizeof(uint64_t)))
        return mfs_onnx_unreadable(parser, size, "it has fewer values than its shape calls for");
    return mfs_onnx_typed_data(parser, stored, size);
}

MfsOnnxTensor *mfs_onnx_read_tensor(MfsOnnxParser *parser, const MfsProtoField *field)
{
    MfsOnnxTensor *stored = mfs_onnx_alloc(parser, sizeof *stored);
    stored->holder = stored->message = mfs_onnx_keep(parser, field);
    Dims dims = {0};
    TypedFields typed[ONNX_TENSOR_UINT64_DATA + 1] = {0};
    if (!read_fields(parser, stored, &dims, typed))
        return NULL;
    MfsOnnxType type = mfs_onnx_type(stored->type_code);
    stored->tensor.dtype = type.dtype;
    uint64_t size;
    if (!set_shape(parser, &stored->tensor, &dims, &size))
        return NULL;
    stored->is_external &= type.dtype != MFS_DTYPE_STRING;
    if (stored->is_external)
        return mfs_onnx_locate_external(parser, stored, size) ? stored : NULL;
    stored->tensor.data = inline_data(parser, stored, &typed[type.typed_field], size);
    return stored;
}

MfsOnnxTensor *mfs_onnx_read_sparse(MfsOnnxParser *parser, const MfsProtoField *field)
{
    static const MfsOnnxTensor absent = {0};
    const MfsOnnxTensor *values = &absent;
    const MfsOnnxTensor *indices = &absent;
    Dims dims = {0};
    MfsProtoWalk walk = mfs_onnx_walk(parser, mfs_onnx_keep(parser, field));
    for (MfsProtoField part; mfs_onnx_next(parser, &walk, &part);) {
        if (part.number == ONNX_SPARSE_DIMS)
            walk.failed = !read_dims(parser, &part, &dims);
        else if (part.number == ONNX_SPARSE_VALUES && mfs_proto_has_content(&part))
            values = mfs_onnx_read_tensor(parser, &part);
        else if (part.number == ONNX_SPARSE_INDICES && mfs_proto_has_content(&part))
            indices = mfs_onnx_read_tensor(parser, &part);
        if (!values || !indices)
            return NULL;
    }
    MfsOnnxTensor *stored = mfs_onnx_alloc(parser, sizeof *stored);
    *stored = (MfsOnnxTensor){
        .tensor.dtype = values->tensor.dtype,
        .type_code = values->type_code,
        .message = walk.message,
        .holder = walk.message,
        .name = values->name,
        .is_sparse = true,
    };
    uint64_t size;
    if (walk.failed || !set_shape(parser, &stored->tensor, &dims, &size))
        return NULL;
    stored->tensor.data =
        mfs_onnx_sparse_data(parser, stored->tensor.shape, size, &values->tensor, &indices->tensor);
    return stored;
}
