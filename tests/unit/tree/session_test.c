/* The tree, driven as the kernel would drive it, but with no mount. */
#include "modelfs/tree/handle.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>

static char *folder;
static char *path;
static MfsSession *session;

static void open_copy(void)
{
    folder = g_dir_make_tmp("modelfs-XXXXXX", NULL);
    path = g_build_filename(folder, "model", NULL);
    g_ptr_array_unref(mfs_model_copy(FIXTURES "/twins/models/net.safetensors", path, NULL));
    session = mfs_session_open(path, &(MfsSessionOptions){MFS_MODE_EDIT}, NULL);
    cr_assert_not_null(session);
}

static void remove_copy(void)
{
    mfs_session_free(session);
    cr_expect(g_remove(path) == 0 && g_rmdir(folder) == 0, "something was left beside the model");
    g_free(path);
    g_free(folder);
}

TestSuite(session, .init = open_copy, .fini = remove_copy);

static uint64_t number_of(const char *at)
{
    MfsInode inode;
    return mfs_inode_resolve(session, at, NULL, &inode, NULL) ? inode.number : 0;
}

static char *read_all(MfsHandle *handle)
{
    g_autofree void *bytes = NULL;
    size_t size = 100;
    cr_assert(mfs_handle_read(handle, 0, &size, NULL, NULL, &bytes, NULL));
    return g_strndup(bytes, size);
}

Test(session, a_node_keeps_its_number_through_a_rename_and_a_commit)
{
    uint64_t bias = number_of("head/bias");
    cr_assert(mfs_inode_rename(session, MFS_ROOT_INODE, "head", MFS_ROOT_INODE, "top", NULL));
    cr_assert(mfs_session_commit(session, NULL));
    cr_assert(bias != 0 && number_of("top/bias") == bias && number_of("head") == 0);
}

Test(session, a_short_flush_is_refused_and_the_rest_may_follow)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(MfsHandle) reader = mfs_handle_open(session, number_of("head/bias"), O_RDONLY, NULL);
    g_autoptr(MfsHandle) writer =
        mfs_handle_open(session, number_of("head/bias"), O_WRONLY | O_TRUNC, NULL);
    g_autofree char *old = read_all(reader);
    cr_assert(mfs_handle_flush(writer, NULL), "a shell flushes before its first write");
    cr_assert(mfs_handle_write(writer, 0, "1234", 4, NULL));
    cr_assert_not(mfs_handle_flush(writer, &error));
    cr_assert_eq(mfs_error_to_errno(error), EPERM);
    g_autofree char *meanwhile = read_all(reader);
    cr_assert_str_eq(meanwhile, old);

    cr_assert(mfs_handle_write(writer, 4, "5678", 4, NULL) && mfs_handle_flush(writer, NULL));
    g_autofree char *new = read_all(reader);
    cr_assert_str_eq(new, "12345678");
}

typedef struct {
    GString *names;
    size_t position;
} Listing;

static bool take_one(void *context, const char *filename, G_GNUC_UNUSED const MfsInode *inode,
                     size_t next)
{
    Listing *listing = context;
    g_string_append_printf(listing->names, "%s ", filename);
    listing->position = next;
    return false;
}

Test(session, a_listing_skips_nothing_while_its_entries_are_removed)
{
    g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GString) names = g_string_new(NULL);
    Listing listing = {names};
    for (int step = 0; step < 8; step++) {
        mfs_inode_list(session, number_of("norm"), children, listing.position, take_one, &listing);
        if (step == 2)
            cr_assert(mfs_inode_remove(session, number_of("norm"), "beta", NULL));
    }
    cr_assert_str_eq(names->str, ". .. beta gamma moving_mean moving_variance ");
}
