/* `sync DIR`, and the daemon's side of `modelfs umount` and of a remount. */
#include "daemon.h"

#include "protocol.h"

#include <errno.h>
#include <unistd.h>

/* The kernel lets any reader sync a folder, but only a writer may save or discard held edits. */
static bool check_may_decide(fuse_req_t request, GError **error)
{
    const MfsMount *mount = mfs_mount_of(request);
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    MfsInode root;
    if (!mfs_router_stat(mount->router, MFS_ROOT_INODE, &root, error))
        return false;
    struct stat state = mfs_reply_entry_of(mount, &root).attr;
    bool may_write = (state.st_mode & S_IWOTH) || caller->uid == state.st_uid ||
                     ((state.st_mode & S_IWGRP) && caller->gid == state.st_gid);
    return may_write || caller->uid == 0 || caller->uid == getuid() ||
           mfs_router_mode(mount->router) != MFS_MODE_EDIT ||
           mfs_refuse(error, "user %u may not write the model, so cannot save or discard its edits",
                      (unsigned)caller->uid);
}

static void on_fsyncdir(fuse_req_t request, fuse_ino_t folder, G_GNUC_UNUSED int data_only,
                        G_GNUC_UNUSED struct fuse_file_info *file)
{
    g_autoptr(GError) error = NULL;
    MfsCaller caller;
    mfs_caller_begin(&caller, request, folder);
    if (check_may_decide(request, &error))
        mfs_router_commit(caller.mount->router, folder, &error);
    mfs_caller_reply_status(&caller, error);
}

static void commit_and_explain(fuse_req_t request)
{
    g_autoptr(GError) error = NULL;
    MfsCaller caller;
    mfs_caller_begin(&caller, request, MFS_ROOT_INODE);
    caller.is_silent = true;
    if (check_may_decide(request, &error))
        mfs_router_commit(caller.mount->router, MFS_ROOT_INODE, &error);
    MfsCommitReply reply = {0};
    if (mfs_caller_end(&caller, error) != 0)
        g_strlcpy(reply.failure, error->message, sizeof reply.failure);
    fuse_reply_ioctl(request, 0, &reply, sizeof reply);
}

static void set_discard(fuse_req_t request, bool discard)
{
    g_autoptr(GError) error = NULL;
    if (!check_may_decide(request, &error)) {
        mfs_reply_status(request, MFS_ROOT_INODE, error);
        return;
    }
    mfs_router_set_discard(mfs_mount_of(request)->router, discard);
    fuse_reply_ioctl(request, 0, NULL, 0);
}

static bool has_option(const MfsMount *mount, const char *input, size_t size)
{
    g_autofree char *option = g_strndup(input, size);
    if (g_strcmp0(option, "rw") == 0)
        return mfs_router_mode(mount->router) != MFS_MODE_READ_ONLY;
    return option && g_ptr_array_find_with_equal_func((GPtrArray *)mount->options.given, option,
                                                      g_str_equal, NULL);
}

static void on_ioctl(fuse_req_t request, fuse_ino_t number, unsigned command,
                     G_GNUC_UNUSED void *argument, G_GNUC_UNUSED struct fuse_file_info *file,
                     G_GNUC_UNUSED unsigned flags, const void *input, size_t input_size,
                     G_GNUC_UNUSED size_t output_size)
{
    const MfsMount *mount = mfs_mount_of(request);
    switch (number == MFS_ROOT_INODE ? command : 0) {
    case MFS_IOCTL_COMMIT:
        commit_and_explain(request);
        break;
    case MFS_IOCTL_PROGRESS:
        fuse_reply_ioctl(request, 0, &(MfsProgressReply){mount->bytes_done, mount->bytes_total},
                         sizeof(MfsProgressReply));
        break;
    case MFS_IOCTL_DISCARD:
    case MFS_IOCTL_KEEP:
        set_discard(request, command == MFS_IOCTL_DISCARD);
        break;
    case MFS_IOCTL_HAS_OPTION:
        fuse_reply_ioctl(request, has_option(mount, input, input_size), NULL, 0);
        break;
    default:
        fuse_reply_err(request, ENOTTY);
    }
}

void mfs_add_commit_operations(struct fuse_lowlevel_ops *operations)
{
    operations->fsyncdir = on_fsyncdir;
    operations->ioctl = on_ioctl;
}
