/* Writing meta/name, meta/config.json and meta/metadata.json. */
#include "native.h"

#include "../layer_edit.h"

MfsKerasVersion mfs_keras_metadata_version(GBytes *metadata)
{
    g_autoptr(MfsJson) json = mfs_json_parse(metadata, NULL);
    g_autofree char *version =
        json ? mfs_json_string(mfs_json_get(mfs_json_root(json), "keras_version"), NULL) : NULL;
    return mfs_keras_version_parse(version);
}

MfsKerasDocuments mfs_keras_native_documents(const MfsModel *model, const MfsEdits *edits)
{
    const MfsKerasNative *native = model->state;
    /* Without metadata.json, only the layout of the weights shows that Keras 3 wrote them. */
    bool is_some_keras3 = native->objects->is_keras3 && native->version.major < 3;
    return (MfsKerasDocuments){
        .catalogue = model->catalogue,
        .edits = edits,
        .stored = native->config,
        .renames = mfs_keras_renames_from_edits(native->config, model->catalogue, edits),
        .binding = MFS_KERAS_BOUND_BY_CLASS,
        .version = is_some_keras3 ? (MfsKerasVersion){3, INT_MAX} : native->version,
    };
}

static bool check_metadata(const MfsKerasNative *native, GBytes *text, GError **error)
{
    g_autoptr(MfsJson) json = mfs_json_parse(text, error);
    if (!json)
        return false;
    if (!mfs_json_is(mfs_json_root(json), MFS_JSON_OBJECT))
        return mfs_refuse(error, "the metadata is no JSON object; write one");
    if (mfs_keras_metadata_version(text).major != native->version.major)
        return mfs_refuse(error, "the names of the weights depend on the major version in "
                                 "\"keras_version\"; leave that as it was");
    return true;
}

/* The model's entries as Keras would load them with the config `text`. */
static MfsCatalogue *list_with(const MfsKerasNative *native, GBytes *text, GError **error)
{
    g_autoptr(MfsCatalogue) catalogue = mfs_catalogue_new();
    g_autoptr(MfsKerasConfig) config = mfs_keras_config_parse(text, error);
    g_autoptr(MfsKerasObjects) objects =
        config ? mfs_keras_native_objects(native, config, true, catalogue, error) : NULL;
    if (!objects || !mfs_keras_add_entries(objects, MFS_LAYOUT_NAMES, error))
        return NULL;
    return g_steal_pointer(&catalogue);
}

/* Advances `*at` past the next tensor, which both catalogues list in the order of the stores. */
static const MfsEntry *next_tensor(const MfsCatalogue *catalogue, guint *at)
{
    while (*at < catalogue->entries->len) {
        const MfsEntry *entry = catalogue->entries->pdata[(*at)++];
        if (entry->kind == MFS_ENTRY_TENSOR)
            return entry;
    }
    return NULL;
}

/* Even a layer without weights can shift the count in the path of one with them. */
static bool check_pairing(const MfsKerasNative *native, GBytes *text, GError **error)
{
    g_autoptr(MfsCatalogue) before = list_with(native, native->config_text, error);
    g_autoptr(MfsCatalogue) after = before ? list_with(native, text, error) : NULL;
    if (!after)
        return false;
    guint before_at = 0;
    guint after_at = 0;
    for (const MfsEntry *was; (was = next_tensor(before, &before_at));)
        if (!g_str_equal(was->name, next_tensor(after, &after_at)->name))
            return mfs_refuse(error,
                              "with that config, Keras would not load %s as '%s'; keep the "
                              "classes, the order and the settings of the layers that it rests on",
                              was->key, was->name);
    return true;
}

GBytes *mfs_keras_native_accept(const MfsModel *model, const MfsEdits *edits,
                                const MfsDocument *document, GBytes *text, GError **error)
{
    if (g_str_equal(document->name, MFS_KERAS_METADATA))
        return check_metadata(model->state, text, error) ? g_bytes_ref(text) : NULL;
    g_auto(MfsKerasDocuments) documents = mfs_keras_native_documents(model, edits);
    g_autoptr(GBytes) held = mfs_keras_documents_accept(&documents, document, text, error);
    if (held && g_str_equal(document->name, MFS_KERAS_CONFIG) &&
        !check_pairing(model->state, held, error))
        return NULL;
    return g_steal_pointer(&held);
}

GBytes *mfs_keras_native_render(const MfsModel *model, const MfsEdits *edits,
                                const MfsDocument *document, GError **error)
{
    g_auto(MfsKerasDocuments) documents = mfs_keras_native_documents(model, edits);
    return mfs_keras_documents_render(&documents, document, error);
}
