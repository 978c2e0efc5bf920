/*
 * The format before PyTorch 1.6. Five pickles come first: a magic number, a version, facts about
 * the machine, the saved object, and a list of the storages' keys. Then, in that list's order, each
 * storage is its count of elements in 8 bytes, and the elements, little-endian and unaligned.
 */
#include "pytorch.h"

#include <inttypes.h>
#include <string.h>

#define PADDING_KEY "padding"
#define MAGIC "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

enum { MAX_MAGIC_OFFSET = 11, COUNT_BYTES = 8 };
/* Among the pickles other than the object. */
enum { FACTS_PICKLE = 2, KEYS_PICKLE = 3 };

/* From protocol 4 on, a frame comes between the protocol and the number. */
bool mfs_torch_legacy_recognise(GBytes *head)
{
    size_t size;
    const char *bytes = g_bytes_get_data(head, &size);
    return size > 0 && bytes[0] == '\x80' &&
           memmem(bytes, MIN(size, MAX_MAGIC_OFFSET + strlen(MAGIC)), MAGIC, strlen(MAGIC));
}

static MfsPickle *read_pickle(MfsTorchFile *file, GError **error)
{
    MfsData whole = mfs_data_of_file(file->file);
    MfsPickle *pickle = mfs_pickle_read(&whole, file->end, error);
    file->end += pickle ? g_bytes_get_size(pickle->bytes) : 0;
    return pickle;
}

static const MfsPickle *read_other_pickle(MfsTorchFile *file, GError **error)
{
    MfsPickle *pickle = read_pickle(file, error);
    if (pickle)
        g_ptr_array_add(file->other_pickles, pickle);
    return pickle;
}

/* Only the ids in the object tell how wide a storage's elements are. Maps each key to its id. */
static GHashTable *index_ids(const MfsPickle *pickle)
{
    GHashTable *ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = pickle->persistent_ids->len; i-- > 0;) {
        MfsTorchStorageId id;
        if (mfs_torch_parse_storage_id(pickle->persistent_ids->pdata[i], &id))
            g_hash_table_insert(ids, g_strdup(id.key), pickle->persistent_ids->pdata[i]);
    }
    return ids;
}

static bool read_storage(MfsTorchFile *file, const MfsPickleValue *id_value, MfsArena *arena,
                         GError **error)
{
    MfsTorchStorageId id;
    if (!mfs_torch_parse_storage_id(id_value, &id) ||
        g_hash_table_contains(file->main.storages, id.key))
        return mfs_damaged(error, "its list of storages does not match its tensors");
    if (id.dtype == MFS_DTYPE_OPAQUE)
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "the storage %s is of an unknown class",
                        id.key);
    uint64_t count;
    uint64_t size;
    if (!mfs_file_read(file->file, file->end, &count, COUNT_BYTES, error))
        return false;
    if (GUINT64_FROM_LE(count) != id.count)
        return mfs_damaged(error, "the storage %s has %" PRIu64 " elements instead of %" PRIu64,
                           id.key, GUINT64_FROM_LE(count), id.count);
    if (!mfs_tensor_size(id.dtype, (MfsShape){1, &id.count}, &size, error) ||
        !mfs_file_check_range(file->file, file->end + COUNT_BYTES, size, error))
        return false;
    MfsTorchStorage *storage = mfs_arena_alloc(arena, sizeof *storage);
    *storage = (MfsTorchStorage){mfs_arena_strdup(arena, id.key),
                                 mfs_data_of_range(file->file, file->end + COUNT_BYTES, size)};
    g_hash_table_insert(file->main.storages, (void *)storage->key, storage);
    g_ptr_array_add(file->stored_order, storage);
    file->end += COUNT_BYTES + size;
    return true;
}

bool mfs_torch_legacy_open(MfsTorchFile *file, MfsArena *arena, GError **error)
{
    file->other_pickles = g_ptr_array_new_with_free_func((GDestroyNotify)mfs_pickle_free);
    file->stored_order = g_ptr_array_new();
    file->main.storages = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i <= FACTS_PICKLE; i++) {
        file->facts_offset = file->end;
        if (!read_other_pickle(file, error))
            return false;
    }
    file->main.pickle = read_pickle(file, error);
    const MfsPickle *keys = file->main.pickle ? read_other_pickle(file, error) : NULL;
    if (!keys)
        return false;
    g_autoptr(GHashTable) ids = index_ids(file->main.pickle);
    for (size_t i = 0; mfs_pickle_at(keys->root, i); i++) {
        g_autoptr(GString) key = g_string_new(NULL);
        mfs_pickle_append_key(key, mfs_pickle_at(keys->root, i));
        if (!read_storage(file, g_hash_table_lookup(ids, key->str), arena, error))
            return false;
    }
    return true;
}

static void append_key(GString *list, const char *key)
{
    mfs_pickle_write_string(list, key, strlen(key));
    g_string_append(list, MFS_PICKLE_OP_APPEND);
}

static GBytes *render_keys(const MfsTorchFile *file, const MfsTorchChanges *changes)
{
    if (g_hash_table_size(changes->dropped) == 0 && changes->new_storages->len == 0)
        return g_bytes_ref(((MfsPickle *)file->other_pickles->pdata[KEYS_PICKLE])->bytes);
    GString *list = g_string_new(MFS_PICKLE_OP_BEGIN MFS_PICKLE_OP_EMPTY_LIST);
    for (guint i = 0; i < file->stored_order->len; i++)
        if (!g_hash_table_contains(changes->dropped, file->stored_order->pdata[i]))
            append_key(list, ((const MfsTorchStorage *)file->stored_order->pdata[i])->key);
    for (guint i = 0; i < changes->new_storages->len; i++)
        append_key(list, g_array_index(changes->new_storages, MfsTorchNewStorage, i).key);
    return g_string_free_to_bytes(g_string_append(list, MFS_PICKLE_OP_STOP));
}

/* The facts about the machine, which PyTorch reads and ignores, with `size` spaces among them. */
static GBytes *pad_facts(const MfsPickle *facts, size_t size, GError **error)
{
    g_autoptr(MfsPickleSplice) splice = mfs_pickle_splice_new(facts);
    for (size_t i = 0; i < facts->root->count; i++)
        if (mfs_pickle_equals(facts->root->items[i].key, PADDING_KEY))
            mfs_pickle_splice_remove(splice, &facts->root->items[i]);
    g_autoptr(GString) key = g_string_new(PADDING_KEY);
    g_autoptr(GString) value = g_string_new(NULL);
    g_autofree char *spaces = g_strnfill(size, ' ');
    mfs_pickle_write_string(value, spaces, size);
    mfs_pickle_splice_add(splice, facts->root, key, value);
    return mfs_pickle_splice_apply(splice, error);
}

/* Pads so that a rename moves the storages by whole disk blocks, which reflinks can share. */
static GBytes *render_facts(const MfsTorchFile *file, const MfsTorchChanges *changes,
                            GError **error)
{
    const MfsPickle *facts = file->other_pickles->pdata[FACTS_PICKLE];
    if (!changes->pickle || !changes->only_renames || file->end < MFS_WORTH_SHARING ||
        !mfs_pickle_is(facts->root, MFS_PICKLE_DICT))
        return g_bytes_ref(facts->bytes);
    g_autoptr(GBytes) unpadded = pad_facts(facts, 0, error);
    if (!unpadded)
        return NULL;
    size_t old_size = g_bytes_get_size(facts->bytes) + g_bytes_get_size(file->main.pickle->bytes);
    size_t new_size = g_bytes_get_size(unpadded) + g_bytes_get_size(changes->pickle);
    return pad_facts(facts, (old_size - new_size) % MFS_DISK_BLOCK, error);
}

typedef struct {
    MfsFile *file;
    uint64_t end; /* of what is written */
    MfsData kept; /* a range of the old file that is yet to be copied */
} Output;

static bool flush(Output *out, GError **error)
{
    MfsData kept = out->kept;
    out->kept.size = 0;
    out->end += kept.size;
    return mfs_data_copy(&kept, out->file, out->end - kept.size, error);
}

static bool keep(Output *out, uint64_t offset, uint64_t size, GError **error)
{
    if (out->kept.offset + out->kept.size != offset && !flush(out, error))
        return false;
    out->kept = mfs_data_of_range(out->kept.file, offset - out->kept.size, out->kept.size + size);
    return true;
}

static bool append(Output *out, MfsData data, GError **error)
{
    if (!flush(out, error))
        return false;
    out->end += data.size;
    return mfs_data_copy(&data, out->file, out->end - data.size, error);
}

static bool append_old_storage(Output *out, const MfsTorchStorage *storage,
                               const MfsTorchChanges *changes, GError **error)
{
    const MfsData *data = &storage->data;
    if (!g_hash_table_contains(changes->written, storage))
        return keep(out, data->offset - COUNT_BYTES, COUNT_BYTES + data->size, error);
    if (!keep(out, data->offset - COUNT_BYTES, COUNT_BYTES, error) || !flush(out, error))
        return false;
    out->end += data->size;
    return mfs_torch_write_storage(storage, changes->edits, out->file, out->end - data->size,
                                   error);
}

static bool append_storages(Output *out, const MfsTorchFile *file, const MfsTorchChanges *changes,
                            GError **error)
{
    for (guint i = 0; i < file->stored_order->len; i++) {
        const MfsTorchStorage *storage = file->stored_order->pdata[i];
        if (!g_hash_table_contains(changes->dropped, storage) &&
            !append_old_storage(out, storage, changes, error))
            return false;
    }
    for (guint i = 0; i < changes->new_storages->len; i++) {
        const MfsTorchNewStorage *new =
            &g_array_index(changes->new_storages, MfsTorchNewStorage, i);
        uint64_t count = GUINT64_TO_LE(new->data.size / mfs_dtype_width(new->dtype));
        g_autoptr(GBytes) count_bytes = g_bytes_new_static(&count, COUNT_BYTES);
        if (!append(out, mfs_data_of_bytes(count_bytes), error) || !append(out, new->data, error))
            return false;
    }
    return true;
}

bool mfs_torch_legacy_stage(const MfsTorchFile *file, const MfsTorchChanges *changes,
                            MfsCommit *commit, GError **error)
{
    g_autoptr(GBytes) facts = render_facts(file, changes, error);
    g_autoptr(GBytes) keys = render_keys(file, changes);
    GBytes *pickle = changes->pickle ? changes->pickle : file->main.pickle->bytes;
    Output out = {.kept = mfs_data_of_range(file->file, 0, file->facts_offset)};
    out.file = facts ? mfs_commit_replace(commit, mfs_file_name(file->file), error) : NULL;
    return out.file && append(&out, mfs_data_of_bytes(facts), error) &&
           append(&out, mfs_data_of_bytes(pickle), error) &&
           append(&out, mfs_data_of_bytes(keys), error) &&
           append_storages(&out, file, changes, error) &&
           keep(&out, file->end, mfs_file_size(file->file) - file->end, error) &&
           flush(&out, error);
}
