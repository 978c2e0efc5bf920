/* The format's row: recognises an archive of arrays, and lists them from their headers. */
#include "npz.h"

#include "modelfs/base/text.h"
#include "modelfs/containers/zip/checksum.h"
#include "modelfs/model/name.h"

#include <string.h>

enum { USUAL_HEADER_BYTES = 256 };

/* A zipped folder may happen to hold an array or two. */
static bool is_mostly_arrays(const MfsZip *zip)
{
    size_t arrays = 0;
    for (size_t i = 0; i < zip->count; i++)
        arrays += g_str_has_suffix(zip->members[i].name, MFS_NPZ_SUFFIX);
    g_autofree char *suffix = mfs_text_suffix(mfs_file_name(zip->file));
    return arrays > (g_str_equal(suffix, ".npz") ? 0 : zip->count / 2);
}

static bool claim_file(G_GNUC_UNUSED MfsFolder *folder, MfsFile *file, GBytes *head,
                       MfsClaim *claim, G_GNUC_UNUSED GError **error)
{
    g_autofree char *first = mfs_zip_first_name(head);
    g_autoptr(MfsZip) zip = first ? mfs_zip_list(file, NULL) : NULL;
    /* An archive without a directory is claimed by its first member, so that opening says why. */
    if (zip ? is_mostly_arrays(zip) : first && g_str_has_suffix(first, MFS_NPZ_SUFFIX))
        *claim = (MfsClaim){.strength = MFS_CLAIM_MODEL, .anchor = g_strdup(mfs_file_name(file))};
    return true;
}

/* As in NumPy, a member is an array if it begins like one. Otherwise `data_offset` is left 0. */
static bool read_header(const MfsZipMember *member, size_t size, MfsNpyHeader *header,
                        GError **error)
{
    size = MIN(size, member->content.size);
    g_autofree char *start = g_malloc0(size + 1);
    if (!mfs_zip_read_start(member, start, size, error))
        return false;
    if (!g_str_has_prefix(start, MFS_NPY_MAGIC) && !g_str_has_suffix(member->name, MFS_NPZ_SUFFIX))
        return true;
    g_autoptr(GError) cause = NULL;
    if (!mfs_npy_header_parse(start, size, header, &cause))
        return mfs_damaged(error, "%s", cause->message);
    if (header->data_offset > 0)
        return true;
    return size == USUAL_HEADER_BYTES ? read_header(member, MFS_NPY_MAX_HEADER_BYTES, header, error)
                                      : mfs_damaged(error, "it ends within its .npy header");
}

static GString *name_of(const MfsModel *model, const char *key, size_t size)
{
    g_autofree char *slashed = g_strdelimit(g_strndup(key, size), mfs_npz_separators(model), '/');
    GString *name = g_string_new(NULL);
    mfs_name_append_key(name, slashed, size, '/');
    return name;
}

/* The part of a member's content that follows the header. */
static bool find_values(MfsArena *arena, const MfsNpzArray *array, MfsData *values, GError **error)
{
    uint64_t size = array->member->content.size - array->data_offset;
    MfsStrides rest = {{1, &size}, .offset = array->data_offset, .width = 1};
    MfsStrided *view = mfs_strided_new(&array->member->content, &rest, error);
    if (view)
        *values = mfs_strided_data(mfs_arena_own(arena, view, (GDestroyNotify)mfs_strided_free));
    return view != NULL;
}

static bool add_member(MfsModel *model, const MfsZipMember *member, GError **error)
{
    MfsCatalogue *catalogue = model->catalogue;
    MfsNpyHeader header = {0};
    if (!read_header(member, USUAL_HEADER_BYTES, &header, error))
        return false;
    if (header.data_offset == 0)
        return true;
    size_t suffix = g_str_has_suffix(member->name, MFS_NPZ_SUFFIX) ? strlen(MFS_NPZ_SUFFIX) : 0;
    MfsNpzArray *array = mfs_arena_alloc(catalogue->arena, sizeof *array);
    *array = (MfsNpzArray){member, strlen(member->name) - suffix, header.data_offset};
    g_autoptr(GString) name = name_of(model, member->name, array->key_size);
    MfsEntry entry = {
        .name = name->str,
        .key = mfs_catalogue_key(catalogue, member->name, array->key_size),
        .origin = array,
    };
    if (mfs_zip_find(((MfsNpz *)model->state)->zip, member->name) != member)
        entry.duplicate_harm = "numpy.load gives only the last of them";
    MfsData values;
    return find_values(catalogue->arena, array, &values, error) &&
           mfs_npy_as_tensor(&header, &values, catalogue->arena, &entry.tensor, &array->view,
                             error) &&
           mfs_catalogue_add(catalogue, &entry, error);
}

static char commoner_separator(const GPtrArray *entries)
{
    int64_t more_slashes = 0;
    for (guint i = 0; i < entries->len; i++)
        for (const char *c = ((const MfsEntry *)entries->pdata[i])->key; *c; c++)
            more_slashes += (*c == '/') - (*c == '.');
    return more_slashes > 0 ? '/' : '.';
}

static bool is_stored_in(const MfsEntry *entry, const MfsZipMember *member,
                         G_GNUC_UNUSED uint64_t flipped)
{
    return ((const MfsNpzArray *)entry->origin)->member == member;
}

static bool verify(const MfsModel *model, MfsDamageVisitor visit, void *context, GError **error)
{
    const MfsNpz *npz = model->state;
    return mfs_zip_verify_all(npz->zip, model->catalogue, is_stored_in, visit, context, error);
}

static void close_model(void *state)
{
    mfs_zip_close(((MfsNpz *)state)->zip);
    g_free(state);
}

static const MfsBackend backend = {
    .kind = "NumPy .npz",
    .close = close_model,
    .verify = verify,
    .check_edit = mfs_npz_check_edit,
    .stage = mfs_npz_stage,
};

static bool open_model(MfsModel *model, GError **error)
{
    MfsNpz *npz = model->state = g_new0(MfsNpz, 1);
    model->backend = &backend;
    MfsFile *file = mfs_folder_open(model->folder, model->anchor, error);
    npz->zip = file ? mfs_zip_open(file, error) : NULL;
    if (!npz->zip)
        return false;
    for (size_t i = 0; i < npz->zip->count; i++) {
        const MfsZipMember *member = &npz->zip->members[i];
        if (!add_member(model, member, error)) {
            g_prefix_error(error, "%s: ", member->name);
            mfs_zip_blame_checksum(member, error);
            return false;
        }
    }
    npz->separator = '/';
    if (model->layout != MFS_LAYOUT_STORED)
        npz->separator = commoner_separator(model->catalogue->entries);
    return true;
}

const MfsFormat mfs_format_npz = {
    .name = ".npz",
    .suffixes = ".npz",
    .yields_in_folder = true,
    .claim = claim_file,
    .open = open_model,
    .create = &mfs_npz_creator,
};
