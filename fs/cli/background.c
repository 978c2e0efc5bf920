#include "background.h"

#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

static int to_parent = -1;

G_GNUC_NORETURN static void await_child(pid_t child, int from_child)
{
    char ready;
    if (TEMP_FAILURE_RETRY(read(from_child, &ready, 1)) == 1)
        _exit(MFS_EXIT_OK);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : MFS_EXIT_TROUBLE);
}

bool mfs_background_fork(GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return mfs_fail_errno(error, errno, "cannot start the daemon");
    MFS_AUTO_FD from_child = ends[0];
    to_parent = ends[1];
    pid_t child = fork();
    if (child > 0) {
        mfs_close_fd(&to_parent);
        await_child(child, from_child);
    }
    return child == 0 || mfs_fail_errno(error, errno, "cannot start the daemon");
}

void mfs_background_detach(void)
{
    if (to_parent < 0)
        return;
    fflush(NULL);
    setsid();
    MFS_AUTO_FD nothing = chdir("/") == 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    send(to_parent, "", 1, MSG_NOSIGNAL);
    mfs_close_fd(&to_parent);
}
