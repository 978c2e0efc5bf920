#include "doubt.h"

#include <errno.h>
#include <stdatomic.h>

struct MfsDoubt {
    _Atomic(GError *) first;
};

MfsDoubt *mfs_doubt_new(void)
{
    return g_atomic_rc_box_new0(MfsDoubt);
}

MfsDoubt *mfs_doubt_ref(MfsDoubt *doubt)
{
    return g_atomic_rc_box_acquire(doubt);
}

static void clear_doubt(void *doubt)
{
    mfs_doubt_check(doubt, NULL);
}

void mfs_doubt_unref(MfsDoubt *doubt)
{
    if (doubt)
        g_atomic_rc_box_release_full(doubt, clear_doubt);
}

void mfs_doubt_note(MfsDoubt *doubt, const char *name)
{
    int errnum = errno;
    if (!doubt || mfs_errno_is_answer(errnum))
        return;
    GError *failure = NULL;
    GError *none = NULL;
    mfs_error_set_errno(&failure, errnum, "cannot read %s", name);
    if (!atomic_compare_exchange_strong(&doubt->first, &none, failure))
        g_error_free(failure);
    errno = errnum;
}

bool mfs_doubt_check(MfsDoubt *doubt, GError **error)
{
    GError *failure = atomic_exchange(&doubt->first, NULL);
    if (!failure)
        return true;
    g_clear_error(error);
    g_propagate_error(error, failure);
    return false;
}
