/* The one image that a worker edits. After any failure, its parent throws both away. */
#include "attributes.h"
#include "links.h"
#include "repack.h"
#include "requests.h"
#include "write.h"

#include <unistd.h>

static MfsImage image = {.is_for_edit = true};
static MfsHid file = H5I_INVALID_HID;

bool mfs_serve_begin(MfsCursor *request, const int *fds, MfsRangeMap *borrowed, GError **error)
{
    image.own.fd = dup(fds[0]);
    image.own.offset = mfs_cursor_varint(request);
    image.own.size = mfs_cursor_varint(request);
    if (borrowed) {
        image.borrowed = g_array_ref(borrowed);
        image.base_fd = dup(fds[1]);
    }
    file = image.own.size > 0 ? mfs_image_open(&image, H5F_ACC_RDWR)
                              : mfs_image_create(&image, H5P_DEFAULT, H5F_LIBVER_EARLIEST);
    return mfs_library_check(file, error);
}

static bool edit_link(MfsHdf5Edit edit, MfsCursor *request, GError **error)
{
    uint64_t number = mfs_cursor_varint(request);
    const char *name = mfs_message_text(request);
    if (edit == MFS_HDF5_EDIT_RENAME)
        return mfs_links_rename(file, number, name, mfs_message_text(request), error);
    if (edit == MFS_HDF5_EDIT_DETACH)
        return mfs_links_detach(file, number, name, mfs_cursor_varint(request), error);
    if (edit == MFS_HDF5_EDIT_ATTACH)
        return mfs_links_attach(file, number, name, error);
    return mfs_links_unlink(file, number, name, error);
}

static bool edit_group(MfsHdf5Edit edit, MfsCursor *request, GError **error)
{
    g_auto(MfsHid) group = mfs_links_make_group(file, mfs_message_text(request), error);
    if (group < 0)
        return false;
    if (edit == MFS_HDF5_EDIT_REMOVE_ATTRIBUTE)
        return mfs_attribute_remove(group, mfs_message_text(request), error);
    return edit == MFS_HDF5_EDIT_MAKE_GROUP || mfs_attribute_set_text(group, request, error);
}

static bool retarget(MfsCursor *request, GError **error)
{
    const char *path = mfs_message_text(request);
    return mfs_links_retarget(file, path, mfs_message_text(request), error);
}

static bool overwrite(MfsCursor *request, int values, GError **error)
{
    uint64_t address = mfs_cursor_varint(request);
    return mfs_write_over(file, address, values, mfs_cursor_varint(request), error);
}

static bool create(MfsCursor *request, int values, GError **error)
{
    const char *path = mfs_message_text(request);
    MfsDtype dtype = mfs_message_choice(request, MFS_DTYPE_COUNT);
    uint64_t dims[MFS_MAX_RANK];
    MfsShape shape = mfs_message_shape(request, dims);
    return mfs_write_new(file, path, dtype, shape, values, mfs_cursor_varint(request), error);
}

static bool apply(MfsCursor *request, int values, GError **error)
{
    MfsHdf5Edit edit = mfs_message_choice(request, MFS_HDF5_EDIT_COUNT);
    switch (edit) {
    case MFS_HDF5_EDIT_RENAME:
    case MFS_HDF5_EDIT_DETACH:
    case MFS_HDF5_EDIT_ATTACH:
    case MFS_HDF5_EDIT_UNLINK:
        return edit_link(edit, request, error);
    case MFS_HDF5_EDIT_RETARGET:
        return retarget(request, error);
    case MFS_HDF5_EDIT_OVERWRITE:
        return overwrite(request, values, error);
    case MFS_HDF5_EDIT_CREATE:
        return create(request, values, error);
    default:
        return edit_group(edit, request, error);
    }
}

static bool check_begun(GError **error)
{
    return file >= 0 || mfs_damaged(error, "libhdf5 was ended in the middle of the edit");
}

bool mfs_serve_edit(MfsCursor *request, const int *fds, GError **error)
{
    while (request->left) {
        mfs_library_forget_error();
        if (!check_begun(error) || !apply(request, fds[0], error))
            return false;
        mfs_worker_step(0);
    }
    return true;
}

static bool finish(GError **error)
{
    return check_begun(error) && mfs_links_settle(file, error) && mfs_image_finish(&file, error);
}

/* The ranges of the image that are no longer borrowed, and all that lies past its end. */
static void report_written(void)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    MfsMapPiece piece;
    for (uint64_t at = image.own.offset; at < UINT64_MAX; at += piece.size) {
        piece = mfs_range_map_piece(image.borrowed, at, UINT64_MAX);
        if (piece.is_mapped)
            continue;
        mfs_message_add_number(record, at);
        mfs_message_add_number(record, at + piece.size);
        mfs_worker_reply(record);
    }
}

bool mfs_serve_finish(G_GNUC_UNUSED MfsCursor *request, G_GNUC_UNUSED const int *fds,
                      GError **error)
{
    if (!finish(error))
        return false;
    if (image.borrowed)
        report_written();
    return true;
}

bool mfs_serve_repack(MfsCursor *request, const int *fds, GError **error)
{
    MfsExtent to = {.fd = fds[0], .offset = mfs_cursor_varint(request)};
    return finish(error) && mfs_repack(&image, to, error);
}
