/* Finding a program that has a file open for writing. Replacing the file would lose its writes. */
#include "file_private.h"

#include "disk.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

/*
 * The kernel grants a read lease only to the file's owner, and only if nobody can write. An open
 * during the lease would send us SIGIO, which kills, so we ask for SIGURG, which is ignored.
 */
static bool has_writer(int fd)
{
    if (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return false;
    /* NFS and SMB also say EAGAIN whenever the server has not delegated the file to us. */
    if (errno == EAGAIN && mfs_disk_kind(fd) != MFS_DISK_NETWORK)
        return true;
    /* libhdf5 holds an exclusive flock while it writes, which any user can see. */
    return flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool mfs_file_check_no_writer(MfsFile *file, GError **error)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, error);
    if (borrowed.fd < 0)
        return false;
    /* Closing this second descriptor ends the lease or the lock. */
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", borrowed.fd);
    MFS_AUTO_FD fd = open(link, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return mfs_errno_is_answer(errno) ||
               mfs_fail_errno(error, errno, "%s", mfs_file_name(file));
    return !has_writer(fd) ||
           mfs_refuse(error,
                      "another program has %s open for writing, and what it writes next would be "
                      "lost; try again once it has closed the file",
                      mfs_file_name(file));
}
