/* A replaced file keeps its owner, its mode and its extended attributes, ACLs among them. */
#include "file_private.h"

#include "disk.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

typedef struct {
    char bytes[XATTR_SIZE_MAX];
    ssize_t size;
} Buffer;

static bool list_attributes(int fd, Buffer *names)
{
    names->size = flistxattr(fd, names->bytes, sizeof names->bytes);
    /* rclone has no attributes, and says so with EIO. */
    if (names->size < 0 &&
        (errno == ENOTSUP || (errno == EIO && mfs_disk_kind(fd) == MFS_DISK_FUSE)))
        names->size = 0;
    return names->size >= 0;
}

/* A new file inherits the folder's default ACL, which the old one may not have had. */
static bool drop_inherited_acl(int fd)
{
    return fgetxattr(fd, "system.posix_acl_access", NULL, 0) < 0 ||
           fremovexattr(fd, "system.posix_acl_access") == 0;
}

static bool copy_attribute(int to, int from, const char *name)
{
    g_autofree Buffer *wanted = g_new(Buffer, 1);
    g_autofree Buffer *present = g_new(Buffer, 1);
    wanted->size = fgetxattr(from, name, wanted->bytes, sizeof wanted->bytes);
    if (wanted->size < 0)
        return false;
    /* Setting a security label can be forbidden even when it is already right. */
    present->size = fgetxattr(to, name, present->bytes, sizeof present->bytes);
    if (present->size == wanted->size && !memcmp(present->bytes, wanted->bytes, wanted->size))
        return true;
    return fsetxattr(to, name, wanted->bytes, (size_t)wanted->size, 0) == 0;
}

static bool copy_attributes(int to, int from)
{
    g_autofree Buffer *names = g_new(Buffer, 1);
    if (!drop_inherited_acl(to) || !list_attributes(from, names))
        return false;
    for (ssize_t at = 0; at < names->size; at += (ssize_t)strlen(names->bytes + at) + 1)
        if (!copy_attribute(to, from, names->bytes + at))
            return false;
    return true;
}

static bool fail_to_keep(MfsFile *file, const char *what, GError **error)
{
    return mfs_fail_errno(error, errno, "%s would not keep its %s; -o output=NEW edits a copy",
                          mfs_file_name(file), what);
}

static bool copy_identity(MfsFile *file, int fd, int like, GError **error)
{
    struct stat wanted;
    struct stat present;
    if (fstat(like, &wanted) != 0 || fstat(fd, &present) != 0)
        return fail_to_keep(file, "owner", error);
    bool same_owner = wanted.st_uid == present.st_uid && wanted.st_gid == present.st_gid;
    if (!same_owner && fchown(fd, wanted.st_uid, wanted.st_gid) != 0)
        return fail_to_keep(file, "owner", error);
    if (!copy_attributes(fd, like))
        return fail_to_keep(file, "extended attributes", error);
    if (wanted.st_mode != present.st_mode && fchmod(fd, wanted.st_mode & ALLPERMS) != 0)
        return fail_to_keep(file, "mode", error);
    return true;
}

bool mfs_file_take_identity(MfsFile *file, MfsFile *like, GError **error)
{
    g_auto(MfsBorrowedFd) source = mfs_file_borrow_fd(like, error);
    if (source.fd < 0)
        return false;
    g_auto(MfsBorrowedFd) target = mfs_file_borrow_fd(file, error);
    return target.fd >= 0 && copy_identity(file, target.fd, source.fd, error);
}
