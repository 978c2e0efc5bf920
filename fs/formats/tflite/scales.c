/* A value is scale * (stored - zero_point), with one pair, or one for each index of an axis. */
#include "tflite.h"

#include "modelfs/base/limits.h"
#include "modelfs/model/lazy_data.h"

#include <inttypes.h>
#include <string.h>

MfsFlatVector mfs_tflite_scales(MfsFlatReader *reader, uint64_t tensor)
{
    uint64_t quantization = mfs_flat_target(reader, tensor, TENSOR_QUANTIZATION);
    return mfs_flat_vector(reader, quantization, QUANTIZATION_SCALE, sizeof(float));
}

MfsFlatVector mfs_tflite_zero_points(MfsFlatReader *reader, uint64_t tensor)
{
    uint64_t quantization = mfs_flat_target(reader, tensor, TENSOR_QUANTIZATION);
    return mfs_flat_vector(reader, quantization, QUANTIZATION_ZERO_POINT, sizeof(int64_t));
}

static void append_list(GString *out, MfsFlatReader *reader, MfsFlatVector numbers)
{
    for (uint64_t i = 0; i < numbers.count && !reader->error; i++) {
        uint64_t bits = mfs_flat_number_at(reader, numbers, i);
        float scale;
        memcpy(&scale, &(uint32_t){(uint32_t)bits}, sizeof scale);
        g_string_append(out, i ? "," : "");
        if (numbers.width == sizeof scale)
            g_string_append_printf(out, "%.9g", (double)scale);
        else
            g_string_append_printf(out, "%" PRId64, (int64_t)bits);
        if (out->len > MFS_MAX_JSON_BYTES && !reader->error)
            g_set_error(&reader->error, MFS_ERROR, MFS_ERROR_LIMIT,
                        "its scales are past the limit of %d bytes", MFS_MAX_JSON_BYTES);
    }
}

bool mfs_tflite_attributes(const MfsModel *model, const MfsEntry *entry, MfsAttributeVisitor visit,
                           void *context, GError **error)
{
    if (!entry || !entry->origin)
        return true;
    MfsFlatReader reader = {((const MfsTflite *)model->state)->file};
    uint64_t tensor = ((const MfsTfliteTensor *)entry->origin)->table;
    MfsFlatVector scales = mfs_tflite_scales(&reader, tensor);
    g_autoptr(GString) text = g_string_new(NULL);
    if (scales.count > 0) {
        append_list(text, &reader, scales);
        visit(context, "scale", text->str, text->len);
        append_list(g_string_truncate(text, 0), &reader, mfs_tflite_zero_points(&reader, tensor));
        visit(context, "zero_point", text->str, text->len);
    }
    if (scales.count > 1) {
        uint64_t quantization = mfs_flat_target(&reader, tensor, TENSOR_QUANTIZATION);
        g_string_printf(text, "%" PRIu64,
                        mfs_flat_scalar(&reader, quantization, QUANTIZATION_DIMENSION, 4));
        visit(context, "quantized_dimension", text->str, text->len);
    }
    return mfs_flat_finish(&reader, error);
}

static void append_rows(GString *out, MfsFlatReader *reader, MfsFlatVector subgraphs,
                        uint64_t number)
{
    MfsFlatVector tensors = mfs_flat_vector(reader, mfs_flat_table_at(reader, subgraphs, number),
                                            SUBGRAPH_TENSORS, MFS_FLAT_POINTER);
    for (uint64_t i = 0; i < tensors.count && !reader->error; i++) {
        uint64_t tensor = mfs_flat_table_at(reader, tensors, i);
        MfsFlatVector scales = mfs_tflite_scales(reader, tensor);
        if (scales.count == 0)
            continue;
        g_string_append_printf(out, "%" PRIu64 "\t%" PRIu64 "\t", number, i);
        append_list(out, reader, scales);
        append_list(g_string_append_c(out, '\t'), reader, mfs_tflite_zero_points(reader, tensor));
        g_string_append_c(out, '\n');
    }
}

static GBytes *make_table(const void *tflite, GError **error)
{
    MfsFlatReader reader = {((const MfsTflite *)tflite)->file};
    g_autoptr(GString) out = g_string_new(NULL);
    MfsFlatVector subgraphs =
        mfs_flat_vector(&reader, mfs_flat_root(&reader), MODEL_SUBGRAPHS, MFS_FLAT_POINTER);
    for (uint64_t i = 0; i < subgraphs.count && !reader.error; i++)
        append_rows(out, &reader, subgraphs, i);
    return mfs_flat_finish(&reader, error) ? g_string_free_to_bytes(g_steal_pointer(&out)) : NULL;
}

void mfs_tflite_add_scales_document(MfsModel *model)
{
    mfs_catalogue_add_document(model->catalogue, MFS_DOCUMENT_PLAIN, "scales",
                               mfs_lazy_data(model->catalogue->arena, make_table, model->state));
}
