#include "io_error_latch.h"

#include <errno.h>
#include <stdatomic.h>

struct MfsIoErrorLatch {
    _Atomic(GError *) first;
};

MfsIoErrorLatch *mfs_io_error_latch_new(void)
{
    return g_atomic_rc_box_new0(MfsIoErrorLatch);
}

MfsIoErrorLatch *mfs_io_error_latch_ref(MfsIoErrorLatch *io_errors)
{
    return g_atomic_rc_box_acquire(io_errors);
}

static void clear_io_errors(void *io_errors)
{
    mfs_io_error_latch_check(io_errors, NULL);
}

void mfs_io_error_latch_unref(MfsIoErrorLatch *io_errors)
{
    if (io_errors)
        g_atomic_rc_box_release_full(io_errors, clear_io_errors);
}

void mfs_io_error_latch_note(MfsIoErrorLatch *io_errors, const char *name)
{
    int errnum = errno;
    if (!io_errors || mfs_errno_is_answer(errnum))
        return;
    GError *failure = NULL;
    GError *none = NULL;
    mfs_error_set_errno(&failure, errnum, "cannot read %s", name);
    if (!atomic_compare_exchange_strong(&io_errors->first, &none, failure))
        g_error_free(failure);
    errno = errnum;
}

bool mfs_io_error_latch_check(MfsIoErrorLatch *io_errors, GError **error)
{
    GError *failure = atomic_exchange(&io_errors->first, NULL);
    if (!failure)
        return true;
    g_clear_error(error);
    g_propagate_error(error, failure);
    return false;
}
