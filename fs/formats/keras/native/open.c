/* Gathers the parts of a model from wherever they are kept, and fills its catalogue. */
#include "native.h"

#include "../upgrade/keras3.h"
#include "shards.h"
#include "weights_file.h"

#include "modelfs/base/limits.h"
#include "modelfs/containers/zip/checksum.h"
#include "modelfs/formats/documents.h"

#include <string.h>

static void close_native(void *state)
{
    MfsKerasNative *native = state;
    g_clear_pointer(&native->objects, mfs_keras_objects_free);
    g_clear_pointer(&native->config, mfs_keras_config_free);
    g_clear_pointer(&native->config_text, g_bytes_unref);
    g_clear_pointer(&native->shards, mfs_keras_shards_free);
    g_ptr_array_unref(native->stores);
    g_ptr_array_unref(native->store_names);
    g_clear_pointer(&native->zip, mfs_zip_close);
    g_free(native);
}

static bool visit_attributes(const MfsModel *model, const MfsEntry *entry,
                             MfsAttributeVisitor visit, void *context, GError **error)
{
    const MfsKerasNative *native = model->state;
    const MfsKerasLink *link = entry ? entry->origin : native->objects->links;
    return !link || !link->node ||
           mfs_hdf5_visit_attributes(native->stores->pdata[link->store], link->node, visit, context,
                                     error);
}

static bool list_signatures(const MfsModel *model, GString *out, G_GNUC_UNUSED GError **error)
{
    const MfsKerasNative *native = model->state;
    if (native->config)
        mfs_keras_append_signatures(native->config, out);
    return true;
}

static bool upgrade_to_keras3(const MfsModel *model, MfsUpgrade *upgrade, GError **error)
{
    const MfsKerasNative *native = model->state;
    MfsKeras3Source source = {model->catalogue, native->config, native->version};
    return mfs_keras3_upgrade(source, upgrade, error);
}

static void describe(const MfsModel *model, MfsDescription *description)
{
    g_autofree char *version =
        mfs_documents_json_string(model->catalogue, MFS_KERAS_METADATA, "keras_version");
    description->writer = g_strjoin(" ", "Keras", version, NULL);
    description->is_keras = true;
}

#define BACKEND(name)                                                                              \
    {                                                                                              \
        .kind = (name), .close = close_native, .describe = describe,                               \
        .attributes = visit_attributes, .signatures = list_signatures,                             \
        .verify = mfs_keras_native_verify, .check_edit = mfs_keras_native_check_edit,              \
        .warn_of_edit = mfs_keras_native_warn_of_edit,                                             \
        .check_all_edits = mfs_keras_native_check_all_edits,                                       \
        .accept_document = mfs_keras_native_accept, .render_document = mfs_keras_native_render,    \
        .stage = mfs_keras_native_stage, .upgrade_target = MFS_KERAS3_TARGET,                      \
        .upgrade = upgrade_to_keras3,                                                              \
    }

static const MfsBackend whole_backend = BACKEND("Keras .keras");
static const MfsBackend weights_backend = BACKEND("Keras .weights.h5");

static MfsKerasNative *begin(MfsModel *model, const MfsBackend *backend)
{
    MfsKerasNative *native = g_new0(MfsKerasNative, 1);
    native->stores = g_ptr_array_new_with_free_func((GDestroyNotify)mfs_hdf5_close);
    native->store_names = g_ptr_array_new_with_free_func(g_free);
    model->backend = backend;
    model->state = native;
    return native;
}

static void add_store(MfsKerasNative *native, const char *name, MfsHdf5 *hdf5)
{
    g_ptr_array_add(native->stores, hdf5);
    g_ptr_array_add(native->store_names, g_strdup(name));
}

static bool open_store(MfsKerasNative *native, const char *name, const MfsData *data,
                       GError **error)
{
    MfsHdf5 *hdf5 = mfs_hdf5_open(data->file, data->offset, data->size, error);
    if (hdf5)
        add_store(native, name, hdf5);
    return hdf5 != NULL;
}

static bool add_config(MfsModel *model, const MfsData *data, GError **error)
{
    MfsKerasNative *native = model->state;
    native->config_text = mfs_data_load(data, MFS_MAX_JSON_BYTES, error);
    if (native->config_text)
        native->config = mfs_keras_config_parse(native->config_text, error);
    if (!native->config)
        return mfs_fail_within(error, MFS_KERAS_CONFIG ": ");
    mfs_catalogue_add_text(model->catalogue, MFS_DOCUMENT_JSON, MFS_KERAS_CONFIG,
                           native->config_text);
    return true;
}

/* Keras never reads metadata.json back, so the file may hold anything. */
static bool add_metadata(MfsModel *model, const MfsData *data, GError **error)
{
    MfsKerasNative *native = model->state;
    g_autoptr(GBytes) text = mfs_data_load(data, MFS_MAX_JSON_BYTES, error);
    if (!text)
        return mfs_fail_within(error, MFS_KERAS_METADATA ": ");
    g_autoptr(MfsJson) json = mfs_json_parse(text, NULL);
    native->version = mfs_keras_metadata_version(text);
    mfs_catalogue_add_text(model->catalogue, json ? MFS_DOCUMENT_JSON : MFS_DOCUMENT_PLAIN,
                           MFS_KERAS_METADATA, text);
    return true;
}

static bool fill_catalogue(MfsModel *model, GError **error)
{
    MfsKerasNative *native = model->state;
    native->objects =
        mfs_keras_native_objects(native, native->config, false, model->catalogue, error);
    if (!native->objects || !mfs_keras_add_entries(native->objects, model->layout, error))
        return false;
    const char *name = native->objects->root->name;
    if (name)
        mfs_documents_add_name(model->catalogue, name);
    if (native->stores->len == 1)
        mfs_hdf5_add_attributes_document(native->stores->pdata[0], model->catalogue);
    if (native->config)
        mfs_keras_find_collisions(native->config, model->catalogue);
    if (native->objects->has_backslashes)
        mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_DEFECT, NULL,
                                  "Keras 2 on Windows wrote backslashes into the names of groups, "
                                  "where Keras on any other system finds no weights")
            ->repairable = true;
    return true;
}

static void add_archived_assets(MfsModel *model, const MfsZip *zip)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = zip->count; i-- > 0;) {
        char *path = g_strdelimit(g_strdup(zip->members[i].name), "\\", '/');
        if (g_hash_table_add(seen, path) && g_str_has_prefix(path, "assets/") &&
            !g_str_has_suffix(path, "/"))
            mfs_documents_add_asset(model->catalogue, path, zip->members[i].content);
    }
}

static bool open_members(MfsModel *model, const MfsZip *zip, GError **error)
{
    const MfsZipMember *config = mfs_zip_find(zip, MFS_KERAS_CONFIG);
    const MfsZipMember *metadata = mfs_zip_find(zip, MFS_KERAS_METADATA);
    const MfsZipMember *weights = mfs_zip_find(zip, MFS_KERAS_WEIGHTS);
    if (!config || !weights)
        return mfs_damaged(error, "it has no %s", config ? MFS_KERAS_WEIGHTS : MFS_KERAS_CONFIG);
    MfsData image;
    if (!mfs_zip_unpack(weights, &image, error))
        return false;
    if (!open_store(model->state, weights->name, &image, error))
        return mfs_fail_within(error, MFS_KERAS_WEIGHTS ": ");
    add_archived_assets(model, zip);
    return add_config(model, &config->content, error) &&
           (!metadata || add_metadata(model, &metadata->content, error)) &&
           fill_catalogue(model, error);
}

bool mfs_keras_open_archive(MfsModel *model, MfsFile *file, GError **error)
{
    MfsKerasNative *native = begin(model, &whole_backend);
    native->zip = mfs_zip_open(file, error);
    if (!native->zip || !mfs_zip_check_extractable(native->zip, error))
        return false;
    if (open_members(model, native->zip, error))
        return true;
    for (size_t i = 0; i < native->zip->count; i++)
        mfs_zip_blame_checksum(&native->zip->members[i], error);
    return false;
}

static bool open_file(MfsModel *model, const char *name, MfsData *data, GError **error)
{
    MfsFile *file = mfs_folder_open(model->folder, name, error);
    if (file)
        *data = mfs_data_of_file(file);
    return file != NULL;
}

static bool open_file_store(MfsModel *model, const char *name, GError **error)
{
    MfsData data;
    return open_file(model, name, &data, error) && open_store(model->state, name, &data, error);
}

bool mfs_keras_open_folder(MfsModel *model, GError **error)
{
    begin(model, &whole_backend);
    model->is_whole_folder = true;
    MfsData data;
    if (!open_file_store(model, MFS_KERAS_WEIGHTS, error) ||
        !open_file(model, MFS_KERAS_CONFIG, &data, error) || !add_config(model, &data, error))
        return false;
    if (mfs_folder_has(model->folder, MFS_KERAS_METADATA) &&
        !(open_file(model, MFS_KERAS_METADATA, &data, error) && add_metadata(model, &data, error)))
        return false;
    mfs_documents_add_asset_folder(model);
    return fill_catalogue(model, error);
}

bool mfs_keras_open_shards(MfsModel *model, GError **error)
{
    MfsKerasNative *native = begin(model, &weights_backend);
    native->shards = mfs_keras_shards_open(model->folder, model->anchor, error);
    if (!native->shards)
        return false;
    const GPtrArray *names = mfs_keras_shards_present(native->shards);
    if (names->len == 0)
        return mfs_damaged(error, "none of its shards is beside it");
    for (guint i = 0; i < names->len; i++)
        if (!open_file_store(model, names->pdata[i], error))
            return false;
    if (!fill_catalogue(model, error))
        return false;
    if (mfs_keras_shards_report_missing(native->shards, native->objects))
        model->why_read_only = "one of its shards is missing; fetch that file again";
    return true;
}

bool mfs_keras_weights_open(MfsModel *model, MfsHdf5 *hdf5, GError **error)
{
    MfsKerasNative *native = begin(model, &weights_backend);
    add_store(native, model->anchor, hdf5);
    native->is_lone_shard = mfs_keras_weights_is_part(model->folder, model->anchor);
    if (native->is_lone_shard)
        model->why_read_only = "it is one shard of several; open their .weights.json instead";
    return fill_catalogue(model, error);
}
