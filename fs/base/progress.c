#include "modelfs/base/progress.h"

#include "modelfs/base/scope.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_bool cancelled;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    MfsProgressListener listener;
    const char *task;
    uint64_t done;
    uint64_t total;
} progress;

void mfs_progress_listen(MfsProgressListener listener)
{
    MFS_LOCK_SCOPE(&lock);
    progress.listener = listener;
}

void mfs_progress_begin(const char *task, uint64_t total_bytes)
{
    MFS_LOCK_SCOPE(&lock);
    progress.task = task;
    progress.done = 0;
    progress.total = total_bytes;
    if (progress.listener)
        progress.listener(task, 0, total_bytes);
}

bool mfs_progress_advance(uint64_t bytes, GError **error)
{
    if (cancelled)
        return mfs_fail_errno(error, EINTR, "stopped");
    MFS_LOCK_SCOPE(&lock);
    progress.done += bytes;
    if (progress.listener && progress.task)
        progress.listener(progress.task, progress.done, progress.total);
    return true;
}

void mfs_progress_end(void)
{
    mfs_progress_begin(NULL, 0);
}

void mfs_progress_cancel(void)
{
    cancelled = true;
}

void mfs_progress_uncancel(void)
{
    cancelled = false;
}
