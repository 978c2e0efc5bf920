#include "repack.h"

#include "attributes.h"

#include <string.h>

typedef struct {
    GChecksum *sum;
    GError *error;
} Digest;

static void add_bytes(Digest *digest, const void *bytes, size_t size)
{
    g_checksum_update(digest->sum, (const guchar *)&size, sizeof size);
    g_checksum_update(digest->sum, bytes, (gssize)size);
}

static void add_number(Digest *digest, uint64_t number)
{
    add_bytes(digest, &number, sizeof number);
}

static bool add_form(Digest *digest, hid_t type, hid_t space, GError **error)
{
    uint64_t dims[MFS_MAX_RANK];
    MfsShape shape;
    if (!mfs_library_check(type, error) || !mfs_space_shape(space, dims, &shape, error))
        return false;
    MfsTypeInfo info = mfs_type_inspect(type);
    if (info.holds_references)
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "it holds references, which a copy breaks");
    add_number(digest, info.dtype);
    add_number(digest, info.width);
    add_bytes(digest, dims, (size_t)MAX(shape.rank, 0) * sizeof *dims);
    return true;
}

static bool add_attribute(MfsAttribute *attribute, void *digest, GError **error)
{
    g_autoptr(GString) value = g_string_new(NULL);
    if (!add_form(digest, attribute->type, attribute->space, error) ||
        !mfs_attribute_render(attribute, value, error))
        return false;
    add_bytes(digest, attribute->name, strlen(attribute->name));
    add_bytes(digest, value->str, value->len);
    return true;
}

static bool add_object(Digest *digest, hid_t object, GError **error)
{
    MfsObjectInfo info;
    if (!mfs_object_info(object, &info, error))
        return false;
    add_number(digest, (uint64_t)info.type);
    if (info.type == H5O_TYPE_DATASET) {
        g_auto(MfsHid) type = H5Dget_type(object);
        g_auto(MfsHid) space = H5Dget_space(object);
        if (!add_form(digest, type, space, error))
            return false;
    }
    return !info.attribute_count ||
           mfs_attributes_each(object, H5_INDEX_NAME, add_attribute, digest, error);
}

static herr_t add_link(hid_t root, const char *path, const H5L_info_t *link, void *context)
{
    Digest *digest = context;
    mfs_worker_step(0);
    add_bytes(digest, path, strlen(path));
    add_number(digest, (uint64_t)link->type);
    if (link->type == H5L_TYPE_HARD) {
        g_auto(MfsHid) object = mfs_object_open(root, mfs_link_address(root, link));
        return !add_object(digest, object, &digest->error);
    }
    g_autofree char *value = mfs_link_value(root, path, link);
    if (value)
        add_bytes(digest, value, link->u.val_size);
    return value ? 0 : -1;
}

char *mfs_digest_structure(hid_t file, GError **error)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    Digest digest = {sum, NULL};
    g_auto(MfsHid) root = mfs_object_open(file, MFS_HDF5_ROOT_ADDRESS);
    if (!add_object(&digest, root, error))
        return NULL;
    herr_t status = H5Lvisit(root, H5_INDEX_NAME, H5_ITER_INC, add_link, &digest);
    if (!mfs_library_check_iteration(status, digest.error, error))
        return NULL;
    return g_strdup(g_checksum_get_string(sum));
}
