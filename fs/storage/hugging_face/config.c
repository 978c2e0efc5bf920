/* Shows a Hugging Face folder's config as a document of the model, and saves it. */
#include "config.h"

#include "modelfs/base/head.h"
#include "modelfs/base/limits.h"
#include "modelfs/base/text.h"

#include <string.h>

#define CONFIG "config.json"
#define ADAPTER_CONFIG "adapter_config.json"

static GBytes *load(MfsFolder *folder, const char *name, GError **error)
{
    g_autoptr(MfsFile) file = mfs_folder_peek(folder, name, error);
    if (!file)
        return NULL;
    MfsData data = mfs_data_of_file(file);
    g_autoptr(GBytes) text = mfs_data_load(&data, MFS_MAX_JSON_BYTES, error);
    return text ? mfs_text_without_byte_order_mark(text) : NULL;
}

void mfs_hugging_face_open(MfsModel *model)
{
    const char *usual_names = model->format->hugging_face_names;
    bool has_usual_name = usual_names && mfs_text_is_one_of(model->anchor, usual_names);
    if (!(has_usual_name || (usual_names && model->is_whole_folder)) ||
        mfs_catalogue_document(model->catalogue, CONFIG))
        return;
    bool is_adapter = g_str_has_prefix(model->anchor, "adapter_");
    const char *name = is_adapter ? ADAPTER_CONFIG : CONFIG;
    if (!mfs_folder_has(model->folder, name))
        name = is_adapter ? CONFIG : ADAPTER_CONFIG;
    GBytes *text = load(model->folder, name, NULL);
    if (!text)
        return;
    mfs_catalogue_add_text(model->catalogue, MFS_DOCUMENT_JSON, CONFIG, text);
    model->is_whole_folder = true;
    model->hugging_face = g_new(MfsHuggingFace, 1);
    *model->hugging_face = (MfsHuggingFace){
        .file_name = name,
        .text = text,
        .document = mfs_catalogue_document(model->catalogue, CONFIG),
        .describes_model = has_usual_name && !is_adapter && g_str_equal(name, CONFIG),
    };
}

void mfs_hugging_face_free(MfsHuggingFace *folder)
{
    if (!folder)
        return;
    g_bytes_unref(folder->text);
    g_clear_pointer(&folder->layers, g_hash_table_unref);
    g_free(folder);
}

bool mfs_hugging_face_is_config(const MfsModel *model, const MfsDocument *document)
{
    return model->hugging_face && model->hugging_face->document == document;
}

GBytes *mfs_hugging_face_accept_config(GBytes *text, GError **error)
{
    if (mfs_head_has_at(text, 0, "{"))
        return g_bytes_ref(text);
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED, "a config must be one JSON object, in braces");
    return NULL;
}

MfsJson *mfs_hugging_face_parse(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    const MfsHuggingFace *folder = model->hugging_face;
    GBytes *written = edits ? mfs_edits_document(edits, folder->document) : NULL;
    MfsJson *config = mfs_json_parse(written ? written : folder->text, error);
    if (!config)
        g_prefix_error(error, "%s: ", folder->file_name);
    return config;
}

/* From here on the config is a member of the folder, and so is guarded like the weights. */
static bool check_replaceable(const MfsModel *model, GError **error)
{
    const char *name = model->hugging_face->file_name;
    g_autoptr(GBytes) now = load(model->folder, name, error);
    if (!now)
        return false;
    if (!g_bytes_equal(now, model->hugging_face->text))
        return mfs_fail(error, MFS_ERROR_STALE,
                        "%s was changed by another program; open the model again", name);
    if (!mfs_folder_open(model->folder, name, error))
        return false;
    g_autofree char *why = mfs_folder_why_read_only(model->folder);
    return !why || mfs_refuse(error, "%s; -o output=NEW edits a copy", why);
}

static bool edits_only_config(const MfsModel *model, const MfsEdits *edits)
{
    const GPtrArray *documents = model->catalogue->documents;
    for (guint i = 0; i < documents->len; i++)
        if (mfs_edits_document(edits, documents->pdata[i]) &&
            !mfs_hugging_face_is_config(model, documents->pdata[i]))
            return false;
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    return entry_edits->len == 0 && !mfs_edits_repairs(edits);
}

bool mfs_hugging_face_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                            GError **error)
{
    if (!model->hugging_face || !mfs_edits_document(edits, model->hugging_face->document))
        return model->backend->stage(model, edits, commit, error);
    g_autoptr(MfsJson) config = mfs_hugging_face_parse(model, edits, error);
    if (!config || !check_replaceable(model, error) ||
        !(edits_only_config(model, edits) || model->backend->stage(model, edits, commit, error)))
        return false;
    g_autoptr(GBytes) text = mfs_json_indent(config);
    return mfs_commit_write(commit, model->hugging_face->file_name, g_bytes_get_data(text, NULL),
                            g_bytes_get_size(text), error);
}
