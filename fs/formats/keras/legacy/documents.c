/* The root's JSON attributes and the model's name, under meta/. */
#include "model.h"

#include "modelfs/base/text.h"
#include "modelfs/formats/documents.h"

#define CONFIG "config.json"
#define COMPILE "training_config.json"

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
        return add_broken(catalogue, CONFIG, legacy->config_text, cause, error);
    const char *name = legacy->config->model->name;
    if (*name)
        mfs_documents_add_name(catalogue, name);
    mfs_catalogue_add_text(catalogue, MFS_DOCUMENT_JSON, CONFIG, legacy->config_text);
    return true;
}

static bool add_compile(MfsLegacy *legacy, MfsCatalogue *catalogue, GError **error)
{
    g_autoptr(GBytes) text = attribute_text(legacy, "training_config");
    if (!text)
        return true;
    g_autoptr(GError) cause = NULL;
    g_autoptr(MfsJson) json = mfs_json_parse(text, &cause);
    if (!json)
        return add_broken(catalogue, COMPILE, text, cause, error);
    /* Without a config, nothing could be checked against it. */
    mfs_catalogue_add_text(catalogue, legacy->config ? MFS_DOCUMENT_JSON : MFS_DOCUMENT_PLAIN,
                           COMPILE, text);
    legacy->compile_text = g_steal_pointer(&text);
    return true;
}

bool mfs_legacy_add_documents(MfsLegacy *legacy, MfsCatalogue *catalogue, GError **error)
{
    mfs_hdf5_add_attributes_document(legacy->hdf5, catalogue);
    legacy->config_text = attribute_text(legacy, "model_config");
    return (!legacy->config_text || add_config(legacy, catalogue, error)) &&
           add_compile(legacy, catalogue, error);
}

/* A document as last written, still with the stored names. */
static GBytes *held_text(const MfsModel *model, const MfsEdits *edits, const char *name)
{
    const MfsLegacy *legacy = model->state;
    GBytes *written = mfs_documents_written(model->catalogue, edits, name);
    if (written)
        return written;
    return g_str_equal(name, CONFIG) ? legacy->config_text : legacy->compile_text;
}

static MfsKerasRenames *renames_in(const MfsModel *model, const MfsEdits *edits)
{
    const MfsLegacy *legacy = model->state;
    return mfs_keras_renames_from_edits(legacy->config, model->catalogue, edits);
}

static GBytes *render(const MfsModel *model, const MfsEdits *edits, const char *name,
                      GError **error)
{
    g_autoptr(MfsKerasRenames) renames = renames_in(model, edits);
    GBytes *text = held_text(model, edits, name);
    if (mfs_keras_renames_is_empty(renames))
        return g_bytes_ref(text);
    if (g_str_equal(name, CONFIG))
        return mfs_keras_rename_record(text, renames, error);
    g_autoptr(MfsKerasConfig) config =
        mfs_keras_config_parse(held_text(model, edits, CONFIG), error);
    return config ? mfs_keras_rename_compile(text, config->model, renames, error) : NULL;
}

GBytes *mfs_legacy_render_document(const MfsModel *model, const MfsEdits *edits,
                                   const MfsDocument *document, GError **error)
{
    if (document->kind == MFS_DOCUMENT_JSON)
        return render(model, edits, document->name, error);
    return mfs_documents_load(edits, document, error);
}

/* load_model asks for these without a default. */
static bool check_compile_keys(GBytes *written_bytes, GBytes *stored_bytes, GError **error)
{
    static const char *const needed[] = {"optimizer_config", "loss"};
    g_autoptr(MfsJson) stored = mfs_json_parse(stored_bytes, error);
    g_autoptr(MfsJson) written = stored ? mfs_json_parse(written_bytes, error) : NULL;
    for (size_t i = 0; written && i < G_N_ELEMENTS(needed); i++)
        if (mfs_json_get(mfs_json_root(stored), needed[i]) &&
            !mfs_json_get(mfs_json_root(written), needed[i]))
            return mfs_refuse(error, "Keras needs \"%s\" in the compile settings; keep it",
                              needed[i]);
    return written != NULL;
}

GBytes *mfs_legacy_accept_document(const MfsModel *model, const MfsEdits *edits,
                                   const MfsDocument *document, GBytes *text, GError **error)
{
    const MfsLegacy *legacy = model->state;
    if (document->kind == MFS_DOCUMENT_MODEL_NAME)
        return mfs_keras_accept_name(text, mfs_legacy_allows_slash(legacy), error);
    g_autoptr(MfsKerasRenames) renames = renames_in(model, edits);
    if (g_str_equal(document->name, CONFIG))
        return mfs_keras_accept_record(text, legacy->config, renames, MFS_KERAS_BOUND_BY_ORDER,
                                       error);
    if (!check_compile_keys(text, legacy->compile_text, error))
        return NULL;
    g_autoptr(MfsKerasConfig) config =
        mfs_keras_config_parse(held_text(model, edits, CONFIG), error);
    return config ? mfs_keras_accept_compile(text, config, renames, error) : NULL;
}

/* Each rewrite leaves the old text behind as dead space, so an equal one is not written. */
static void set_attribute(const MfsLegacy *legacy, MfsHdf5Batch *batch, const char *name,
                          GBytes *bytes)
{
    g_autofree char *value = mfs_text_of_bytes(bytes);
    MfsHdf5Text text = *mfs_hdf5_text(legacy->hdf5, NULL, name);
    if (g_str_equal(text.items[0], value))
        return;
    text.items = (const char *const *)&value;
    text.is_variable |= strlen(value) > MFS_LEGACY_MAX_ATTRIBUTE_BYTES;
    mfs_hdf5_batch_set_text(batch, "", &text);
}

static bool check_compile(GBytes *text, const MfsKerasConfig *config, GError **error)
{
    g_autoptr(MfsJson) json = mfs_json_parse(text, error);
    return json && mfs_keras_check_compile(mfs_json_root(json), config, error);
}

static bool stage_compile(const MfsModel *model, const MfsEdits *edits,
                          const MfsKerasConfig *config, MfsHdf5Batch *batch, GError **error)
{
    const MfsLegacy *legacy = model->state;
    g_autoptr(GBytes) text = render(model, edits, COMPILE, error);
    if (!text)
        return false;
    /* A written config may have other outputs. Settings that never fitted are not our doing. */
    if (mfs_documents_written(model->catalogue, edits, CONFIG) &&
        check_compile(legacy->compile_text, legacy->config, NULL) &&
        !check_compile(text, config, error))
        return false;
    set_attribute(legacy, batch, "training_config", text);
    return true;
}

MfsKerasConfig *mfs_legacy_stage_documents(const MfsModel *model, const MfsEdits *edits,
                                           MfsHdf5Batch *batch, GError **error)
{
    const MfsLegacy *legacy = model->state;
    g_autoptr(GBytes) text = render(model, edits, CONFIG, error);
    g_autoptr(MfsKerasConfig) config = text ? mfs_keras_config_parse(text, error) : NULL;
    if (!config)
        return NULL;
    /* A later rename may have taken the name of a layer that the written config adds. */
    if (mfs_documents_written(model->catalogue, edits, CONFIG) &&
        !mfs_keras_check_references(config, error))
        return NULL;
    if (legacy->compile_text && !stage_compile(model, edits, config, batch, error))
        return NULL;
    set_attribute(legacy, batch, "model_config", text);
    return g_steal_pointer(&config);
}
