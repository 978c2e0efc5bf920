#include "modelfs/base/error.h"

#include <errno.h>

G_DEFINE_QUARK(modelfs, mfs_error)
G_DEFINE_QUARK(modelfs_system, mfs_system_error)

void mfs_error_set_errno(GError **error, int errnum, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, MFS_SYSTEM_ERROR, errnum, "%s: %s", what, g_strerror(errnum));
}

bool mfs_fail_as_refusal(GError **error)
{
    if (error && (*error)->domain == MFS_ERROR)
        (*error)->code = MFS_ERROR_REFUSED;
    return false;
}

bool mfs_errno_is_answer(int errnum)
{
    return errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP || errnum == ENAMETOOLONG ||
           errnum == EACCES || errnum == EPERM || errnum == EROFS;
}

int mfs_error_to_errno(const GError *error)
{
    /* After EXDEV, mv would copy and delete; after EINVAL or ENOSYS, it would mislead or retry. */
    if (error->domain == MFS_SYSTEM_ERROR)
        return error->code == EXDEV || error->code == EINVAL || error->code == ENOSYS ? EIO
                                                                                      : error->code;
    if (g_error_matches(error, MFS_ERROR, MFS_ERROR_STALE))
        return ESTALE;
    return g_error_matches(error, MFS_ERROR, MFS_ERROR_REFUSED) ? EPERM : EIO;
}
