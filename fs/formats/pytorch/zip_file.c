/*
 * The zip format. One folder, of any name, holds data.pkl, a member data/KEY for each storage, and
 * a few small records. TorchScript adds constants.pkl, constants/KEY and the code.
 */
#include "pytorch.h"

#include "modelfs/containers/zip/checksum.h"
#include "modelfs/containers/zip/writer.h"

#include <string.h>

#define PICKLE "data.pkl"
#define STORAGES "data/"
#define NEW_TOP "archive/"

enum { USUAL_ALIGNMENT = 64, MAX_RECORD_BYTES = 64 };

static const MfsZipMember *find_in(const MfsZip *zip, const char *top, const char *name)
{
    g_autofree char *path = g_strconcat(top, name, NULL);
    return mfs_zip_find(zip, path);
}

/* PyTorch takes the folder from the first member. */
char *mfs_torch_zip_top(const MfsZip *zip)
{
    const char *first = zip->count > 0 ? zip->members[0].name : "";
    g_autofree char *top = g_strndup(first, strcspn(first, "/") + 1);
    return find_in(zip, top, PICKLE) ? g_steal_pointer(&top) : NULL;
}

/* The text of a small record; "" if there is none. */
static char *load_record(const MfsTorchFile *file, const char *name, GError **error)
{
    const MfsZipMember *member = find_in(file->zip, file->top, name);
    g_autofree char *text = g_malloc0(MAX_RECORD_BYTES + 1);
    if (member &&
        !mfs_zip_read_start(member, text, MIN(member->content.size, MAX_RECORD_BYTES), error))
        return NULL;
    return g_steal_pointer(&text);
}

static void index_storages(const MfsTorchFile *file, const char *folder, GHashTable *storages,
                           MfsArena *arena)
{
    g_autofree char *prefix = g_strconcat(file->top, folder, NULL);
    for (size_t i = 0; i < file->zip->count; i++) {
        const MfsZipMember *member = &file->zip->members[i];
        if (!g_str_has_prefix(member->name, prefix))
            continue;
        MfsTorchStorage *storage = mfs_arena_alloc(arena, sizeof *storage);
        *storage = (MfsTorchStorage){member->name + strlen(prefix), member->content, member};
        g_hash_table_replace(storages, (void *)storage->key, storage);
    }
}

static bool open_pickle(MfsTorchFile *file, const char *name, const char *folder,
                        MfsTorchPickle *pickle, MfsArena *arena, GError **error)
{
    const MfsZipMember *member = find_in(file->zip, file->top, name);
    if (!member)
        return true;
    if (member->content.size > MFS_PICKLE_MAX_BYTES)
        return mfs_fail(error, MFS_ERROR_LIMIT, "%s is longer than the limit of %d bytes", name,
                        MFS_PICKLE_MAX_BYTES);
    pickle->storages = g_hash_table_new(g_str_hash, g_str_equal);
    index_storages(file, folder, pickle->storages, arena);
    pickle->pickle = mfs_pickle_read(&member->content, 0, error);
    if (!pickle->pickle)
        mfs_zip_blame_checksum(member, error);
    return pickle->pickle != NULL;
}

bool mfs_torch_zip_open(MfsTorchFile *file, MfsArena *arena, GError **error)
{
    file->zip = mfs_zip_open(file->file, error);
    if (!file->zip)
        return false;
    file->top = mfs_torch_zip_top(file->zip);
    if (!file->top)
        return mfs_damaged(error, "the archive has no " PICKLE);
    /* PyTorch can be told to save time by writing zeros. */
    for (size_t i = 0; i < file->zip->count; i++)
        file->zip->members[i].lacks_crc = file->zip->members[i].crc == 0;
    g_autofree char *order = load_record(file, "byteorder", error);
    if (!order)
        return false;
    file->is_big_endian = g_str_equal(order, "big");
    if (*order && !file->is_big_endian && !g_str_equal(order, "little"))
        return mfs_damaged(error, "its byteorder is '%s', and not little or big", order);
    return open_pickle(file, PICKLE, STORAGES, &file->main, arena, error) &&
           open_pickle(file, "constants.pkl", "constants/", &file->constants, arena, error);
}

static bool add_storages(MfsZipWriter *writer, const char *top, const GArray *storages,
                         GError **error)
{
    for (guint i = 0; i < storages->len; i++) {
        const MfsTorchNewStorage *storage = &g_array_index(storages, MfsTorchNewStorage, i);
        g_autofree char *name = g_strconcat(top, STORAGES, storage->key, NULL);
        if (!mfs_zip_writer_add(writer, name, &storage->data, 1, error))
            return false;
    }
    return true;
}

typedef struct {
    const MfsTorchStorage *storage;
    const MfsEdits *edits;
} Overwrite;

static bool fill_storage(void *context, G_GNUC_UNUSED MfsCommit *commit, MfsFile *to,
                         uint64_t offset, GError **error)
{
    const Overwrite *overwrite = context;
    return mfs_torch_write_storage(overwrite->storage, overwrite->edits, to, offset, error);
}

/* Maps each member that holds a storage of `set` to that storage. */
static GHashTable *by_member(GHashTable *set)
{
    GHashTable *members = g_hash_table_new(NULL, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, set);
    for (void *storage; g_hash_table_iter_next(&each, &storage, NULL);)
        g_hash_table_insert(members, (void *)((MfsTorchStorage *)storage)->member, storage);
    return members;
}

/*
 * The record .format_version lets PyTorch compute each storage's offset from that of the first,
 * and any other layout would then give wrong values. The layout holds while the storages move as
 * one block and stay clear of 4 GiB, where their headers would have to grow.
 */
static bool keeps_layout(const MfsTorchFile *file, const MfsTorchChanges *changes)
{
    uint64_t most_growth = (changes->pickle ? g_bytes_get_size(changes->pickle) : 0) + UINT16_MAX;
    return changes->only_renames && mfs_file_size(file->file) + most_growth < UINT32_MAX;
}

static bool stage_members(const MfsTorchFile *file, const MfsTorchChanges *changes,
                          MfsZipWriter *writer, GError **error)
{
    g_autoptr(GHashTable) dropped = by_member(changes->dropped);
    g_autoptr(GHashTable) written = by_member(changes->written);
    const MfsZipMember *pickle = changes->pickle ? find_in(file->zip, file->top, PICKLE) : NULL;
    if (!keeps_layout(file, changes))
        g_hash_table_add(dropped, (void *)find_in(file->zip, file->top, ".format_version"));
    for (size_t i = 0; i < file->zip->count; i++) {
        const MfsZipMember *member = &file->zip->members[i];
        Overwrite overwrite = {g_hash_table_lookup(written, member), changes->edits};
        bool is_staged = true;
        if (member == pickle)
            is_staged = mfs_zip_check_undamaged(member, error) &&
                        mfs_zip_writer_replace(writer, member, NULL, mfs_zip_fill_with_bytes,
                                               changes->pickle, error);
        else if (overwrite.storage)
            is_staged =
                mfs_zip_writer_replace(writer, member, NULL, fill_storage, &overwrite, error);
        else if (!g_hash_table_contains(dropped, member))
            is_staged = mfs_zip_writer_keep(writer, member, NULL, error);
        if (!is_staged)
            return false;
    }
    return true;
}

bool mfs_torch_zip_stage(const MfsTorchFile *file, const MfsTorchChanges *changes,
                         MfsCommit *commit, GError **error)
{
    g_autofree char *stated = load_record(file, ".storage_alignment", error);
    if (!stated)
        return false;
    size_t alignment =
        g_ascii_strtoull(stated, NULL, 10) > USUAL_ALIGNMENT ? MFS_DISK_BLOCK : USUAL_ALIGNMENT;
    g_autoptr(MfsZipWriter) writer = mfs_zip_writer_begin_edit(file->zip, commit, alignment, error);
    return writer && stage_members(file, changes, writer, error) &&
           add_storages(writer, file->top, changes->new_storages, error) &&
           mfs_zip_writer_finish(writer, error);
}

static bool add_record(MfsZipWriter *writer, const char *name, const void *bytes, size_t size,
                       GError **error)
{
    g_autoptr(GBytes) content = g_bytes_new_static(bytes, size);
    MfsData data = mfs_data_of_bytes(content);
    return mfs_zip_writer_add(writer, name, &data, 1, error);
}

bool mfs_torch_zip_create(const GString *pickle, const GArray *storages, MfsFile *out,
                          GError **error)
{
    g_autoptr(MfsZipWriter) writer = mfs_zip_writer_begin(out, USUAL_ALIGNMENT);
    return add_record(writer, NEW_TOP PICKLE, pickle->str, pickle->len, error) &&
           add_record(writer, NEW_TOP "byteorder", "little", strlen("little"), error) &&
           add_storages(writer, NEW_TOP, storages, error) &&
           add_record(writer, NEW_TOP "version", "3\n", strlen("3\n"), error) &&
           mfs_zip_writer_finish(writer, error);
}
