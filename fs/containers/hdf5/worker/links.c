#include "links.h"

#include <inttypes.h>
#include <string.h>

static char *waiting_room; /* its path, once it exists */
static uint64_t waiting_links;

hid_t mfs_links_properties(const char *name)
{
    static hid_t utf8;
    if (g_str_is_ascii(name) || !g_utf8_validate(name, -1, NULL))
        return H5P_DEFAULT;
    if (!utf8) {
        utf8 = H5Pcreate(H5P_LINK_CREATE);
        H5Pset_char_encoding(utf8, H5T_CSET_UTF8);
    }
    return utf8;
}

static hid_t create_group(hid_t parent, const char *name)
{
    g_auto(MfsHid) properties = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_obj_track_times(properties, false);
    return H5Gcreate2(parent, name, mfs_links_properties(name), properties, H5P_DEFAULT);
}

/* Replaces `*group` by its child. */
static bool descend(MfsHid *group, const char *name, const char *path, GError **error)
{
    g_auto(MfsHid) parent = *group;
    *group = H5I_INVALID_HID;
    htri_t exists = H5Lexists(parent, name, H5P_DEFAULT);
    if (exists == 0)
        return mfs_library_check(*group = create_group(parent, name), error);
    H5L_info_t link;
    if (exists < 0 || H5Lget_info(parent, name, &link, H5P_DEFAULT) < 0)
        return mfs_library_fail(error);
    if (link.type == H5L_TYPE_HARD &&
        !mfs_library_check(*group = H5Oopen(parent, name, H5P_DEFAULT), error))
        return false;
    return (*group > 0 && H5Iget_type(*group) == H5I_GROUP) ||
           mfs_refuse(error, "%s: HDF5 needs %s to be a group, and it is not; choose another name",
                      path, name);
}

static hid_t make_groups(hid_t file, const char *path, size_t length, GError **error)
{
    g_auto(MfsHid) group = H5Gopen2(file, "/", H5P_DEFAULT);
    for (size_t at = 0, size; at < length; at += size + 1) {
        size = strcspn(path + at, "/");
        g_autofree char *name = g_strndup(path + at, size);
        if (size && !descend(&group, name, path, error))
            return H5I_INVALID_HID;
    }
    return mfs_library_check(H5Iinc_ref(group), error) ? group : H5I_INVALID_HID;
}

hid_t mfs_links_make_group(hid_t file, const char *path, GError **error)
{
    return make_groups(file, path, strlen(path), error);
}

bool mfs_links_make_way(hid_t file, const char *path, GError **error)
{
    const char *slash = strrchr(path, '/');
    const char *leaf = slash ? slash + 1 : path;
    g_auto(MfsHid) parent = make_groups(file, path, (size_t)(leaf - path), error);
    if (parent < 0)
        return false;
    htri_t exists = H5Lexists(parent, leaf, H5P_DEFAULT);
    if (exists > 0)
        return mfs_refuse(error, "%s: the file already has something there; choose another name",
                          path);
    return mfs_library_check(exists, error);
}

char *mfs_links_free_path(hid_t file)
{
    for (unsigned number = 0;; number++) {
        g_autofree char *path = g_strdup_printf("/.modelfs-%u", number);
        if (H5Lexists(file, path, H5P_DEFAULT) <= 0)
            return g_steal_pointer(&path);
    }
}

static char *waiting_path(uint64_t number)
{
    return g_strdup_printf("%s/%" PRIu64, waiting_room, number);
}

/*
 * H5Lmove() also moves a link to an object that this library cannot open. Its destinations are
 * absolute, as a relative one needs the path of a group that was opened by address.
 */
bool mfs_links_rename(hid_t file, uint64_t group, const char *name, const char *path,
                      GError **error)
{
    g_auto(MfsHid) parent = mfs_object_open(file, group);
    g_autofree char *to = g_strconcat("/", path, NULL);
    return mfs_library_check(
        H5Lmove(parent, name, file, to, mfs_links_properties(path), H5P_DEFAULT), error);
}

bool mfs_links_detach(hid_t file, uint64_t group, const char *name, uint64_t number, GError **error)
{
    if (!waiting_room) {
        waiting_room = mfs_links_free_path(file);
        g_auto(MfsHid) room = create_group(file, waiting_room);
        if (!mfs_library_check(room, error))
            return false;
    }
    g_autofree char *place = waiting_path(number);
    waiting_links++;
    return mfs_links_rename(file, group, name, place + 1, error);
}

bool mfs_links_attach(hid_t file, uint64_t number, const char *path, GError **error)
{
    g_autofree char *from = waiting_path(number);
    g_autofree char *to = g_strconcat("/", path, NULL);
    waiting_links--;
    return mfs_links_make_way(file, path, error) &&
           mfs_library_check(H5Lmove(file, from, file, to, mfs_links_properties(path), H5P_DEFAULT),
                             error);
}

bool mfs_links_unlink(hid_t file, uint64_t group, const char *name, GError **error)
{
    g_auto(MfsHid) parent = mfs_object_open(file, group);
    if (H5Ldelete(parent, name, H5P_DEFAULT) >= 0)
        return true;
    mfs_library_take_error(error);
    return mfs_fail_within(error, "cannot remove %s: ", name);
}

bool mfs_links_retarget(hid_t file, const char *path, const char *target, GError **error)
{
    return mfs_library_check(H5Ldelete(file, path, H5P_DEFAULT), error) &&
           mfs_library_check(
               H5Lcreate_soft(target, file, path, mfs_links_properties(path), H5P_DEFAULT), error);
}

bool mfs_links_settle(hid_t file, GError **error)
{
    if (!waiting_room)
        return true;
    g_assert(waiting_links == 0);
    g_autofree char *room = g_steal_pointer(&waiting_room);
    return mfs_library_check(H5Ldelete(file, room, H5P_DEFAULT), error);
}
