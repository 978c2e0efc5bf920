#include "modelfs/fuse/remote.h"

#include "flags.h"
#include "modelfs/base/mounts.h"
#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"
#include "protocol.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mount.h>

enum { POLL_MILLISECONDS = 100 };

/* realpath() fails on a mount whose daemon is dead, so then only the parent is resolved. */
static char *resolve(const char *path)
{
    char *whole = realpath(path, NULL);
    if (whole)
        return whole;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *parent = g_path_get_dirname(absolute);
    g_autofree char *leaf = g_path_get_basename(absolute);
    g_autofree char *real_parent = realpath(parent, NULL);
    return g_build_filename(real_parent ? real_parent : parent, leaf, NULL);
}

char *mfs_remote_find(const char *path, GError **error)
{
    g_autofree char *mount_point = resolve(path);
    if (mfs_mounts_is_ours(mount_point))
        return g_steal_pointer(&mount_point);
    g_set_error(error, MFS_ERROR, MFS_ERROR_USAGE, "%s: no model is mounted there", path);
    return NULL;
}

typedef struct {
    int root;
    int finished; /* an eventfd */
    MfsTask *task;
} Watch;

static void *show_progress(void *context)
{
    const Watch *watch = context;
    mfs_task_set_current(watch->task);
    MfsProgressReply shown = {0};
    while (poll(&(struct pollfd){watch->finished, POLLIN}, 1, POLL_MILLISECONDS) == 0) {
        MfsProgressReply now;
        if (ioctl(watch->root, MFS_IOCTL_PROGRESS, &now) != 0 || now.total == 0)
            continue;
        if (shown.total == 0)
            mfs_progress_begin("Saving", now.total);
        mfs_progress_advance(now.done - MIN(shown.done, now.done), NULL);
        shown = now;
    }
    mfs_progress_end();
    return NULL;
}

static int commit_with_progress(int root, MfsCommitReply *reply)
{
    MFS_AUTO_FD finished = eventfd(0, EFD_CLOEXEC);
    Watch watch = {root, finished, mfs_task_current()};
    pthread_t watcher;
    bool watched = finished >= 0 && pthread_create(&watcher, NULL, show_progress, &watch) == 0;
    int cause = ioctl(root, MFS_IOCTL_COMMIT, reply) == 0 ? 0 : errno;
    if (watched && eventfd_write(finished, 1) == 0)
        pthread_join(watcher, NULL);
    return cause;
}

static bool is_dead(int cause)
{
    return cause == ENOTCONN || cause == ECONNABORTED;
}

bool mfs_remote_commit(const char *mount_point, GError **error)
{
    MFS_AUTO_FD root = open(mount_point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Even root cannot enter another user's mount. Its daemon then commits after the unmount. */
    if (root < 0)
        return is_dead(errno) || errno == EACCES || mfs_fail_errno(error, errno, "%s", mount_point);
    MfsCommitReply reply = {0};
    int cause = commit_with_progress(root, &reply);
    if (cause != 0)
        return mfs_fail_errno(error, cause, "cannot save the edits of %s", mount_point);
    return !*reply.failure || mfs_refuse(error, "%.*s", (int)sizeof reply.failure, reply.failure);
}

bool mfs_remote_set_discard(const char *mount_point, bool discard, GError **error)
{
    MFS_AUTO_FD root = open(mount_point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root >= 0 && ioctl(root, discard ? MFS_IOCTL_DISCARD : MFS_IOCTL_KEEP) == 0)
        return true;
    return is_dead(errno) ||
           mfs_fail_errno(error, errno, "cannot discard the edits of %s", mount_point);
}

static bool check_has_option(const char *mount_point, const char *option, GError **error)
{
    MfsOptionQuery query = {0};
    g_strlcpy(query.option, option, sizeof query.option);
    MFS_AUTO_FD root = open(mount_point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int answer = root < 0 ? -1 : ioctl(root, MFS_IOCTL_HAS_OPTION, &query);
    if (answer < 0)
        return mfs_fail_errno(error, errno, "cannot remount %s", mount_point);
    return answer > 0 ||
           mfs_refuse(error,
                      "%s was mounted without -o %s, which a remount cannot add; unmount "
                      "it and mount it again",
                      mount_point, option);
}

bool mfs_remote_remount(const char *mount_point, const GPtrArray *options, GError **error)
{
    bool read_only = false;
    for (guint i = 0; i < options->len; i++) {
        const char *option = options->pdata[i];
        if (g_str_equal(option, "ro") || g_str_equal(option, "rw"))
            read_only = g_str_equal(option, "ro");
        if (!mfs_flags_has(option) && !check_has_option(mount_point, option, error))
            return false;
    }
    return (read_only ? mfs_remote_commit(mount_point, error)
                      : check_has_option(mount_point, "rw", error)) &&
           mfs_flags_apply(mount_point, options, 0, error);
}

bool mfs_remote_unmount(const char *mount_point, GError **error)
{
    if (umount2(mount_point, UMOUNT_NOFOLLOW) == 0)
        return true;
    if (errno != EPERM)
        return mfs_fail_errno(error, errno, "cannot unmount %s", mount_point);
    const char *command[] = {"fusermount3", "-u", "--", mount_point, NULL};
    g_autofree char *complaint = NULL;
    int status;
    if (!g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
                      &complaint, &status, error))
        return false;
    return status == 0 || mfs_refuse(error, "%s", g_strchomp(complaint));
}
