/*
 * How a mount tells other processes that it holds edits. It shows two states:
 *
 *  - HOLDING, whose value is a hash of the mount's line in mountinfo, tells whether it is mounted.
 *  - HOLDER leads to its mount point, which mountinfo forgets at a lazy unmount. The value is the
 *    daemon's process, and the length is its descriptor of a memfd named after the mount point.
 */
#include "modelfs/base/lock.h"

#include "folder_private.h"
#include "modelfs/base/escape.h"
#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#define LABEL "modelfs mount "
#define LINK_START "/memfd:" LABEL
#define LINK_END " (deleted)"

enum {
    MAX_MEMFD_NAME = 249,
    DEVICE_FIELD = 2, /* of /proc/self/mountinfo */
    MOUNT_POINT_FIELD = 4,
    POLL_MICROSECONDS = 2000,
    /* A mount in another namespace looks just like one that is gone, so the wait has an end. */
    MAX_POLLS = 1500,
};

/*
 * The hash of the mount that has this device, or else this hash; -1 if there is none. It covers
 * the mount point too, since the kernel gives a device's number to the very next mount.
 */
static off_t find_mount(const char *device, off_t wanted)
{
    g_autofree char *table = NULL;
    g_file_get_contents("/proc/self/mountinfo", &table, NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(table ? table : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", MOUNT_POINT_FIELD + 2);
        if (g_strv_length(fields) <= MOUNT_POINT_FIELD)
            continue;
        g_autofree char *key = g_strconcat(fields[DEVICE_FIELD], fields[MOUNT_POINT_FIELD], NULL);
        off_t hash = g_str_hash(key) % MFS_LOCK_VALUES;
        if (device ? g_str_equal(device, fields[DEVICE_FIELD]) : hash == wanted)
            return hash;
    }
    return -1;
}

bool mfs_lock_announce_edits(MfsFolder *folder, const char *mount_point, dev_t mount,
                             GError **error)
{
    MfsLockBytes *locks = folder->locks;
    g_autofree char *device = g_strdup_printf("%u:%u", major(mount), minor(mount));
    off_t hash = find_mount(device, -1);
    char name[MAX_MEMFD_NAME + 1];
    g_snprintf(name, sizeof name, LABEL "%s", mount_point);
    if (locks->mount_name_fd < 0)
        locks->mount_name_fd = memfd_create(name, MFD_CLOEXEC);
    MfsLockRange holder = {getpid(), locks->mount_name_fd};
    if (locks->mount_name_fd >= 0 && mfs_lock_bytes_show(locks, MFS_STATE_HOLDER, holder) &&
        mfs_lock_bytes_show(locks, MFS_STATE_HOLDING, (MfsLockRange){MAX(hash, 0), 1}))
        return true;
    return mfs_fail_errno(error, errno, "cannot lock %s", folder->path);
}

bool mfs_lock_has_announced_edits(const MfsFolder *folder)
{
    return mfs_lock_bytes_is_shown(folder->locks, MFS_STATE_HOLDING);
}

void mfs_lock_withdraw_edits(MfsFolder *folder)
{
    mfs_lock_bytes_hide(folder->locks, MFS_STATE_HOLDING);
    mfs_lock_bytes_hide(folder->locks, MFS_STATE_HOLDER);
}

/* NULL if the daemon is another user's, or in another container. */
static char *mount_point_of(MfsLockRange holder)
{
    g_autofree char *link =
        g_strdup_printf("/proc/%d/fd/%d", (int)holder.value, (int)holder.length);
    g_autofree char *target = g_file_read_link(link, NULL);
    if (!target || !g_str_has_prefix(target, LINK_START))
        return NULL;
    const char *path = target + strlen(LINK_START);
    return g_strndup(path,
                     strlen(path) - (g_str_has_suffix(path, LINK_END) ? strlen(LINK_END) : 0));
}

static bool refuse_for(MfsLockRange holder, bool is_mounted, GError **error)
{
    g_autofree char *mount_point = mount_point_of(holder);
    if (!mount_point)
        return mfs_refuse(error,
                          "the mount that process %d serves holds edits to this model; unmount it "
                          "first",
                          (int)holder.value);
    if (!is_mounted)
        return mfs_refuse(error,
                          "the mount at %s (process %d) holds edits to this model, and is detached "
                          "or in another namespace; it saves them once no program uses it",
                          mount_point, (int)holder.value);
    g_autofree char *word = mfs_shell_word(mount_point);
    return mfs_refuse(error,
                      "the mount at %s holds edits to this model; make the edit there, or first "
                      "save them with: modelfs umount %s",
                      mount_point, word);
}

bool mfs_lock_check_no_held_edits(MfsFolder *folder, const char *anchor, GError **error)
{
    MfsLockBytes *locks = folder->locks;
    MfsLockRange mount;
    MfsLockRange holder;
    if (mfs_lock_has_announced_edits(folder))
        return true;
    if (!mfs_lock_bytes_attach(locks, folder->fd, anchor) ||
        !mfs_lock_bytes_find(locks, MFS_STATE_HOLDING, &mount))
        return mfs_fail_errno(error, errno, "cannot lock %s", folder->path);
    if (mount.length == 0)
        return true;
    mfs_lock_bytes_find(locks, MFS_STATE_HOLDER, &holder);
    return refuse_for(holder, find_mount(NULL, mount.value) >= 0, error);
}

static bool is_anyone(const MfsLockBytes *locks, MfsLockState state, MfsLockRange *found)
{
    return mfs_lock_bytes_find(locks, state, found) && found->length > 0;
}

static bool is_holder_committing(const MfsLockBytes *locks)
{
    MfsLockRange editor;
    MfsLockRange holder;
    return is_anyone(locks, MFS_STATE_EDITING, &editor) &&
           is_anyone(locks, MFS_STATE_HOLDER, &holder) && editor.value == holder.value;
}

bool mfs_lock_await_unmounted_edits(MfsFolder *folder, const char *anchor, GError **error)
{
    MfsLockBytes *locks = folder->locks;
    MfsLockRange found;
    if (!mfs_lock_bytes_attach(locks, folder->fd, anchor))
        return true;
    for (int polls = 0; polls < MAX_POLLS || is_holder_committing(locks); polls++) {
        if (!is_anyone(locks, MFS_STATE_HOLDING, &found) || find_mount(NULL, found.value) >= 0)
            break;
        g_usleep(POLL_MICROSECONDS);
        if (!mfs_progress_advance(0, error))
            return false;
    }
    return true;
}
