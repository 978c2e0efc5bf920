/* Recognises and opens a Keras .h5 file. */
#include "legacy.h"

#include "../../hdf5/plain.h"
#include "../upgrade/keras3.h"
#include "model.h"

static void note_layer_count(void *context, const char *name, G_GNUC_UNUSED const char *value,
                             G_GNUC_UNUSED size_t size)
{
    *(bool *)context |= g_str_equal(name, "nb_layers");
}

bool mfs_legacy_recognise(MfsHdf5 *hdf5, bool *recognised, GError **error)
{
    bool is_whole = mfs_hdf5_find(hdf5, NULL, "model_weights") != NULL;
    if (!(is_whole ? mfs_hdf5_load_texts(hdf5, error) : mfs_hdf5_load_root_texts(hdf5, error)))
        return false;
    *recognised = mfs_legacy_find_root(hdf5) != NULL;
    if (*recognised || !mfs_hdf5_find(hdf5, NULL, "layer_0"))
        return true;
    return mfs_hdf5_visit_attributes(hdf5, NULL, note_layer_count, recognised, error);
}

static void close_legacy(void *state)
{
    MfsLegacy *legacy = state;
    mfs_keras_config_free(legacy->config);
    g_clear_pointer(&legacy->config_text, g_bytes_unref);
    g_ptr_array_unref(legacy->layers);
    g_free(legacy->items);
    g_free(legacy->shown_as);
    mfs_hdf5_close(legacy->hdf5);
    g_free(legacy);
}

static bool visit_attributes(const MfsModel *model, const MfsEntry *entry,
                             MfsAttributeVisitor visit, void *context, GError **error)
{
    const MfsLegacy *legacy = model->state;
    const MfsLegacyItem *item = entry ? entry->origin : NULL;
    if (entry && (!item || !item->node))
        return true;
    return mfs_hdf5_visit_attributes(legacy->hdf5, item ? item->node : NULL, visit, context, error);
}

static bool append_signatures(const MfsModel *model, GString *out, G_GNUC_UNUSED GError **error)
{
    const MfsLegacy *legacy = model->state;
    if (legacy->config)
        mfs_keras_append_signatures(legacy->config, out);
    return true;
}

static bool upgrade_to_keras3(const MfsModel *model, MfsUpgrade *upgrade, GError **error)
{
    const MfsLegacy *legacy = model->state;
    MfsKeras3Source source = {model->catalogue, legacy->config,
                              mfs_keras_version_parse(legacy->version), .is_h5 = true};
    return mfs_keras3_upgrade(source, upgrade, error);
}

static void describe(const MfsModel *model, MfsDescription *description)
{
    const MfsLegacy *legacy = model->state;
    description->writer = g_strjoin(" ", "Keras", *legacy->version ? legacy->version : NULL, NULL);
    description->is_keras = true;
}

static const MfsBackend backend = {
    .kind = "Keras .h5",
    .close = close_legacy,
    .describe = describe,
    .attributes = visit_attributes,
    .signatures = append_signatures,
    .verify = mfs_hdf5_verify_model,
    .check_edit = mfs_legacy_check_edit,
    .check_all_edits = mfs_legacy_check_all_edits,
    .warn_of_edit = mfs_legacy_warn_of_edit,
    .accept_document = mfs_legacy_accept_document,
    .render_document = mfs_legacy_render_document,
    .stage = mfs_legacy_stage,
    .upgrade_target = MFS_KERAS3_TARGET,
    .upgrade = upgrade_to_keras3,
};

static const char *read_version(const MfsLegacy *legacy)
{
    const MfsHdf5Text *text = mfs_hdf5_text(legacy->hdf5, NULL, "keras_version");
    if (!text)
        text = mfs_hdf5_text(legacy->hdf5, legacy->root, "keras_version");
    return text && text->count == 1 ? text->items[0] : "";
}

bool mfs_legacy_open(MfsModel *model, MfsHdf5 *hdf5, GError **error)
{
    MfsLegacy *legacy = g_new0(MfsLegacy, 1);
    legacy->hdf5 = hdf5;
    legacy->layers = g_ptr_array_new();
    legacy->items = g_new0(MfsLegacyItem *, mfs_hdf5_count(hdf5));
    legacy->shown_as = g_new0(const MfsEntry *, mfs_hdf5_count(hdf5));
    model->backend = &backend;
    model->state = legacy;
    if (!mfs_hdf5_load_texts(hdf5, error))
        return false;
    legacy->root = mfs_legacy_find_root(hdf5);
    legacy->is_positional = !legacy->root;
    legacy->version = read_version(legacy);
    legacy->by_layers = model->layout == MFS_LAYOUT_LAYERS;
    if (!mfs_legacy_add_documents(legacy, model->catalogue, error) ||
        (!legacy->is_positional && !mfs_legacy_read_lists(legacy, model->catalogue, error)))
        return false;
    mfs_legacy_find_failure(legacy);
    mfs_legacy_report_missing(legacy, model->catalogue);
    return mfs_legacy_add_entries(legacy, model, error);
}
