#include "repack.h"

#include "attributes.h"
#include "links.h"

#include <string.h>

#define GROWTH_LIMIT (16 << 20) /* past this, the copy is of a damaged file, and may never end */

typedef struct {
    MfsHid from;
    MfsHid from_root;
    MfsHid to;
    unsigned link_tracking;
    GError *error; /* from a callback */
} Repack;

/* The file's creation properties are also those of its root, but are not read from it. */
static hid_t create_like(Repack *repack, MfsImage *image, hsize_t *user_block)
{
    g_auto(MfsHid) properties = H5Fget_create_plist(repack->from);
    g_auto(MfsHid) root = H5Gget_create_plist(repack->from_root);
    H5F_info2_t info;
    unsigned attribute_tracking;
    if (H5Pget_link_creation_order(root, &repack->link_tracking) < 0 ||
        H5Pget_attr_creation_order(root, &attribute_tracking) < 0 ||
        H5Pset_link_creation_order(properties, repack->link_tracking) < 0 ||
        H5Pset_attr_creation_order(properties, attribute_tracking) < 0 ||
        H5Pset_obj_track_times(properties, false) < 0 ||
        H5Pget_userblock(properties, user_block) < 0 || H5Fget_info2(repack->from, &info) < 0)
        return H5I_INVALID_HID;
    H5F_libver_t newer = info.super.version == 2 ? H5F_LIBVER_V18 : H5F_LIBVER_V110;
    return mfs_image_create(image, properties,
                            info.super.version < 2 ? H5F_LIBVER_EARLIEST : newer);
}

static bool copy_attribute(MfsAttribute *attribute, void *context, GError **error)
{
    const hid_t *object = context;
    if (H5Tcommitted(attribute->type) != 0)
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "it has a named type");
    g_auto(MfsHid) properties = H5Aget_create_plist(attribute->id);
    g_auto(MfsHid) type = H5Tcopy(attribute->type);
    g_auto(MfsHid) copy =
        H5Acreate2(*object, attribute->name, type, attribute->space, properties, H5P_DEFAULT);
    return mfs_library_check(copy, error) && mfs_attribute_load(attribute, error) &&
           (!attribute->count ||
            mfs_library_check(H5Awrite(copy, attribute->type, attribute->elements), error));
}

static bool copy_attributes(const Repack *repack, hid_t from, const char *path, GError **error)
{
    MfsObjectInfo info;
    if (!mfs_object_info(from, &info, error))
        return false;
    if (!info.attribute_count)
        return true;
    g_auto(MfsHid) to = H5Oopen(repack->to, path, H5P_DEFAULT);
    if (!mfs_object_info(to, &info, error))
        return false;
    bool done_by_other_link = info.attribute_count > 0;
    return done_by_other_link ||
           mfs_attributes_each(from, H5_INDEX_CRT_ORDER, copy_attribute, &to, error);
}

static herr_t visit_link(hid_t root, const char *path, const H5L_info_t *link, void *context)
{
    Repack *repack = context;
    mfs_worker_step(0);
    if (link->type != H5L_TYPE_HARD)
        return 0;
    g_auto(MfsHid) object = mfs_object_open(root, mfs_link_address(root, link));
    return !copy_attributes(repack, object, path, &repack->error);
}

/* H5Ocopy() crashes on some objects with many attributes, so they are copied here. */
static bool copy_all_attributes(Repack *repack, GError **error)
{
    if (!copy_attributes(repack, repack->from_root, "/", error))
        return false;
    herr_t status = H5Lvisit(repack->from_root, H5_INDEX_NAME, H5_ITER_NATIVE, visit_link, repack);
    return mfs_library_check_iteration(status, repack->error, error);
}

static herr_t collect_name(G_GNUC_UNUSED hid_t group, const char *name,
                           G_GNUC_UNUSED const H5L_info_t *link, void *names)
{
    g_ptr_array_add(names, g_strdup(name));
    mfs_worker_step(0);
    return 0;
}

/*
 * One call copies all, so that hard links and named types stay shared. Its result cannot be the
 * root, so the links are then moved up.
 */
static bool copy_objects(const Repack *repack, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *copy = mfs_links_free_path(repack->from);
    g_auto(MfsHid) options = H5Pcreate(H5P_OBJECT_COPY);
    H5Pset_copy_object(options, H5O_COPY_WITHOUT_ATTR_FLAG);
    bool is_tracked = repack->link_tracking & H5P_CRT_ORDER_TRACKED;
    H5_index_t order = is_tracked ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME;
    if (H5Literate(repack->from_root, order, H5_ITER_INC, NULL, collect_name, names) < 0 ||
        H5Ocopy(repack->from, "/", repack->to, copy, options, H5P_DEFAULT) < 0)
        return mfs_library_fail(error);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *to = g_strconcat("/", names->pdata[i], NULL);
        g_autofree char *from = g_strconcat(copy, to, NULL);
        if (H5Lmove(repack->to, from, repack->to, to, mfs_links_properties(to), H5P_DEFAULT) < 0)
            return mfs_library_fail(error);
        mfs_worker_step(0);
    }
    return mfs_library_check(H5Ldelete(repack->to, copy, H5P_DEFAULT), error);
}

static bool check_root(hid_t root, GError **error)
{
    MfsObjectInfo info;
    if (!mfs_object_info(root, &info, error))
        return false;
    return (info.link_count == 1 && H5Oget_comment(root, NULL, 0) <= 0) ||
           mfs_fail(error, MFS_ERROR_UNSUPPORTED, "the root has a comment or a second link");
}

static bool copy_user_block(const MfsImage *from, MfsImage *to, uint64_t size, GError **error)
{
    char bytes[512]; /* its size is a multiple of this */
    for (uint64_t at = 0; at < size; at += sizeof bytes) {
        int errnum = mfs_image_read(from, at, bytes, sizeof bytes);
        if (errnum || (errnum = mfs_extent_write(&to->own, at, bytes, sizeof bytes)))
            return mfs_fail_errno(error, errnum, "cannot copy the user block");
        mfs_worker_step(sizeof bytes);
    }
    return true;
}

static bool check_copy(MfsImage *image, const char *wanted, GError **error)
{
    g_auto(MfsHid) file = mfs_image_open(image, H5F_ACC_RDONLY);
    g_autofree char *found = mfs_digest_structure(file, error);
    return found && (strcmp(found, wanted) == 0 || mfs_damaged(error, "the copy differs"));
}

bool mfs_repack(MfsImage *from, MfsExtent to, GError **error)
{
    static MfsImage image; /* a failure leaves it open until the process ends */
    image = (MfsImage){to, .size_limit = from->own.size + GROWTH_LIMIT, .is_for_edit = true,
                       .counts_progress = true, .leaves_holes = true};
    Repack repack = {.from = mfs_image_open(from, H5F_ACC_RDONLY)};
    repack.from_root = mfs_object_open(repack.from, MFS_HDF5_ROOT_ADDRESS);
    g_autofree char *digest = mfs_digest_structure(repack.from, error);
    if (!digest || !check_root(repack.from_root, error))
        return false;

    hsize_t user_block = 0;
    repack.to = create_like(&repack, &image, &user_block);
    return mfs_library_check(repack.to, error) && copy_objects(&repack, error) &&
           copy_all_attributes(&repack, error) && mfs_image_finish(&repack.to, error) &&
           copy_user_block(from, &image, user_block, error) && check_copy(&image, digest, error);
}
