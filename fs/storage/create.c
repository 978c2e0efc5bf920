/* Writes a new model in a hidden folder, opens it there to verify it, and then publishes it. */
#include "modelfs/storage/create.h"

#include "hugging_face/config.h"
#include "location.h"
#include "modelfs/base/progress.h"
#include "modelfs/base/text.h"
#include "modelfs/containers/shard_index/shards.h"
#include "verify_staged.h"

#include <string.h>

typedef struct {
    const MfsNewModel *new;
    const MfsNewTensor *tensors;
    size_t count;
    MfsPublication *publication;
} Creation;

static bool is_folder(const MfsNewModel *new)
{
    return g_str_has_suffix(new->path, "/");
}

static uint64_t total_size(const Creation *creation)
{
    uint64_t size = 0;
    for (size_t i = 0; i < creation->count; i++)
        size += creation->tensors[i].tensor.data.size;
    return size;
}

static bool write_file(const Creation *creation, const char *name, size_t first, size_t end,
                       GError **error)
{
    const MfsNewModel *new = creation->new;
    const char *usual_names = new->format->hugging_face_names;
    bool is_pretrained = is_folder(new) || (usual_names && mfs_text_is_one_of(name, usual_names));
    MfsNewFile file = {creation->tensors + first, end - first, new->source, is_pretrained,
                       mfs_publication_create(creation->publication, name, error)};
    return file.out && new->format->create->write(&file, error);
}

/* The index after each shard's last tensor. A tensor that is over the limit lies alone. */
static GArray *split_into_shards(const Creation *creation)
{
    GArray *ends = g_array_new(false, false, sizeof(size_t));
    uint64_t limit = creation->new->max_shard_size;
    uint64_t size = 0;
    for (size_t i = 0; limit > 0 && i < creation->count; i++) {
        uint64_t more = creation->tensors[i].tensor.data.size;
        if (size > 0 && size + more > limit) {
            g_array_append_val(ends, i);
            size = 0;
        }
        size += more;
    }
    return g_array_append_val(ends, creation->count);
}

static bool write_shards(const Creation *creation, const GArray *ends, const char *whole_name,
                         const char *index_name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree const char **keys = g_new(const char *, creation->count);
    g_autofree const char **files = g_new(const char *, creation->count);
    for (size_t shard = 0, i = 0; shard < ends->len; shard++) {
        size_t end = g_array_index(ends, size_t, shard);
        g_ptr_array_add(names, mfs_shards_new_name(whole_name, shard + 1, ends->len));
        if (!write_file(creation, names->pdata[shard], i, end, error))
            return false;
        for (; i < end; i++) {
            keys[i] = creation->tensors[i].key;
            files[i] = names->pdata[shard];
        }
    }
    g_autoptr(GBytes) text =
        mfs_shards_new_index(keys, files, creation->count, total_size(creation));
    MfsFile *index = mfs_publication_create(creation->publication, index_name, error);
    return index &&
           mfs_file_write(index, 0, g_bytes_get_data(text, NULL), g_bytes_get_size(text), error);
}

/* Sets `*anchor` to the name of the new model's main file. */
static bool write_model(const Creation *creation, char **anchor, GError **error)
{
    const MfsNewModel *new = creation->new;
    if (!is_folder(new)) {
        *anchor = g_path_get_basename(new->path);
        return write_file(creation, *anchor, 0, creation->count, error);
    }
    g_autofree char *whole_name = g_strconcat(mfs_hugging_face_name_prefix(new->source),
                                              new->format->create->folder_file, NULL);
    g_autoptr(GArray) ends = split_into_shards(creation);
    *anchor = g_strconcat(whole_name, ends->len > 1 ? ".index.json" : "", NULL);
    return mfs_hugging_face_copy_companions(new->source, new->dtype, creation->publication,
                                            error) &&
           (ends->len > 1 ? write_shards(creation, ends, whole_name, *anchor, error)
                          : write_file(creation, *anchor, 0, creation->count, error));
}

static bool check_tensor(const MfsTensor *wanted, const MfsEntry *found, GError **error)
{
    if (!found)
        return mfs_refuse(error, "once written, it would not be found; give it another name");
    if (found->tensor.dtype != wanted->dtype ||
        !mfs_shape_equal(found->tensor.shape, wanted->shape))
        return mfs_refuse(error, "once written, it would have another type or shape");
    /* A transposed tensor has no cheap sample. */
    const MfsDecoder *decoder = wanted->data.decoder;
    return (decoder && decoder->copy) ||
           mfs_verify_sample(&wanted->data, &found->tensor.data, error);
}

static bool check_tensors(const Creation *creation, MfsCatalogue *catalogue, GError **error)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < catalogue->entries->len; i++) {
        MfsEntry *entry = catalogue->entries->pdata[i];
        if (entry->kind == MFS_ENTRY_TENSOR)
            g_hash_table_insert(by_key, (void *)entry->key, entry);
    }
    for (size_t i = 0; i < creation->count; i++) {
        const MfsNewTensor *new = &creation->tensors[i];
        const char *key = mfs_catalogue_key(catalogue, new->key, strlen(new->key));
        if (!check_tensor(&new->tensor, g_hash_table_lookup(by_key, key), error))
            return mfs_fail_within(error, "%s: ", new->key);
    }
    return catalogue->tensor_count == creation->count ||
           mfs_refuse(error, "once written, the model would have other tensors too");
}

static bool verify(const Creation *creation, const char *anchor, GError **error)
{
    const char *path = mfs_publication_preview(creation->publication, error);
    g_auto(MfsModelLocation) location = {
        creation->new->format, path ? mfs_folder_new(path, error) : NULL, g_strdup(anchor)};
    if (!location.folder)
        return false;
    g_autoptr(MfsModel) model = mfs_location_open(&location, MFS_LAYOUT_STORED, error);
    if (!model)
        return mfs_fail_within(error, "the new model does not open: ");
    if (!check_tensors(creation, model->catalogue, error))
        return false;
    g_autoptr(GPtrArray) problems = mfs_hugging_face_find_contradictions(model, NULL);
    for (guint i = 0; i < problems->len; i++)
        mfs_task_warn("%s", (const char *)problems->pdata[i]);
    return true;
}

bool mfs_create(const MfsNewModel *new, const MfsNewTensor *tensors, size_t count, GError **error)
{
    g_autoptr(MfsPublication) publication = mfs_publication_begin(new->path, error);
    if (!publication)
        return false;
    Creation creation = {new, tensors, count, publication};
    g_autofree char *anchor = NULL;
    mfs_progress_begin("Converting", total_size(&creation));
    bool is_written = write_model(&creation, &anchor, error);
    mfs_progress_end();
    MfsFolder *source = new->source->folder;
    return mfs_folder_take_io_error(source, error) &&
           mfs_publication_take_io_error(publication, error) && is_written &&
           verify(&creation, anchor, error) && mfs_folder_check_readable(source, error) &&
           mfs_publication_finish(publication, is_folder(new) ? NULL : anchor, error);
}
