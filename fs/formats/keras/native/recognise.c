/* Tells Keras's own formats from other files: the row of the table, and its HDF5 half. */
#include "native.h"

#include "modelfs/base/head.h"
#include "weights_file.h"

#include <string.h>

#define NPZ_WEIGHTS "model.weights.npz"

bool mfs_keras_weights_recognise(const MfsHdf5 *hdf5)
{
    bool has_variables = false;
    bool has_others = false;
    for (size_t i = 0; i < mfs_hdf5_count(hdf5); i++) {
        const MfsHdf5Node *node = mfs_hdf5_node(hdf5, i);
        /* Keras refuses these, and the plain tree shows them. */
        if (node->kind == MFS_HDF5_SOFT_LINK)
            return false;
        if (node->kind == MFS_HDF5_DATASET && mfs_keras_variable_number(node) >= 0)
            has_variables = true;
        else if (node->kind == MFS_HDF5_DATASET)
            has_others = true;
    }
    /* The model's own group is in every file but later shards. */
    const MfsHdf5Node *own = mfs_hdf5_find(hdf5, NULL, "vars");
    bool has_own = own && own->kind == MFS_HDF5_GROUP;
    return has_variables ? has_own || !has_others : has_own && !has_others;
}

static bool refuse_npz(const char *name, GError **error)
{
    return mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                    "%s: Keras weights in " NPZ_WEIGHTS " are not read yet; load the model in "
                    "Keras and save it again, as it saves by default",
                    name);
}

static bool claim_model(MfsClaim *claim, const char *anchor)
{
    *claim = (MfsClaim){.strength = MFS_CLAIM_MODEL, .anchor = g_strdup(anchor)};
    return true;
}

static bool claim_archive(MfsFile *file, GBytes *head, MfsClaim *claim, GError **error)
{
    g_autoptr(MfsZip) zip = mfs_zip_list(file, NULL);
    bool has_config = zip && mfs_zip_find(zip, MFS_KERAS_CONFIG);
    if (has_config && mfs_zip_find(zip, MFS_KERAS_WEIGHTS))
        return claim_model(claim, mfs_file_name(file));
    if (has_config && mfs_zip_find(zip, NPZ_WEIGHTS))
        return refuse_npz(mfs_file_name(file), error);
    /* One that is cut off, or whose save failed, still begins as Keras begins. */
    if (mfs_head_has_at(head, MFS_ZIP_FIRST_NAME_OFFSET, MFS_KERAS_METADATA) &&
        mfs_head_mentions(head, "\"keras_version\""))
        return claim_model(claim, mfs_file_name(file));
    return true;
}

/* Many a training run keeps its own settings in a file of that name. */
static bool has_model_config(MfsFolder *folder)
{
    g_autoptr(MfsFile) file = mfs_folder_peek(folder, MFS_KERAS_CONFIG, NULL);
    g_autoptr(GBytes) head = file ? mfs_head_load(file, NULL) : NULL;
    return head && mfs_head_mentions(head, "\"class_name\"") &&
           mfs_head_mentions(head, "\"config\"");
}

static bool claim_folder(MfsFolder *folder, MfsClaim *claim, GError **error)
{
    if (!has_model_config(folder))
        return true;
    if (mfs_folder_has(folder, MFS_KERAS_WEIGHTS)) {
        claim_model(claim, MFS_KERAS_CONFIG);
        claim->evidence = MFS_EVIDENCE_COMPANIONS;
        return true;
    }
    return !mfs_folder_has(folder, NPZ_WEIGHTS) || refuse_npz(mfs_folder_path(folder), error);
}

static bool is_shard_index(GBytes *head)
{
    return mfs_head_has_at(head, 0, "{") && mfs_head_mentions(head, "\"weight_map\"") &&
           mfs_head_mentions(head, ".weights.h5\"");
}

static bool claim(MfsFolder *folder, MfsFile *file, GBytes *head, MfsClaim *claim, GError **error)
{
    static const char *const unpacked[] = {MFS_KERAS_CONFIG, MFS_KERAS_METADATA, MFS_KERAS_WEIGHTS,
                                           NPZ_WEIGHTS, NULL};
    if (g_strv_contains(unpacked, mfs_file_name(file)))
        return claim_folder(folder, claim, error);
    if (mfs_head_has_at(head, 0, MFS_ZIP_SIGNATURE))
        return claim_archive(file, head, claim, error);
    return !is_shard_index(head) || claim_model(claim, mfs_file_name(file));
}

static bool open_anchor(MfsModel *model, GError **error)
{
    if (g_str_equal(model->anchor, MFS_KERAS_CONFIG))
        return mfs_keras_open_folder(model, error);
    MfsFile *file = mfs_folder_open(model->folder, model->anchor, error);
    g_autoptr(GBytes) head = file ? mfs_head_load(file, error) : NULL;
    if (!head)
        return false;
    return mfs_head_has_at(head, 0, MFS_ZIP_SIGNATURE) ? mfs_keras_open_archive(model, file, error)
                                                       : mfs_keras_open_shards(model, error);
}

const MfsFormat mfs_format_keras = {
    .name = "Keras",
    .suffixes = ".keras",
    .not_in_name = "^config\\.json$",
    .folder_marks = MFS_KERAS_WEIGHTS,
    .own_subfolders = "assets",
    .claim = claim,
    .open = open_anchor,
};
