/* Writes an edited archive, or a new one. */
#include "npz.h"

#include "modelfs/containers/zip/writer.h"
#include "modelfs/formats/dotted_keys.h"
#include "modelfs/model/name.h"

#include <string.h>

enum { NEW_ALIGNMENT = 64 }; /* as of the values within a .npy file */

/*
 * The key for a new name. As far as the name begins or ends as the old one did, the old separators
 * stay: renaming the "a" of "a/b.c" gives "x/b.c".
 */
static GString *key_for(const MfsModel *model, const MfsEntry *entry, const char *name)
{
    GString *key = mfs_name_to_key(name, ((const MfsNpz *)model->state)->separator);
    const MfsNpzArray *array = entry->origin;
    if (!array)
        return key;
    g_autoptr(GString) old = g_string_new_len(array->member->name, (gssize)array->key_size);
    g_autofree char *old_slashed = g_strdelimit(g_strdup(old->str), mfs_npz_separators(model), '/');
    g_autofree char *slashed = mfs_name_to_text(name);
    size_t size = strlen(slashed);
    for (size_t i = 1; i <= MIN(size, old->len) && slashed[size - i] == old_slashed[old->len - i];
         i++)
        key->str[size - i] = old->str[old->len - i];
    for (size_t i = 0; slashed[i] && slashed[i] == old_slashed[i]; i++)
        key->str[i] = old->str[i];
    return key;
}

static bool check_tensor(const MfsTensor *tensor, GError **error)
{
    if (tensor->shape.rank == MFS_RANK_NULL)
        return mfs_refuse(error, "a .npz file cannot hold a tensor with no shape; leave it out");
    MfsDtype dtype = tensor->dtype;
    const MfsDtypeInfo *type = mfs_dtype_info(dtype);
    if (type->npy && mfs_dtype_find_npy(type->npy) == type)
        return true;
    return mfs_refuse(error, "a .npz file cannot hold %s; %s", type->name,
                      mfs_dtype_is_real(dtype) ? "cast it with --dtype float32" : "leave it out");
}

static bool check_name(const MfsModel *model, const MfsEntry *entry, const char *name,
                       GError **error)
{
    if (!mfs_dotted_keys_check_name(model, name, error))
        return false;
    /* Python's zipfile ends a name at a NUL. */
    if (mfs_name_component_has(name, '/') || mfs_name_component_has(name, '\0'))
        return mfs_refuse(error,
                          "%s: a part of an array's name cannot hold a slash or a NUL; "
                          "choose another name",
                          name);
    g_autoptr(GString) key = key_for(model, entry, name);
    const MfsZipMember *namesake = mfs_zip_find(((const MfsNpz *)model->state)->zip, key->str);
    return !namesake || mfs_refuse(error,
                                   "%s: numpy.load would give the member %s instead; choose "
                                   "another name",
                                   name, namesake->name);
}

bool mfs_npz_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                        GError **error)
{
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    const char *name = mfs_edits_name(edits, entry);
    if (edit.removed)
        return true;
    if (entry->added && !check_tensor(&entry->tensor, error))
        return mfs_fail_within(error, "%s: ", name);
    if (!entry->added && edit.values && !((const MfsNpzArray *)entry->origin)->view)
        return mfs_refuse(error, "%s: it is a pickle of Python objects; write it with NumPy", name);
    return !(edit.name || entry->added) || check_name(model, entry, name, error);
}

static bool add_array(MfsZipWriter *writer, const char *key, const MfsTensor *tensor,
                      GError **error)
{
    g_autoptr(GBytes) header =
        g_string_free_to_bytes(mfs_npy_header_render(mfs_dtype_info(tensor->dtype), tensor->shape));
    g_autofree char *member = g_strconcat(key, MFS_NPZ_SUFFIX, NULL);
    MfsData parts[] = {mfs_data_of_bytes(header), tensor->data};
    return mfs_zip_writer_add(writer, member, parts, G_N_ELEMENTS(parts), error);
}

/* New values are stored under the old header, in its order and byte order. */
static bool fill_array(void *context, G_GNUC_UNUSED MfsCommit *commit, MfsFile *to, uint64_t offset,
                       GError **error)
{
    const MfsEntryEdit *edit = context;
    const MfsNpzArray *array = edit->entry->origin;
    g_autofree char *header = g_malloc(array->data_offset);
    return mfs_zip_read_start(array->member, header, array->data_offset, error) &&
           mfs_file_write(to, offset, header, array->data_offset, error) &&
           mfs_file_truncate(to, offset + array->data_offset + edit->values->size, error) &&
           mfs_strided_store(array->view, edit->values, to, offset + array->data_offset, error);
}

static bool stage_array(const MfsModel *model, MfsEntryEdit edit, MfsZipWriter *writer,
                        GError **error)
{
    const MfsZipMember *member = ((const MfsNpzArray *)edit.entry->origin)->member;
    g_autoptr(GString) key = edit.name ? key_for(model, edit.entry, edit.name) : NULL;
    const char *name = key ? g_string_append(key, MFS_NPZ_SUFFIX)->str : NULL;
    if (edit.removed)
        return true;
    return edit.values ? mfs_zip_writer_replace(writer, member, name, fill_array, &edit, error)
                       : mfs_zip_writer_keep(writer, member, name, error);
}

static bool stage_members(const MfsModel *model, const MfsEdits *edits, MfsZipWriter *writer,
                          GError **error)
{
    const MfsZip *zip = ((const MfsNpz *)model->state)->zip;
    const GPtrArray *entries = model->catalogue->entries;
    guint next = 0;
    for (size_t i = 0; i < zip->count; i++) {
        const MfsEntry *entry = next < entries->len ? entries->pdata[next] : NULL;
        bool is_array = entry && ((const MfsNpzArray *)entry->origin)->member == &zip->members[i];
        next += is_array;
        if (is_array ? !stage_array(model, mfs_edits_get(edits, entry), writer, error)
                     : !mfs_zip_writer_keep(writer, &zip->members[i], NULL, error))
            return false;
    }
    return true;
}

bool mfs_npz_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit, GError **error)
{
    g_autoptr(MfsZipWriter) writer =
        mfs_zip_writer_begin_edit(((const MfsNpz *)model->state)->zip, commit, 1, error);
    if (!writer || !stage_members(model, edits, writer, error))
        return false;
    g_autoptr(GPtrArray) added = mfs_edits_list_added(edits);
    for (guint i = 0; i < added->len; i++) {
        const MfsEntry *entry = added->pdata[i];
        g_autoptr(GString) key = key_for(model, entry, mfs_edits_name(edits, entry));
        MfsTensor tensor = mfs_edits_tensor(edits, entry);
        if (!add_array(writer, key->str, &tensor, error))
            return false;
    }
    return mfs_zip_writer_finish(writer, error);
}

static bool check_new(const MfsNewTensor *new, GError **error)
{
    return check_tensor(&new->tensor, error);
}

static bool write_new(const MfsNewFile *file, GError **error)
{
    g_autoptr(MfsZipWriter) writer = mfs_zip_writer_begin(file->out, NEW_ALIGNMENT);
    for (size_t i = 0; i < file->count; i++)
        if (!add_array(writer, file->tensors[i].key, &file->tensors[i].tensor, error))
            return false;
    return mfs_zip_writer_finish(writer, error);
}

const MfsCreator mfs_npz_creator = {
    .name = "npz",
    .suffixes = ".npz",
    .separator = '.',
    .check = check_new,
    .write = write_new,
};
