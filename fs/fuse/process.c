#include "process.h"

#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/major.h>
#include <signal.h>
#include <sys/sysmacros.h>

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

pid_t mfs_process_of(fuse_req_t request)
{
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    if (caller->uid != getuid() || caller->pid <= 0)
        return 0;
    /* The request has only the user for file access, which a server of root's can borrow. */
    g_autofree char *folder = g_strdup_printf("/proc/%d", (int)caller->pid);
    struct stat state;
    return stat(folder, &state) == 0 && state.st_uid == getuid() ? caller->pid : 0;
}

/* Opening /dev/tty again would give our own terminal, and /dev/ptmx a new one. */
static bool is_alias_of_terminal(const struct statx *device)
{
    return device->stx_rdev_major == TTYAUX_MAJOR && device->stx_rdev_minor != 1;
}

int mfs_process_open_terminal(pid_t process)
{
    /* Standard error may be a file of this very mount, which must get no request from us. */
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", (int)process, STDERR_FILENO);
    MFS_AUTO_FD unopened = process > 0 ? open(link, O_PATH | O_CLOEXEC) : -1;
    struct statx state;
    if (unopened < 0 || statx(unopened, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &state) != 0 ||
        !S_ISCHR(state.stx_mode) || is_alias_of_terminal(&state))
        return -1;
    g_autofree char *own_link = g_strdup_printf("/proc/self/fd/%d", unopened);
    MFS_AUTO_FD device = open(own_link, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return device >= 0 && isatty(device) ? mfs_steal_fd(&device) : -1;
}

bool mfs_process_has_dumb_terminal(pid_t process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", (int)process);
    g_autofree char *variables = NULL;
    size_t size = 0;
    g_file_get_contents(path, &variables, &size, NULL);
    for (size_t at = 0; at < size; at += strlen(variables + at) + 1)
        if (g_str_equal(variables + at, "TERM=dumb"))
            return true;
    return false;
}

bool mfs_process_is_writing(pid_t process, dev_t device, ino_t inode)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", (int)process);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat link; /* its mode is that of the descriptor */
        struct statx file;
        if (lstat(path, &link) == 0 && (link.st_mode & S_IWUSR) &&
            statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &file) == 0 &&
            file.stx_ino == inode && makedev(file.stx_dev_major, file.stx_dev_minor) == device)
            return true;
    }
    return !descriptors;
}

static uint64_t signal_set(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? g_ascii_strtoull(line + strlen(label), NULL, 16) : UINT64_MAX;
}

bool mfs_process_is_asked_to_end(pid_t process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", (int)process);
    g_autofree char *status = NULL;
    if (!g_file_get_contents(path, &status, NULL, NULL))
        return true;
    /* The kernel turns most signals that will kill into a pending SIGKILL. */
    uint64_t pending = signal_set(status, "\nSigPnd:") | signal_set(status, "\nShdPnd:");
    return pending & (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) |
                      SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGHUP));
}
