/* Stages the files, or the members of the archive, that a set of edits changes. */
#include "plan.h"
#include "shards.h"

#include "modelfs/containers/zip/checksum.h"
#include "modelfs/containers/zip/rewrite.h"

static const char *const document_names[] = {MFS_KERAS_CONFIG, MFS_KERAS_METADATA};
#define DOCUMENT_COUNT G_N_ELEMENTS(document_names)

/* The new text of each of `document_names`, or NULL where there is none. */
static GPtrArray *render_documents(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_ptr_array_set_size(texts, DOCUMENT_COUNT);
    for (size_t i = 0; i < DOCUMENT_COUNT; i++) {
        const MfsDocument *document = mfs_catalogue_document(model->catalogue, document_names[i]);
        if (!document)
            continue;
        g_autoptr(GBytes) was = mfs_data_load(&document->data, UINT64_MAX, error);
        g_autoptr(GBytes) is = was ? mfs_keras_native_render(model, edits, document, error) : NULL;
        if (!is)
            return NULL;
        if (!g_bytes_equal(was, is))
            texts->pdata[i] = g_steal_pointer(&is);
    }
    return g_steal_pointer(&texts);
}

static bool write_text(void *text, G_GNUC_UNUSED MfsCommit *commit, MfsFile *to, uint64_t offset,
                       GError **error)
{
    return mfs_file_write(to, offset, g_bytes_get_data(text, NULL), g_bytes_get_size(text), error);
}

static bool write_weights(void *batch, MfsCommit *commit, MfsFile *to, uint64_t offset,
                          GError **error)
{
    return mfs_hdf5_batch_write(batch, commit, to, offset, error);
}

/* A new checksum would hide the damage for good. */
static bool check_undamaged(const MfsZipMember *member, GError **error)
{
    uint64_t flipped;
    g_autoptr(GError) damage = NULL;
    if (mfs_zip_verify(member, &flipped, &damage))
        return true;
    if (g_error_matches(damage, MFS_ERROR, MFS_ERROR_CHECKSUM))
        return mfs_refuse(error,
                          "%s, and an edit would hide that; fetch the file again, or unzip it and "
                          "edit the folder",
                          damage->message);
    g_propagate_error(error, g_steal_pointer(&damage));
    return false;
}

static bool stage_archive(const MfsModel *model, const MfsKerasPlan *plan, const GPtrArray *texts,
                          MfsCommit *commit, GError **error)
{
    const MfsZip *zip = ((const MfsKerasNative *)model->state)->zip;
    MfsZipChange changes[DOCUMENT_COUNT + 1];
    size_t count = 0;
    for (size_t i = 0; i < DOCUMENT_COUNT; i++)
        if (texts->pdata[i])
            changes[count++] =
                (MfsZipChange){mfs_zip_find(zip, document_names[i]), write_text, texts->pdata[i]};
    MfsHdf5Batch *batch = plan->batches->pdata[0];
    if (!mfs_hdf5_batch_is_empty(batch))
        changes[count++] =
            (MfsZipChange){mfs_zip_find(zip, MFS_KERAS_WEIGHTS), write_weights, batch};
    for (size_t i = 0; i < count; i++)
        if (!check_undamaged(changes[i].member, error))
            return false;
    return count == 0 || mfs_zip_stage(zip, changes, count, commit, model->anchor, error);
}

static bool stage_store(MfsHdf5Batch *batch, const char *name, MfsCommit *commit, GError **error)
{
    if (!batch)
        return mfs_commit_remove(commit, name, error);
    return mfs_hdf5_batch_is_empty(batch) || mfs_hdf5_batch_stage(batch, commit, name, error);
}

static bool stage_files(const MfsKerasNative *native, const MfsKerasPlan *plan,
                        const GPtrArray *texts, MfsCommit *commit, GError **error)
{
    /* First, so that a commit cut short leaves no index that lists what is gone. */
    if (native->shards && g_hash_table_size(plan->groups) > 0 &&
        !mfs_keras_shards_stage(native->shards, plan->groups, plan->removed_bytes, commit, error))
        return false;
    for (size_t i = 0; i < DOCUMENT_COUNT; i++) {
        GBytes *text = texts->pdata[i];
        if (text && !mfs_commit_write(commit, document_names[i], g_bytes_get_data(text, NULL),
                                      g_bytes_get_size(text), error))
            return false;
    }
    for (guint i = 0; i < plan->batches->len; i++)
        if (!stage_store(plan->batches->pdata[i], native->store_names->pdata[i], commit, error))
            return false;
    return true;
}

bool mfs_keras_native_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                            GError **error)
{
    const MfsKerasNative *native = model->state;
    g_autoptr(MfsKerasPlan) plan = mfs_keras_plan_new(model, edits, error);
    g_autoptr(GPtrArray) texts = plan ? render_documents(model, edits, error) : NULL;
    if (!texts)
        return false;
    return native->zip ? stage_archive(model, plan, texts, commit, error)
                       : stage_files(native, plan, texts, commit, error);
}
