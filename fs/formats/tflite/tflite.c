/* The format's row: recognises a model, and finds how far its parts reach. */
#include "tflite.h"

#include "modelfs/base/head.h"
#include "modelfs/base/limits.h"

static bool claim_file(G_GNUC_UNUSED MfsFolder *folder, MfsFile *file, GBytes *head,
                       MfsClaim *claim, G_GNUC_UNUSED GError **error)
{
    if (mfs_head_has_at(head, MFS_FLAT_POINTER, "TFL3"))
        *claim = (MfsClaim){.strength = MFS_CLAIM_MODEL, .anchor = g_strdup(mfs_file_name(file))};
    return true;
}

/* An offset of 0 or 1 means that there are no such bytes. Their size is in the next slot. */
static void find_outside(MfsTflite *tflite, MfsFlatReader *reader, MfsFlatVector tables,
                         unsigned offset_slot)
{
    for (uint64_t i = 0; i < tables.count && !reader->error; i++) {
        uint64_t table = mfs_flat_table_at(reader, tables, i);
        MfsTfliteOutside found = {mfs_flat_field(reader, table, offset_slot),
                                  mfs_flat_scalar(reader, table, offset_slot, 8)};
        uint64_t size = mfs_flat_scalar(reader, table, offset_slot + 1, 8);
        if (found.offset <= 1 || reader->error ||
            !mfs_file_check_range(tflite->file, found.offset, size, &reader->error))
            continue;
        if (tflite->outside->len == MFS_MAX_TENSORS)
            g_set_error(&reader->error, MFS_ERROR, MFS_ERROR_LIMIT,
                        "it is past the limit of %d buffers", MFS_MAX_TENSORS);
        g_array_append_val(tflite->outside, found);
        tflite->outside_start = MIN(tflite->outside_start, found.offset);
        tflite->outside_end = MAX(tflite->outside_end, found.offset + size);
    }
}

/* Nothing here is shown, but a file that is cut off lacks some of it. */
static void reach_vectors(MfsFlatReader *reader, MfsFlatVector tables, unsigned slot)
{
    for (uint64_t i = 0; i < tables.count && !reader->error; i++)
        mfs_flat_vector(reader, mfs_flat_table_at(reader, tables, i), slot, 1);
}

static void read_model(MfsModel *model, MfsFlatReader *reader)
{
    uint64_t root = mfs_flat_root(reader);
    MfsFlatVector buffers = mfs_flat_vector(reader, root, MODEL_BUFFERS, MFS_FLAT_POINTER);
    MfsFlatVector codes = mfs_flat_vector(reader, root, MODEL_OPERATOR_CODES, MFS_FLAT_POINTER);
    reach_vectors(reader, buffers, BUFFER_DATA);
    reach_vectors(reader, codes, OPERATOR_CODE_CUSTOM_NAME);
    ((MfsTflite *)model->state)->buffers_end = reader->reach;
    find_outside(model->state, reader, buffers, BUFFER_OFFSET);

    g_autoptr(GHashTable) by_offset = g_hash_table_new(NULL, NULL);
    MfsFlatVector subgraphs = mfs_flat_vector(reader, root, MODEL_SUBGRAPHS, MFS_FLAT_POINTER);
    for (uint64_t i = 0; i < subgraphs.count && !reader->error; i++) {
        uint64_t subgraph = mfs_flat_table_at(reader, subgraphs, i);
        find_outside(model->state, reader,
                     mfs_flat_vector(reader, subgraph, SUBGRAPH_OPERATORS, MFS_FLAT_POINTER),
                     OPERATOR_OPTIONS_OFFSET);
        mfs_tflite_add_tensors(model, reader, subgraph, by_offset);
    }
}

static void close_model(void *state)
{
    g_array_unref(((MfsTflite *)state)->outside);
    g_free(state);
}

/* The converter says there what it is: "MLIR Converted." */
static void describe(const MfsModel *model, MfsDescription *description)
{
    MfsFlatReader reader = {((const MfsTflite *)model->state)->file};
    g_autoptr(GString) text = mfs_flat_string(&reader, mfs_flat_root(&reader), MODEL_DESCRIPTION);
    if (mfs_flat_finish(&reader, NULL) && text->len > 0)
        description->writer = g_strdup(text->str);
}

static const MfsBackend backend = {
    .kind = "TensorFlow Lite",
    .close = close_model,
    .describe = describe,
    .attributes = mfs_tflite_attributes,
    .signatures = mfs_tflite_signatures,
    .check_edit = mfs_tflite_check_edit,
    .warn_of_edit = mfs_tflite_warn_of_edit,
    .stage = mfs_tflite_stage,
};

static bool open_model(MfsModel *model, GError **error)
{
    MfsFile *file = mfs_folder_open(model->folder, model->anchor, error);
    if (!file)
        return false;
    MfsTflite *tflite = model->state = g_new(MfsTflite, 1);
    *tflite = (MfsTflite){
        .file = file,
        .outside = g_array_new(false, false, sizeof(MfsTfliteOutside)),
        .outside_start = UINT64_MAX,
    };
    model->backend = &backend;
    MfsFlatReader reader = {file};
    read_model(model, &reader);
    tflite->known_end = reader.reach;
    if (tflite->has_scales)
        mfs_tflite_add_scales_document(model);
    return mfs_flat_finish(&reader, error);
}

const MfsFormat mfs_format_tflite = {
    .name = "TFLite",
    .suffixes = ".tflite",
    .yields_in_folder = true,
    .claim = claim_file,
    .open = open_model,
};
