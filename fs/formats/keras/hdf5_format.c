/* The row for every HDF5 file. Only opening it tells Keras's layouts from plain HDF5. */
#include "../hdf5/plain.h"
#include "legacy/legacy.h"
#include "native/weights_file.h"

extern const MfsFormat mfs_format_hdf5;

static bool claim_hdf5(MfsFolder *folder, MfsFile *file, G_GNUC_UNUSED GBytes *head,
                       MfsClaim *claim, G_GNUC_UNUSED GError **error)
{
    MfsHdf5Signature signature = mfs_hdf5_find_signature(file);
    if (signature == MFS_HDF5_SIGNATURE_ABSENT)
        return true;
    if (signature == MFS_HDF5_SIGNATURE_DISPLACED)
        claim->evidence = MFS_EVIDENCE_WEAK;
    bool is_shard = mfs_keras_weights_is_part(folder, mfs_file_name(file));
    claim->strength = is_shard ? MFS_CLAIM_PART : MFS_CLAIM_MODEL;
    claim->anchor = g_strdup(mfs_file_name(file));
    return true;
}

/* Without the root's attributes the tensors can be shown, but no edit is known to be safe. */
static bool open_unknown(MfsModel *model, MfsHdf5 *hdf5, const GError *problem, GError **error)
{
    model->why_read_only = mfs_catalogue_printf(
        model->catalogue,
        "its attributes, which may tie it to Keras, are %s; build modelfs with a newer libhdf5",
        problem->message);
    return mfs_hdf5_open_plain(model, hdf5, error);
}

/* Keras opens the file and writes the root's attributes before it lists any layer. */
static void report_abandoned_save(MfsCatalogue *catalogue, const MfsHdf5 *hdf5)
{
    bool is_blank = mfs_hdf5_count(hdf5) == 1 && !mfs_hdf5_node(hdf5, 0)->has_attributes;
    if (is_blank || (catalogue->tensor_count == 0 && mfs_hdf5_text(hdf5, NULL, "keras_version")))
        mfs_catalogue_add_finding(catalogue, MFS_FINDING_DEFECT, NULL,
                                  "the file holds no weights, as when a Keras save fails before "
                                  "the first layer; mend what the save raised, such as a layer "
                                  "without get_config(), and save the model again");
}

static bool open_plain(MfsModel *model, MfsHdf5 *hdf5, GError **error)
{
    if (!mfs_hdf5_open_plain(model, hdf5, error))
        return false;
    report_abandoned_save(model->catalogue, hdf5);
    return true;
}

static bool open_hdf5(MfsModel *model, GError **error)
{
    MfsFile *file = mfs_folder_open(model->folder, model->anchor, error);
    g_autoptr(MfsHdf5) hdf5 = file ? mfs_hdf5_open(file, 0, mfs_file_size(file), error) : NULL;
    g_autoptr(GError) problem = NULL;
    if (hdf5 && !mfs_hdf5_load_root_texts(hdf5, &problem)) {
        if (g_error_matches(problem, MFS_ERROR, MFS_ERROR_UNSUPPORTED))
            return open_unknown(model, g_steal_pointer(&hdf5), problem, error);
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    bool is_legacy = false;
    if (!hdf5 || !mfs_legacy_recognise(hdf5, &is_legacy, error))
        return false;
    if (is_legacy)
        return mfs_legacy_open(model, g_steal_pointer(&hdf5), error);
    if (mfs_keras_weights_recognise(hdf5))
        return mfs_keras_weights_open(model, g_steal_pointer(&hdf5), error);
    return open_plain(model, g_steal_pointer(&hdf5), error);
}

const MfsFormat mfs_format_hdf5 = {
    .name = "HDF5",
    .suffixes = ".h5 .hdf5",
    .hugging_face_names = "tf_model.h5",
    .claim = claim_hdf5,
    .open = open_hdf5,
    .create = &mfs_hdf5_creator,
};
