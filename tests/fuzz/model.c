/* Does to a whole model what a user would: lists it, reads it, checks it and edits it. */
#include "fuzz.h"

#include "modelfs/tree/batch.h"
#include "modelfs/tree/handle.h"
#include "modelfs/tree/summary.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_READ = 4096, MAX_TENSORS_READ = 24 };

static void read_end(MfsHandle *handle, uint64_t offset)
{
    GError *error = NULL;
    size_t size = MAX_READ;
    g_autofree void *bytes = NULL;
    fuzz_outcome(mfs_handle_read(handle, offset, &size, NULL, NULL, &bytes, &error), &error);
}

static void read_file(MfsSession *session, const char *path, const MfsView *view)
{
    MfsInode inode;
    if (!mfs_inode_resolve(session, path, view, &inode, NULL))
        return;
    g_autoptr(MfsHandle) handle = mfs_handle_open(session, inode.number, O_RDONLY, NULL);
    if (!handle)
        return;
    read_end(handle, 0);
    if (mfs_handle_size(handle) > MAX_READ)
        read_end(handle, mfs_handle_size(handle) - MAX_READ / 2);
}

static void note_damage(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const MfsEntry *entry,
                        const char *problem)
{
    g_assert_cmpuint(strlen(problem), >, 0);
}

static void read_model(MfsSession *session, const GArray *tensors, guint choice)
{
    static const char *const reports[] = {
        ".modelfs/tensors.tsv",       ".modelfs/collisions",
        ".modelfs/signatures",        ".modelfs/meta/name",
        ".modelfs/meta/config.json",  ".modelfs/meta/metadata.json",
        ".modelfs/meta/values.json",  ".modelfs/meta/imports",
        ".modelfs/meta/vocabularies", ".modelfs/info",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++)
        read_file(session, reports[i], NULL);
    for (guint i = 0; i < MIN(tensors->len, MAX_TENSORS_READ); i++) {
        const char *path = g_array_index(tensors, MfsListed, (choice + i) % tensors->len).path;
        MfsInode inode;
        g_assert_true(mfs_inode_resolve(session, path, NULL, &inode, NULL));
        read_file(session, path, NULL);
        if (i == 0) {
            read_file(session, path, &mfs_view_npy);
            read_file(session, path, &mfs_view_text);
            read_file(session, path, &mfs_view_png);
        }
    }
    GError *error = NULL;
    const MfsModel *model = mfs_session_model(session);
    if (model->backend->verify)
        fuzz_outcome(model->backend->verify(model, note_damage, NULL, &error), &error);
}

static char *add_prefix(G_GNUC_UNUSED void *context, const char *path)
{
    return g_strconcat("new_", path, NULL);
}

static void overwrite(MfsSession *session, const char *path)
{
    static const char zeros[MAX_READ];
    MfsInode inode;
    g_assert_true(mfs_inode_resolve(session, path, NULL, &inode, NULL));
    g_autoptr(MfsHandle) handle = mfs_handle_open(session, inode.number, O_WRONLY | O_TRUNC, NULL);
    if (handle && inode.stat.st_size <= MAX_READ)
        mfs_handle_write(handle, 0, zeros, (size_t)inode.stat.st_size, NULL);
}

static GArray *plan_edit(MfsSession *session, char *path, guint choice, GError **error)
{
    g_autofree char *new_path = g_strconcat(path, "_new", NULL);
    switch (choice % 5) {
    case 0:
        return mfs_batch_move(session, path, new_path, error);
    case 1:
        return mfs_batch_rewrite(session, add_prefix, NULL, error);
    case 2:
        return mfs_batch_cure_duplicates(session, error);
    case 3:
        return mfs_batch_remove(session, (char *[]){path, NULL}, error);
    default:
        return mfs_batch_remove_optimizer(session, error);
    }
}

/* Whether the edit is taken or refused, the model must open afterwards. */
static void edit_model(MfsSession *session, char *tensor, guint choice)
{
    GError *error = NULL;
    if (choice % 6 == 0) {
        overwrite(session, tensor);
        fuzz_outcome(mfs_session_commit(session, &error), &error);
        return;
    }
    g_autoptr(GArray) changes = plan_edit(session, tensor, choice / 6, &error);
    if (fuzz_outcome(changes, &error))
        fuzz_outcome(mfs_batch_commit(session, &error), &error);
}

static bool use_model(const char *path, const MfsSessionOptions *options, guint choice)
{
    GError *error = NULL;
    g_autoptr(MfsSession) session = mfs_session_open(path, options, &error);
    if (!fuzz_outcome(session, &error))
        return false;
    g_autoptr(GArray) tensors = mfs_summary_tensors(session, "", &error);
    g_assert_no_error(error);
    read_model(session, tensors, choice);
    if (tensors->len > 0)
        edit_model(session, g_array_index(tensors, MfsListed, choice % tensors->len).path,
                   choice >> 8);
    return true;
}

void fuzz_model(GBytes *input)
{
    static const MfsLayout layouts[] = {MFS_LAYOUT_STORED, MFS_LAYOUT_LAYERS, MFS_LAYOUT_GRAPH,
                                        MFS_LAYOUT_NAMES};
    g_autofree char *path = fuzz_unpack_model(input);
    /* The input also chooses what is done to it, so that a find can be repeated. */
    guint choice = g_bytes_hash(input) * 2654435761U;
    MfsSessionOptions options = {
        .mode = MFS_MODE_EDIT,
        .layout = layouts[MIN(choice >> 29, G_N_ELEMENTS(layouts) - 1)],
    };
    if (!use_model(path, &options, choice))
        return;
    GError *error = NULL;
    mfs_model_unref(mfs_model_load(path, options.layout, MFS_LOCK_TO_READ, &error));
    g_assert_no_error(error);
}
