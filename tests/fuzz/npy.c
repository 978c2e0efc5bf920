/* A .npy file that is taken as a tensor gives the same tensor when its view is taken in turn. */
#include "fuzz.h"

#include "modelfs/base/limits.h"
#include "modelfs/values/view.h"

static GBytes *read_view(const MfsView *view, const MfsTensor *tensor)
{
    size_t size = view->shows(tensor) ? view->size(tensor) : 0;
    void *bytes = g_malloc(size);
    g_assert_true(size == 0 || view->read(tensor, 0, bytes, size, NULL));
    return g_bytes_new_take(bytes, size);
}

static void check_round_trip(const MfsTensor *tensor)
{
    GError *error = NULL;
    g_autoptr(GBytes) view = read_view(&mfs_view_npy, tensor);
    g_autoptr(MfsFile) npy = fuzz_file(view);
    g_autoptr(MfsFile) values = fuzz_file(NULL);
    MfsTensor again;
    uint64_t dims[MFS_MAX_RANK];
    mfs_npy_import(npy, tensor, values, &again, dims, &error);
    g_assert_no_error(error);
    g_autoptr(GBytes) view_again = read_view(&mfs_view_npy, &again);
    g_assert_true(g_bytes_equal(view, view_again));
}

void fuzz_npy(GBytes *input)
{
    GError *error = NULL;
    g_autoptr(MfsFile) npy = fuzz_file(input);
    g_autoptr(MfsFile) values = fuzz_file(NULL);
    MfsTensor tensor;
    uint64_t dims[MFS_MAX_RANK];
    if (!fuzz_outcome(mfs_npy_import(npy, NULL, values, &tensor, dims, &error), &error))
        return;
    check_round_trip(&tensor);
    g_bytes_unref(read_view(&mfs_view_text, &tensor));
    g_bytes_unref(read_view(&mfs_view_stats, &tensor));
}
