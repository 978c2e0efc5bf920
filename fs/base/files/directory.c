#include "directory.h"

#include "modelfs/base/scope.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

static DIR *open_listing(int at, const char *path, int flags)
{
    flags |= O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    MFS_AUTO_FD fd = openat(at, path, flags | O_NOATIME);
    if (fd < 0 && errno == EPERM) /* only the owner may ask for O_NOATIME */
        fd = openat(at, path, flags);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (dir)
        mfs_steal_fd(&fd);
    return dir;
}

/* GDir would take a failure for the end of the directory. */
GPtrArray *mfs_directory_read(int at, const char *path, int flags)
{
    DIR *dir = open_listing(at, path, flags);
    if (!dir)
        return NULL;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *item; errno = 0, (item = readdir(dir));)
        if (!g_str_equal(item->d_name, ".") && !g_str_equal(item->d_name, ".."))
            g_ptr_array_add(names, g_strdup(item->d_name));
    int errnum = errno;
    closedir(dir);
    if (errnum != 0)
        g_clear_pointer(&names, g_ptr_array_unref);
    errno = errnum;
    return names;
}

bool mfs_directory_sync(int at, const char *path)
{
    MFS_AUTO_FD fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* EINVAL: this filesystem has nothing to sync for a directory. */
    return fd >= 0 && (fsync(fd) == 0 || errno == EINVAL);
}

bool mfs_directory_rename_to_new(int from_at, const char *from, int to_at, const char *to)
{
    if (renameat2(from_at, from, to_at, to, RENAME_NOREPLACE) == 0)
        return true;
    /* NFS and most FUSE filesystems take no flags. The kernel has looked for `to` by then. */
    return errno == EINVAL && renameat(from_at, from, to_at, to) == 0;
}
