/* The root's JSON attributes and the model's name, under meta/. */
#include "model.h"

#include "modelfs/base/text.h"
#include "modelfs/formats/documents.h"

static GBytes *attribute_text(const MfsLegacy *legacy, const char *name)
{
    const MfsHdf5Text *text = mfs_hdf5_text(legacy->hdf5, NULL, name);
    return text && text->count == 1 ? g_bytes_new_static(text->items[0], strlen(text->items[0]))
                                    : NULL;
}

/* The tensors are still worth reading, so only a limit is fatal. */
static bool add_broken(MfsCatalogue *catalogue, const char *name, GBytes *text, const GError *cause,
                       GError **error)
{
    if (g_error_matches(cause, MFS_ERROR, MFS_ERROR_LIMIT))
        return mfs_fail(error, MFS_ERROR_LIMIT, "%s: %s", name, cause->message);
    mfs_catalogue_add_text(catalogue, MFS_DOCUMENT_PLAIN, name, text);
    mfs_catalogue_add_finding(catalogue, MFS_FINDING_DEFECT, NULL,
                              "load_model cannot read meta/%s (%s); build the model in code, and "
                              "call load_weights",
                              name, cause->message);
    return true;
}

static bool add_config(MfsLegacy *legacy, MfsCatalogue *catalogue, GError **error)
{
    g_autoptr(GError) cause = NULL;
    legacy->config = mfs_keras_config_parse(legacy->config_text, &cause);
    if (!legacy->config)
        return add_broken(catalogue, MFS_KERAS_CONFIG, legacy->config_text, cause, error);
    const char *name = legacy->config->model->name;
    if (*name)
        mfs_documents_add_name(catalogue, name);
    mfs_catalogue_add_text(catalogue, MFS_DOCUMENT_JSON, MFS_KERAS_CONFIG, legacy->config_text);
    return true;
}

static bool add_training_config(MfsLegacy *legacy, MfsCatalogue *catalogue, GError **error)
{
    g_autoptr(GBytes) text = attribute_text(legacy, "training_config");
    if (!text)
        return true;
    g_autoptr(GError) cause = NULL;
    g_autoptr(MfsJson) json = mfs_json_parse(text, &cause);
    if (!json)
        return add_broken(catalogue, MFS_KERAS_TRAINING_CONFIG, text, cause, error);
    /* Without a config, written settings could not be checked. */
    mfs_catalogue_add_text(catalogue, legacy->config ? MFS_DOCUMENT_JSON : MFS_DOCUMENT_PLAIN,
                           MFS_KERAS_TRAINING_CONFIG, text);
    return true;
}

bool mfs_legacy_add_documents(MfsLegacy *legacy, MfsCatalogue *catalogue, GError **error)
{
    mfs_hdf5_add_attributes_document(legacy->hdf5, catalogue);
    legacy->config_text = attribute_text(legacy, "model_config");
    return (!legacy->config_text || add_config(legacy, catalogue, error)) &&
           add_training_config(legacy, catalogue, error);
}

static MfsKerasDocuments documents_of(const MfsModel *model, const MfsEdits *edits)
{
    const MfsLegacy *legacy = model->state;
    return (MfsKerasDocuments){
        .catalogue = model->catalogue,
        .edits = edits,
        .stored = legacy->config,
        .renames = mfs_keras_renames_from_edits(legacy->config, model->catalogue, edits),
        .binding = MFS_KERAS_BOUND_BY_ORDER,
        .version = mfs_keras_version_parse(legacy->version),
    };
}

GBytes *mfs_legacy_render_document(const MfsModel *model, const MfsEdits *edits,
                                   const MfsDocument *document, GError **error)
{
    g_auto(MfsKerasDocuments) documents = documents_of(model, edits);
    return mfs_keras_documents_render(&documents, document, error);
}

GBytes *mfs_legacy_accept_document(const MfsModel *model, const MfsEdits *edits,
                                   const MfsDocument *document, GBytes *text, GError **error)
{
    g_auto(MfsKerasDocuments) documents = documents_of(model, edits);
    return mfs_keras_documents_accept(&documents, document, text, error);
}

/* `bytes` is NULL if the attribute stays as it is. */
static void set_attribute(const MfsLegacy *legacy, MfsHdf5Batch *batch, const char *name,
                          GBytes *bytes)
{
    if (!bytes)
        return;
    g_autofree char *value = mfs_text_of_bytes(bytes);
    MfsHdf5Text text = *mfs_hdf5_text(legacy->hdf5, NULL, name);
    text.items = (const char *const *)&value;
    text.is_variable |= strlen(value) > MFS_LEGACY_MAX_ATTRIBUTE_BYTES;
    mfs_hdf5_batch_set_text(batch, "", &text);
}

bool mfs_legacy_stage_documents(const MfsModel *model, const MfsEdits *edits, MfsHdf5Batch *batch,
                                MfsKerasNewDocuments *new, GError **error)
{
    g_auto(MfsKerasDocuments) documents = documents_of(model, edits);
    if (!mfs_keras_documents_stage(&documents, new, error))
        return false;
    set_attribute(model->state, batch, "model_config", new->config_text);
    set_attribute(model->state, batch, "training_config", new->training_config_text);
    return true;
}
