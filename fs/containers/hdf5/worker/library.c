#include "library.h"

#include "lzf_filter.h"

#include <string.h>

static GError *first_error;

void mfs_hid_release(MfsHid *id)
{
    if (*id > 0)
        H5Idec_ref(*id);
    *id = H5I_INVALID_HID;
}

static bool means_newer_encoding(const char *description)
{
    return strstr(description, "version number") || strstr(description, "unknown datatype class");
}

/* The innermost entry of the stack is the one that names the cause. */
static herr_t note_cause(G_GNUC_UNUSED unsigned depth, const H5E_error2_t *entry,
                         G_GNUC_UNUSED void *context)
{
    const char *text = entry->desc ? entry->desc : "";
    if (first_error)
        return 0;
    if (entry->min_num == H5E_TRUNCATED)
        g_set_error(&first_error, MFS_ERROR, MFS_ERROR_DAMAGED,
                    "cut off: it is shorter than its HDF5 superblock says");
    else if (means_newer_encoding(text))
        g_set_error(&first_error, MFS_ERROR, MFS_ERROR_UNSUPPORTED,
                    "damaged, or in a newer encoding than libhdf5 %d.%d.%d reads (%s)",
                    H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE, text);
    else
        g_set_error(&first_error, MFS_ERROR, MFS_ERROR_DAMAGED, "libhdf5 reports: %s", text);
    return 0;
}

static herr_t note_failure(hid_t stack, G_GNUC_UNUSED void *context)
{
    return H5Ewalk2(stack, H5E_WALK_UPWARD, note_cause, NULL);
}

void mfs_library_init(void)
{
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, note_failure, NULL);
    mfs_lzf_filter_register();
}

void mfs_library_take_error(GError **error)
{
    note_failure(H5E_DEFAULT, NULL); /* a failed iteration does not always call it */
    if (first_error)
        g_propagate_error(error, g_steal_pointer(&first_error));
    else
        g_set_error(error, MFS_ERROR, MFS_ERROR_DAMAGED, "libhdf5 fails, and gives no reason");
}

bool mfs_library_check(int64_t result, GError **error)
{
    return result >= 0 || mfs_library_fail(error);
}

bool mfs_library_check_iteration(herr_t status, GError *stopped, GError **error)
{
    if (!stopped)
        return mfs_library_check(status, error);
    g_propagate_error(error, stopped);
    return false;
}

void mfs_library_forget_error(void)
{
    g_clear_error(&first_error);
}

void mfs_library_note_errno(int errnum, const char *what)
{
    g_clear_error(&first_error);
    mfs_error_set_errno(&first_error, errnum, "%s", what);
}

/* Version 1.12 put tokens in the place of addresses. */
#if H5_VERSION_GE(1, 12, 0)

static uint64_t address_of(hid_t location, H5O_token_t token)
{
    haddr_t address = HADDR_UNDEF;
    H5VLnative_token_to_addr(location, token, &address);
    return address;
}

static hid_t open_address(hid_t file, uint64_t address)
{
    H5O_token_t token;
    if (H5VLnative_addr_to_token(file, address, &token) < 0)
        return H5I_INVALID_HID;
    return H5Oopen_by_token(file, token);
}

uint64_t mfs_link_address(hid_t group, const H5L_info_t *hard_link)
{
    return address_of(group, hard_link->u.token);
}

bool mfs_object_info(hid_t object, MfsObjectInfo *info, GError **error)
{
    H5O_info2_t found;
    if (H5Oget_info3(object, &found, H5O_INFO_BASIC | H5O_INFO_NUM_ATTRS) < 0)
        return mfs_library_fail(error);
    *info = (MfsObjectInfo){found.type, address_of(object, found.token), found.num_attrs, found.rc};
    return true;
}

#else

static hid_t open_address(hid_t file, uint64_t address)
{
    return H5Oopen_by_addr(file, address);
}

uint64_t mfs_link_address(G_GNUC_UNUSED hid_t group, const H5L_info_t *hard_link)
{
    return hard_link->u.address;
}

bool mfs_object_info(hid_t object, MfsObjectInfo *info, GError **error)
{
    H5O_info_t found;
    if (H5Oget_info2(object, &found, H5O_INFO_BASIC | H5O_INFO_NUM_ATTRS) < 0)
        return mfs_library_fail(error);
    *info = (MfsObjectInfo){found.type, found.addr, found.num_attrs, found.rc};
    return true;
}

#endif

hid_t mfs_object_open(hid_t file, uint64_t address)
{
    if (address == MFS_HDF5_ROOT_ADDRESS)
        return H5Gopen2(file, "/", H5P_DEFAULT);
    return open_address(file, address);
}

char *mfs_link_value(hid_t group, const char *name, const H5L_info_t *link)
{
    /* The extra NULs end both strings of an external link, whatever was stored. */
    g_autofree char *value = g_malloc0(link->u.val_size + 3);
    if (H5Lget_val(group, name, value, link->u.val_size, H5P_DEFAULT) < 0)
        return NULL;
    return g_steal_pointer(&value);
}

/* hsize_t has 64 bits, but is not always the same type as uint64_t. */
static hsize_t *to_library(const uint64_t *numbers, int rank, hsize_t *out)
{
    for (int axis = 0; axis < rank; axis++)
        out[axis] = numbers[axis];
    return out;
}

static void from_library(const hsize_t *numbers, int rank, uint64_t *out)
{
    for (int axis = 0; axis < rank; axis++)
        out[axis] = numbers[axis];
}

bool mfs_space_shape(hid_t space, uint64_t *dims, MfsShape *shape, GError **error)
{
    G_STATIC_ASSERT(H5S_MAX_RANK == MFS_MAX_RANK);
    hsize_t found[H5S_MAX_RANK];
    hsize_t most[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, found, most);
    if (rank < 0)
        return mfs_library_fail(error);
    for (int axis = 0; axis < rank; axis++)
        if (found[axis] > most[axis])
            return mfs_damaged(error, "its shape is larger than its maximum shape");
    from_library(found, rank, dims);
    bool is_null = rank == 0 && H5Sget_simple_extent_type(space) == H5S_NULL;
    *shape = (MfsShape){is_null ? MFS_RANK_NULL : rank, dims};
    return true;
}

hid_t mfs_space_new(MfsShape shape)
{
    hsize_t dims[H5S_MAX_RANK];
    if (shape.rank <= 0)
        return H5Screate(shape.rank == MFS_RANK_NULL ? H5S_NULL : H5S_SCALAR);
    return H5Screate_simple(shape.rank, to_library(shape.dims, shape.rank, dims), NULL);
}

bool mfs_space_select(hid_t space, const MfsBox *box, GError **error)
{
    hsize_t start[H5S_MAX_RANK];
    hsize_t count[H5S_MAX_RANK];
    if (box->rank == 0)
        return true;
    to_library(box->start, box->rank, start);
    to_library(box->count, box->rank, count);
    return mfs_library_check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL),
                             error);
}

bool mfs_layout_chunk(hid_t properties, uint64_t *dims)
{
    hsize_t found[H5S_MAX_RANK] = {0};
    if (H5Pget_layout(properties) != H5D_CHUNKED)
        return false;
    H5Pget_chunk(properties, H5S_MAX_RANK, found);
    from_library(found, H5S_MAX_RANK, dims);
    return true;
}
