/* Tensors whose values lie in a data file, at a place that the model gives as text. */
#include "parser.h"

#include <inttypes.h>
#include <string.h>

/* Each is "" if the tensor does not give it. */
typedef struct {
    const char *location;
    const char *offset;
    const char *length;
} Place;

static bool read_place(MfsOnnxParser *parser, const MfsOnnxTensor *stored, Place *place)
{
    *place = (Place){"", "", ""};
    MfsProtoWalk walk = mfs_onnx_walk(parser, stored->message);
    for (MfsProtoField pair; mfs_proto_next_numbered(&walk, ONNX_TENSOR_EXTERNAL_DATA, &pair);) {
        const char *key = mfs_onnx_text_in(parser, &pair, ONNX_PAIR_KEY);
        const char *value = key ? mfs_onnx_text_in(parser, &pair, ONNX_PAIR_VALUE) : NULL;
        if (!value)
            return false;
        if (g_str_equal(key, "location"))
            place->location = value;
        else if (g_str_equal(key, "offset"))
            place->offset = value;
        else if (g_str_equal(key, "length"))
            place->length = value;
    }
    return !walk.failed;
}

/* The location as a name in the folder: without "./", and with '/' for Windows's separator. */
static char *file_name_of(MfsFolder *folder, const char *location)
{
    g_autoptr(GString) raw = mfs_onnx_raw_key(location);
    if (strchr(raw->str, '\\') && !mfs_folder_has(folder, raw->str))
        g_strdelimit(raw->str, "\\", '/');
    GString *name = g_string_new(*raw->str == '/' ? "/" : "");
    g_auto(GStrv) components = g_strsplit(raw->str, "/", -1);
    const char *separator = "";
    for (char **component = components; *component; component++) {
        if (**component && !g_str_equal(*component, ".")) {
            g_string_append_printf(name, "%s%s", separator, *component);
            separator = "/";
        }
    }
    return g_string_free(name, false);
}

static MfsFile *open_data_file(MfsModel *model, const char *location, GError **error)
{
    g_autofree char *name = file_name_of(model->folder, location);
    if (!g_str_equal(name, model->anchor))
        return mfs_folder_open_named_by(model->folder, name, model->anchor, error);
    g_set_error(error, MFS_ERROR, MFS_ERROR_UNSUPPORTED, "%s is the model's own file", name);
    return NULL;
}

/* The model still opens, but read-only: an edited copy would lack the file. */
static MfsData note_unopened(MfsOnnxParser *parser, uint64_t size, const GError *cause)
{
    MfsModel *model = parser->model;
    MfsData data = mfs_onnx_unreadable(parser, size, "cannot use a data file: %s", cause->message);
    if (!model->why_read_only) {
        model->why_read_only = data.unreadable;
        mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_DEFECT, NULL, "%s",
                                  data.unreadable);
    }
    return data;
}

static bool parse_number(const char *text, guint64 *number)
{
    *number = 0;
    return !*text || g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, number, NULL);
}

/* Without a length, or with one of 0, onnxruntime goes by the type and the shape. */
static MfsData range_at(MfsOnnxParser *parser, MfsFile *file, const Place *place, uint64_t size)
{
    guint64 offset;
    guint64 length;
    if (!parse_number(place->offset, &offset) || !parse_number(place->length, &length))
        return mfs_onnx_unreadable(parser, size, "its offset or length in %s is not a number",
                                   mfs_file_name(file));
    if (size == MFS_SIZE_UNKNOWN)
        size = length ? length : mfs_file_size(file) - mfs_file_size_up_to(file, offset);
    if (length && length != size)
        return mfs_onnx_unreadable(parser, size,
                                   "it has %" PRIu64 " bytes in %s, but its type and shape call "
                                   "for %" PRIu64,
                                   length, mfs_file_name(file), size);
    return mfs_data_of_range(file, offset, size);
}

bool mfs_onnx_locate_external(MfsOnnxParser *parser, MfsOnnxTensor *stored, uint64_t size)
{
    Place place;
    if (!read_place(parser, stored, &place))
        return false;
    g_autoptr(GError) cause = NULL;
    MfsFile *file = open_data_file(parser->model, place.location, &cause);
    MfsData *data = &stored->tensor.data;
    *data = file ? range_at(parser, file, &place, size) : note_unopened(parser, size, cause);
    if (data->unreadable)
        return true;
    g_ptr_array_add(parser->onnx->external, stored);
    return mfs_file_check_range(file, data->offset, data->size, parser->error);
}
