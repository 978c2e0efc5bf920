#include "modelfs/tree/handle.h"
#include "modelfs/tree/naming.h"
#include "terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

enum { PIECE_SIZE = 256 << 10 };

static const char *npy;
static const char *text;
static const char *stats;
static const char *png;

static bool print_file(MfsHandle *handle, GError **error)
{
    for (uint64_t offset = 0;;) {
        g_autofree void *bytes = NULL;
        size_t size = PIECE_SIZE;
        if (!mfs_handle_read(handle, offset, &size, NULL, NULL, &bytes, error))
            return false;
        if (size == 0)
            return true;
        if (fwrite(bytes, 1, size, stdout) != size)
            return mfs_fail_errno(error, errno, "cannot write the output");
        offset += size;
    }
}

/* A path comes first, as only a path can follow links and lead into /.modelfs. */
static bool find_file(MfsSession *session, const char *typed, const MfsView *view, MfsInode *inode,
                      GError **error)
{
    if (mfs_inode_resolve(session, typed, NULL, inode, NULL))
        return mfs_inode_resolve(session, typed, view, inode, error);
    g_autofree char *path = mfs_naming_find_one(session, typed, error);
    return path && mfs_inode_resolve(session, path, view, inode, error);
}

static MfsExit run(const MfsInvocation *invocation)
{
    if (!!npy + !!text + !!stats + !!png > 1)
        return mfs_complain_of_usage("cat", "give only one of --npy, --text, --stats and --png");
    const MfsView *view = npy     ? &mfs_view_npy
                          : text  ? &mfs_view_text
                          : stats ? &mfs_view_stats
                          : png   ? &mfs_view_png
                                  : NULL;
    g_autoptr(MfsSession) session = mfs_command_open(invocation, invocation->operands[0]);
    if (!session)
        return MFS_EXIT_TROUBLE;

    g_autoptr(GError) error = NULL;
    g_autoptr(MfsHandle) handle = NULL;
    MfsInode inode;
    if (find_file(session, invocation->operands[1], view, &inode, &error))
        handle = mfs_handle_open(session, inode.number, O_RDONLY, &error);
    if (handle && print_file(handle, &error))
        return MFS_EXIT_OK;
    mfs_complain("%s: %s", invocation->operands[0], error->message);
    return MFS_EXIT_TROUBLE;
}

const MfsCommand mfs_command_cat = {
    .name = "cat",
    .usage = "[--npy | --text | --stats | --png] MODEL PATH",
    .summary = "Print a tensor's bytes, or a file of /.modelfs.",
    .flags =
        (const MfsFlag[]){
            {0, "npy", NULL, "as a file for numpy.load", &npy},
            {0, "text", NULL, "one value a line", &text},
            {0, "stats", NULL, "minimum, maximum, mean and so on", &stats},
            {0, "png", NULL, "as a heat map", &png},
            {0},
        },
    .scope = MFS_OPTIONS_READ,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
