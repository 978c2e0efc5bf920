/* Stages the files, or the members of the archive, that a set of edits changes. */
#include "shards.h"
#include "store_edits.h"

#include "modelfs/containers/zip/checksum.h"
#include "modelfs/containers/zip/writer.h"
#include "modelfs/formats/documents.h"

static const char *const document_names[] = {MFS_KERAS_CONFIG, MFS_KERAS_METADATA};
#define DOCUMENT_COUNT G_N_ELEMENTS(document_names)

/* The new text of each of `document_names`, or NULL where there is none. */
static GPtrArray *new_texts(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    g_auto(MfsKerasDocuments) documents = mfs_keras_native_documents(model, edits);
    g_auto(MfsKerasNewDocuments) new = {0};
    if (!mfs_keras_documents_stage(&documents, &new, error))
        return NULL;
    GBytes *metadata = mfs_documents_written(model->catalogue, edits, MFS_KERAS_METADATA);
    GPtrArray *texts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_ptr_array_add(texts, g_steal_pointer(&new.config_text));
    g_ptr_array_add(texts, metadata ? g_bytes_ref(metadata) : NULL);
    return texts;
}

static bool write_weights(void *batch, MfsCommit *commit, MfsFile *to, uint64_t offset,
                          GError **error)
{
    return mfs_hdf5_batch_write(batch, commit, to, offset, error);
}

/* The new text for `member`, or NULL. */
static GBytes *text_for(const MfsZip *zip, const MfsZipMember *member, const GPtrArray *texts)
{
    for (size_t i = 0; i < DOCUMENT_COUNT; i++)
        if (member == mfs_zip_find(zip, document_names[i]))
            return texts->pdata[i];
    return NULL;
}

static bool stage_member(MfsZipWriter *writer, const MfsZipMember *member, MfsZipFiller fill,
                         void *content, GError **error)
{
    if (!content)
        return mfs_zip_writer_keep(writer, member, NULL, error);
    bool keeps_damage = fill == write_weights && mfs_zip_writer_derives_crcs(writer);
    return (keeps_damage || mfs_zip_check_undamaged(member, error)) &&
           mfs_zip_writer_replace(writer, member, NULL, fill, content, error);
}

static bool stage_archive(const MfsZip *zip, const MfsKerasStoreEdits *plan, const GPtrArray *texts,
                          MfsCommit *commit, GError **error)
{
    MfsHdf5Batch *batch = plan->batches->pdata[0];
    if (mfs_hdf5_batch_is_empty(batch))
        batch = NULL;
    if (!batch && !texts->pdata[0] && !texts->pdata[1])
        return true;
    g_autoptr(MfsZipWriter) writer = mfs_zip_writer_begin_edit(zip, commit, 1, error);
    for (size_t i = 0; writer && i < zip->count; i++) {
        const MfsZipMember *member = &zip->members[i];
        bool is_staged = member == mfs_zip_find(zip, MFS_KERAS_WEIGHTS)
                             ? stage_member(writer, member, write_weights, batch, error)
                             : stage_member(writer, member, mfs_zip_fill_with_bytes,
                                            text_for(zip, member, texts), error);
        if (!is_staged)
            return false;
    }
    return writer && mfs_zip_writer_finish(writer, error);
}

static bool stage_store(MfsHdf5Batch *batch, const char *name, MfsCommit *commit, GError **error)
{
    if (!batch)
        return mfs_commit_remove(commit, name, error);
    return mfs_hdf5_batch_is_empty(batch) || mfs_hdf5_batch_stage(batch, commit, name, error);
}

static bool stage_files(const MfsKerasNative *native, const MfsKerasStoreEdits *plan,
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
    g_autoptr(MfsKerasStoreEdits) plan = mfs_keras_store_edits_new(model, edits);
    g_autoptr(GPtrArray) texts = new_texts(model, edits, error);
    if (!texts)
        return false;
    return native->zip ? stage_archive(native->zip, plan, texts, commit, error)
                       : stage_files(native, plan, texts, commit, error);
}
