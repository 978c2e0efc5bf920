#include "file_lease.h"

#include "file_gap.h"
#include "file_struct.h"
#include "folder_private.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <signal.h>

/* A program that only looks at the file, as `ls --color` or an indexer may, is soon gone. */
enum { ATTEMPTS = 50, PAUSE_MICROSECONDS = 4000 };

struct MfsLease {
    MfsFile *file;
    MfsFile *writer;
    MfsBorrowedFd leased; /* the writer's descriptor, whose closing would end the lease */
    bool may_have_written;
};

/*
 * Any other descriptor of the file stands in the way, even our `idle` one. An open during the lease
 * would send us SIGIO, which kills, so we ask for SIGURG, which is ignored. Sets errno.
 */
static bool acquire(int fd, MfsDescriptor *idle)
{
    for (int attempt = 1;; attempt++) {
        if (idle)
            mfs_descriptor_close_if_idle(idle);
        if (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_WRLCK) == 0)
            return true;
        if (errno != EAGAIN || attempt == ATTEMPTS)
            return false;
        g_usleep(PAUSE_MICROSECONDS);
    }
}

static bool fail_to_lease(const MfsFile *file, GError **error)
{
    return mfs_fail_errno(error, errno, "cannot lease %s", mfs_file_name(file));
}

/* A lease that stayed would hold up every program that opens the file. */
static bool give_up(MfsFile *file, MfsBorrowedFd *leased, GError **error)
{
    if (fcntl(leased->fd, F_SETLEASE, F_UNLCK) == 0)
        return true;
    fail_to_lease(file, error);
    mfs_file_return_fd(leased);
    mfs_descriptor_close_if_idle(file->stored->descriptor);
    return false;
}

bool mfs_lease_probe(MfsFile *file, MfsLeaseOutlook *outlook, GError **error)
{
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, error);
    struct stat state;
    if (borrowed.fd < 0)
        return false;
    if (fstat(borrowed.fd, &state) != 0)
        return fail_to_lease(file, error);
    *outlook = state.st_nlink > 1 ? MFS_LEASE_LINKED : MFS_LEASE_POSSIBLE;
    if (*outlook == MFS_LEASE_LINKED)
        return true;
    if (acquire(borrowed.fd, NULL))
        return give_up(file, &borrowed, error);
    *outlook = errno == EAGAIN ? MFS_LEASE_IN_USE : MFS_LEASE_FORBIDDEN;
    return errno == EAGAIN || errno == EACCES || errno == EPERM || errno == EINVAL ||
           fail_to_lease(file, error);
}

bool mfs_lease_refuse(const MfsFile *file, MfsLeaseOutlook outlook, GError **error)
{
    if (outlook == MFS_LEASE_LINKED)
        return mfs_refuse(error,
                          "%s has another hard link, which a patch would change too; leave out "
                          "-o inplace to save by copy",
                          mfs_file_name(file));
    return mfs_refuse(error,
                      "another process has %s open or mapped, and a patch would change the file "
                      "under it; close it there, or leave out -o inplace to save by copy",
                      mfs_file_name(file));
}

/* A new link, like any write, changes the ctime. */
static bool check_as_expected(const MfsLease *lease, GError **error)
{
    struct stat then = mfs_file_stat(lease->file);
    struct stat now;
    if (fstat(lease->leased.fd, &now) != 0)
        return fail_to_lease(lease->file, error);
    if (!mfs_stat_is_unchanged(&then, &now))
        return mfs_fail(error, MFS_ERROR_STALE, "%s was changed by another program",
                        mfs_file_name(lease->file));
    return now.st_nlink == 1 || mfs_lease_refuse(lease->file, MFS_LEASE_LINKED, error);
}

static bool make_overlay(MfsFile *file, GError **error)
{
    uint64_t size = (uint64_t)mfs_file_stat(file).st_size;
    g_autoptr(MfsFile) own = mfs_file_new_in_memory(error);
    if (!own || !mfs_file_truncate(own, size, error))
        return false;
    MFS_LOCK_SCOPE(&file->stored->lock);
    file->own = g_steal_pointer(&own);
    file->borrowed = mfs_range_map_new();
    mfs_range_map_add(file->borrowed, (MfsMappedRange){0, size, 0});
    return true;
}

/* Adds to `still_borrowed` the parts of `range` that are kept, and copies the others to `own`. */
static bool rescue_range(const MfsLease *lease, MfsMappedRange range, const MfsRangeMap *kept,
                         MfsFile *own, MfsRangeMap *still_borrowed, GError **error)
{
    MfsMapPiece piece;
    for (uint64_t done = 0; done < range.size; done += piece.size) {
        uint64_t base_offset = range.base_offset + done;
        piece = mfs_range_map_piece(kept, base_offset, range.base_offset + range.size);
        if (piece.is_mapped)
            mfs_range_map_add(still_borrowed,
                              (MfsMappedRange){range.offset + done, piece.size, base_offset});
        else if (!mfs_file_copy(own, range.offset + done, lease->writer, base_offset, piece.size,
                                error))
            return false;
    }
    return true;
}

static bool rescue(const MfsLease *lease, MfsFile *user, const MfsRangeMap *kept, GError **error)
{
    if (!user->own && !make_overlay(user, error))
        return false;
    g_autoptr(MfsRangeMap) still_borrowed = mfs_range_map_new();
    for (guint i = 0; i < user->borrowed->len; i++)
        if (!rescue_range(lease, *mfs_range_map_at(user->borrowed, i), kept, user->own,
                          still_borrowed, error))
            return false;
    MFS_LOCK_SCOPE(&user->stored->lock);
    g_array_unref(user->borrowed);
    user->borrowed = g_steal_pointer(&still_borrowed);
    return true;
}

static bool set_up(MfsLease *lease, const MfsFolder *folder, const MfsRangeMap *kept,
                   GError **error)
{
    const MfsStoredFile *stored = lease->file->stored;
    lease->writer = mfs_folder_open_exactly(folder, stored->name, O_RDWR, stored->name, error);
    if (lease->writer)
        lease->leased = mfs_file_borrow_fd(lease->writer, error);
    if (lease->leased.fd < 0)
        return false;
    if (!acquire(lease->leased.fd, stored->descriptor))
        return errno == EAGAIN ? mfs_lease_refuse(lease->file, MFS_LEASE_IN_USE, error)
                               : fail_to_lease(lease->file, error);
    if (!check_as_expected(lease, error))
        return false;
    for (guint i = 0; i < stored->users->len; i++)
        if (!rescue(lease, stored->users->pdata[i], kept, error))
            return false;
    return true;
}

MfsLease *mfs_lease_take(const MfsFolder *folder, MfsFile *file, const MfsRangeMap *kept,
                         GError **error)
{
    MfsLease *lease = g_new(MfsLease, 1);
    *lease = (MfsLease){file, .leased = {-1}};
    pthread_rwlock_wrlock(&file->stored->content_lock);
    if (!set_up(lease, folder, kept, error)) {
        mfs_lease_end(lease, file);
        return NULL;
    }
    lease->may_have_written = true;
    mfs_file_begin_own_writes(file);
    return lease;
}

MfsFile *mfs_lease_writer(const MfsLease *lease)
{
    return lease->writer;
}

bool mfs_lease_insert_gap(MfsLease *lease, uint64_t offset, uint64_t size, GError **error)
{
    MfsStoredFile *stored = lease->file->stored;
    uint64_t old_size = mfs_file_size(lease->file);
    bool inserted = mfs_file_insert_gap(lease->writer, offset, size, error);
    /* The kernel extends the file before it moves any block. */
    bool is_half_moved = !inserted && mfs_file_size(lease->writer) != old_size;
    MFS_LOCK_SCOPE(&stored->lock);
    stored->is_unreadable = is_half_moved;
    for (guint i = 0; inserted && i < stored->users->len; i++)
        mfs_range_map_follow_gap(((MfsFile *)stored->users->pdata[i])->borrowed, offset, size);
    return inserted;
}

void mfs_lease_end(MfsLease *lease, MfsFile *current)
{
    MfsFile *file = lease->file;
    if (current)
        mfs_overlay_drop(current);
    mfs_file_return_fd(&lease->leased);
    mfs_file_unref(lease->writer);
    /* Opened again at once, the file stays readable if it is then moved or replaced. */
    g_auto(MfsBorrowedFd) reopened G_GNUC_UNUSED = mfs_file_borrow_fd(file, NULL);
    if (lease->may_have_written)
        mfs_file_end_own_writes(file);
    pthread_rwlock_unlock(&file->stored->content_lock);
    g_free(lease);
}
