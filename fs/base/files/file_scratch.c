/* Working files, which have no name and so vanish when they are closed. */
#include "file_private.h"

#include "modelfs/base/folder.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <sys/mman.h>

static bool fail_to_make(const char *folder_path, GError **error)
{
    return mfs_fail_errno(error, errno, "cannot make a working file in %s", folder_path);
}

/*
 * An object store's mount may only stream a new file to its server. The byte is needed there in
 * any case: rclone uploads an untouched file after its close, when we have already removed it.
 */
static bool check_reads_back(int fd, const char *folder_path, GError **error)
{
    char byte = 0;
    if (pwrite(fd, &byte, 1, 0) != 1)
        return fail_to_make(folder_path, error);
    if (pread(fd, &byte, 1, 0) != 1)
        return mfs_refuse(error,
                          "the disk of %s cannot read a file that is being written, as is usual "
                          "for an object store; -o output=NEW edits a copy on a local disk",
                          folder_path);
    return ftruncate(fd, 0) == 0 || fail_to_make(folder_path, error);
}

/* For network filesystems and FUSE, which lack O_TMPFILE. */
static int create_and_unlink(int folder_fd, const char *folder_path, GError **error)
{
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *name = g_strconcat(MFS_OUR_PREFIX, unique, NULL);
    int fd = openat(folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        fail_to_make(folder_path, error);
        return -1;
    }
    if (!check_reads_back(fd, folder_path, error))
        mfs_close_fd(&fd);
    unlinkat(folder_fd, name, 0);
    return fd;
}

MfsFile *mfs_file_new_unnamed(int folder_fd, const char *folder_path, GError **error)
{
    int fd = openat(folder_fd, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    if (fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR))
        fd = create_and_unlink(folder_fd, folder_path, error);
    else if (fd < 0)
        fail_to_make(folder_path, error);
    g_autofree char *name = g_strconcat("a working file in ", folder_path, NULL);
    return fd < 0 ? NULL : mfs_file_adopt(fd, name, error);
}

MfsFile *mfs_file_new_in_memory(GError **error)
{
    int fd = memfd_create("modelfs", MFD_CLOEXEC);
    if (fd < 0)
        fail_to_make("memory", error);
    return fd < 0 ? NULL : mfs_file_adopt(fd, "a working file in memory", error);
}

MfsFile *mfs_file_new_scratch(GError **error)
{
    /* /tmp is often memory, and a scratch file can be as large as a model. */
    const char *path = g_getenv("TMPDIR");
    if (!path || !*path)
        path = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    MFS_AUTO_FD folder_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0) {
        fail_to_make(path, error);
        return NULL;
    }
    return mfs_file_new_unnamed(folder_fd, path, error);
}

bool mfs_file_can_keep_scratch(void)
{
    return mfs_descriptors_are_plentiful();
}
