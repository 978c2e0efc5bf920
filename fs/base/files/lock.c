/*
 * To exclude another process, each shows its own state first and then looks for the other's. Of
 * two that do so at once, at least one sees the other, and steps back.
 */
#include "lock_private.h"

#include "folder_private.h"
#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <sys/file.h>

enum { MAX_PAUSE_MICROSECONDS = 4000 };

static bool fail_to_lock(const MfsFolder *folder, GError **error)
{
    return mfs_fail_errno(error, errno, "cannot lock %s", folder->path);
}

static bool show(MfsFolder *folder, MfsLockState state, GError **error)
{
    return mfs_lock_bytes_is_shown(folder->locks, state) ||
           mfs_lock_bytes_show(folder->locks, state, (MfsLockRange){getpid(), 1}) ||
           fail_to_lock(folder, error);
}

static bool look_for(const MfsFolder *folder, MfsLockState state, bool *found, GError **error)
{
    MfsLockRange range;
    if (!mfs_lock_bytes_find(folder->locks, state, &range))
        return fail_to_lock(folder, error);
    *found = range.length > 0;
    return true;
}

/* The pause is random, so that two who step back together do not return together. */
static bool pause_briefly(GError **error)
{
    g_usleep(g_random_int_range(1, MAX_PAUSE_MICROSECONDS));
    return mfs_progress_advance(0, error);
}

static bool await_end_of(const MfsFolder *folder, MfsLockState state, GError **error)
{
    for (bool found; look_for(folder, state, &found, error);) {
        if (!found)
            return true;
        if (!pause_briefly(error))
            break;
    }
    return false;
}

/* Enters `state` at a moment when no other process is in `rival`. */
static bool enter(MfsFolder *folder, MfsLockState state, MfsLockState rival, GError **error)
{
    for (;;) {
        bool found = false;
        bool looked = show(folder, state, error) && look_for(folder, rival, &found, error);
        if (looked && !found)
            return true;
        mfs_lock_bytes_hide(folder->locks, state);
        if (!looked || !pause_briefly(error) || !await_end_of(folder, rival, error))
            return false;
    }
}

static bool lock(MfsFolder *folder, const char *anchor, MfsLockKind kind, GError **error)
{
    if (!mfs_lock_bytes_attach(folder->locks, folder->fd, anchor))
        return fail_to_lock(folder, error);
    bool entered = kind == MFS_LOCK_TO_READ
                       ? enter(folder, MFS_STATE_OPENING, MFS_STATE_SWITCHING, error)
                       : mfs_lock_bytes_is_shown(folder->locks, MFS_STATE_EDITING) ||
                             enter(folder, MFS_STATE_EDITING, MFS_STATE_EDITING, error);
    return entered && show(folder, MFS_STATE_OPEN, error);
}

bool mfs_lock(MfsFolder *folder, const char *anchor, MfsLockKind kind, GError **error)
{
    /* A folder that cannot be listed cannot be locked either, yet its files can be read. */
    if (kind == MFS_LOCK_TO_READ)
        return lock(folder, anchor, kind, NULL) || mfs_progress_advance(0, error);
    return lock(folder, anchor, kind, error);
}

void mfs_unlock(MfsFolder *folder, MfsLockKind kind)
{
    if (kind == MFS_LOCK_TO_READ) {
        mfs_lock_bytes_hide(folder->locks, MFS_STATE_OPENING);
        return;
    }
    mfs_lock_bytes_hide(folder->locks, MFS_STATE_SWITCHING);
    mfs_lock_bytes_hide(folder->locks, MFS_STATE_EDITING);
}

static bool keep_readers_out(MfsFolder *folder, GError **error)
{
    return show(folder, MFS_STATE_SWITCHING, error) &&
           await_end_of(folder, MFS_STATE_OPENING, error);
}

void mfs_lock_let_readers_in(MfsFolder *folder)
{
    mfs_lock_bytes_hide(folder->locks, MFS_STATE_SWITCHING);
}

bool mfs_lock_if_sole_user(MfsFolder *folder, bool *is_sole, GError **error)
{
    bool has_company = false;
    if (!keep_readers_out(folder, error) || !look_for(folder, MFS_STATE_OPEN, &has_company, error))
        return false;
    if (has_company)
        mfs_lock_let_readers_in(folder);
    *is_sole = !has_company;
    return true;
}

int mfs_lock_to_switch(MfsFolder *folder, GError **error)
{
    MFS_AUTO_FD fd = openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0)
        if (errno == EWOULDBLOCK ? !pause_briefly(error) : !fail_to_lock(folder, error))
            return -1;
    return keep_readers_out(folder, error) ? mfs_steal_fd(&fd) : -1;
}
