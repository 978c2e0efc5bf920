/* Requests about names, and stat. */
#include "daemon.h"

#include "process.h"

#include <errno.h>
#include <stdio.h>

static const double ONE_SECOND = 1;
static const double ONE_DAY = 24 * 60 * 60;

struct fuse_entry_param mfs_reply_entry_of(const MfsMount *mount, const MfsInode *inode)
{
    const MfsMountOptions *options = &mount->options;
    double timeout = inode->stable ? ONE_DAY : 0;
    /* A mirrored name is looked up on every walk through it, and that renews its attributes. */
    struct fuse_entry_param entry = {.ino = inode->number,
                                     .attr = inode->stat,
                                     .attr_timeout = inode->is_mirrored ? ONE_SECOND : timeout,
                                     .entry_timeout = timeout};
    if (options->uid >= 0)
        entry.attr.st_uid = (uid_t)options->uid;
    if (options->gid >= 0)
        entry.attr.st_gid = (gid_t)options->gid;
    if (options->umask >= 0 && !S_ISLNK(entry.attr.st_mode))
        entry.attr.st_mode &= ~(mode_t)(options->umask & ACCESSPERMS);
    return entry;
}

static void reply_entry(fuse_req_t request, const MfsInode *inode)
{
    struct fuse_entry_param entry = mfs_reply_entry_of(mfs_mount_of(request), inode);
    fuse_reply_entry(request, &entry);
}

static void on_lookup(fuse_req_t request, fuse_ino_t folder, const char *filename)
{
    g_autoptr(GError) error = NULL;
    MfsInode inode;
    if (mfs_router_lookup(mfs_mount_of(request)->router, folder, filename, &inode, &error))
        reply_entry(request, &inode);
    else
        mfs_reply_look_failed(request, folder, error);
}

static void on_getattr(fuse_req_t request, fuse_ino_t number,
                       G_GNUC_UNUSED struct fuse_file_info *file)
{
    g_autoptr(GError) error = NULL;
    MfsInode inode;
    if (!mfs_router_stat(mfs_mount_of(request)->router, number, &inode, &error)) {
        mfs_reply_look_failed(request, number, error);
        return;
    }
    const MfsMount *mount = mfs_mount_of(request);
    struct fuse_entry_param entry = mfs_reply_entry_of(mount, &inode);
    /*
     * Readers get the old content until the new is whole, but the writer must see its own size:
     * `dd conv=sparse` seeks over zeros, and extends the file only if fstat() shows it too short.
     */
    if (inode.is_truncated &&
        mfs_process_is_writing(mfs_process_of(request), mount->device, inode.stat.st_ino))
        entry.attr.st_size = (off_t)inode.draft_size;
    fuse_reply_attr(request, &entry.attr, entry.attr_timeout);
}

static void on_readlink(fuse_req_t request, fuse_ino_t number)
{
    g_autoptr(GError) error = NULL;
    g_auto(MfsRoute) route = {0};
    g_autofree char *text = mfs_route_find(mfs_mount_of(request)->router, number, &route, &error)
                                ? mfs_inode_readlink(route.session, number, &error)
                                : NULL;
    if (text)
        fuse_reply_readlink(request, text);
    else
        mfs_reply_look_failed(request, number, error);
}

/*
 * A commit can fail after it has taken effect, and the kernel then remembers a name that is gone.
 * Call this after the reply: until then, the kernel holds the lock that a notification needs.
 */
static void forget_after_failure(MfsMount *mount, fuse_ino_t folder, const char *filename)
{
    MfsInode inode;
    if (!mfs_router_lookup(mount->router, folder, filename, &inode, NULL))
        fuse_lowlevel_notify_inval_entry(mount->fuse, folder, filename, strlen(filename));
    fuse_lowlevel_notify_inval_inode(mount->fuse, folder, 0, 0);
}

static void release_replaced(const MfsRoute *route)
{
    if (route->session)
        mfs_session_release_replaced(route->session);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t folder, const char *filename,
                     G_GNUC_UNUSED mode_t mode)
{
    MfsMount *mount = mfs_mount_of(request);
    g_autoptr(GError) error = NULL;
    MfsInode inode;
    MfsCaller caller;
    g_auto(MfsRoute) route = {0};
    mfs_caller_begin(&caller, request, folder);
    if (mfs_route_find(mount->router, folder, &route, &error) &&
        mfs_inode_mkdir(route.session, folder, filename, &inode, &error)) {
        mfs_caller_end(&caller, NULL);
        reply_entry(request, &inode);
    } else {
        mfs_caller_reply_status(&caller, error);
        fuse_lowlevel_notify_inval_inode(mount->fuse, folder, 0, 0);
    }
    release_replaced(&route);
}

static void on_remove(fuse_req_t request, fuse_ino_t folder, const char *filename)
{
    MfsMount *mount = mfs_mount_of(request);
    g_autoptr(GError) error = NULL;
    MfsCaller caller;
    g_auto(MfsRoute) route = {0};
    mfs_caller_begin(&caller, request, folder);
    if (mfs_route_find(mount->router, folder, &route, &error))
        mfs_inode_remove(route.session, folder, filename, &error);
    mfs_caller_reply_status(&caller, error);
    if (error && error->domain == MFS_SYSTEM_ERROR)
        forget_after_failure(mount, folder, filename);
    release_replaced(&route);
}

/* Emacs renames a file to its backup's name, and on a refusal makes do without. */
static bool is_backup(MfsRouter *router, fuse_ino_t folder, const char *filename,
                      const char *new_filename)
{
    g_autofree char *backup = g_strconcat(filename, "~", NULL);
    MfsInode inode;
    return g_str_equal(new_filename, backup) &&
           mfs_router_lookup(router, folder, filename, &inode, NULL) && S_ISREG(inode.stat.st_mode);
}

/* Not EXDEV: mv would then copy and remove, and two models cannot be committed as one. */
static bool check_same_model(fuse_ino_t folder, fuse_ino_t new_folder, const char *filename,
                             GError **error)
{
    return mfs_router_is_same_model(folder, new_folder) ||
           mfs_refuse(error,
                      "mv %s: nothing moves out of its model; under -o edit, use cp and then rm",
                      filename);
}

static void on_rename(fuse_req_t request, fuse_ino_t folder, const char *filename,
                      fuse_ino_t new_folder, const char *new_filename, unsigned flags)
{
    MfsMount *mount = mfs_mount_of(request);
    g_autoptr(GError) error = NULL;
    MfsCaller caller;
    g_auto(MfsRoute) route = {0};
    mfs_caller_begin(&caller, request, folder);
    caller.is_silent = is_backup(mount->router, folder, filename, new_filename);
    /* The kernel itself enforces RENAME_NOREPLACE. */
    if (flags & ~RENAME_NOREPLACE)
        g_set_error(&error, MFS_ERROR, MFS_ERROR_REFUSED,
                    "exchanging %s and %s: use three renames, or modelfs rename", filename,
                    new_filename);
    else if (mfs_route_find(mount->router, folder, &route, &error) &&
             check_same_model(folder, new_folder, filename, &error))
        mfs_inode_rename(route.session, folder, filename, new_folder, new_filename, &error);
    if (caller.drew_bar && !error)
        mfs_caller_hint(
            &caller, "note: each rename copies the model's file; mount with -o edit to save many "
                     "renames in one copy, or with -o inplace to copy nothing");
    mfs_caller_reply_status(&caller, error);
    if (error && error->domain == MFS_SYSTEM_ERROR) {
        forget_after_failure(mount, folder, filename);
        fuse_lowlevel_notify_inval_inode(mount->fuse, new_folder, 0, 0);
    }
    release_replaced(&route);
}

static void refuse_special(fuse_req_t request, fuse_ino_t folder, const char *filename)
{
    g_autoptr(GError) error =
        g_error_new(MFS_ERROR, MFS_ERROR_REFUSED,
                    "creating %s: a model takes no links or special files", filename);
    MfsCaller caller;
    mfs_caller_begin(&caller, request, folder);
    caller.is_silent = mfs_caller_is_probe(filename);
    mfs_caller_reply_status(&caller, error);
}

static void on_mknod(fuse_req_t request, fuse_ino_t folder, const char *filename,
                     G_GNUC_UNUSED mode_t mode, G_GNUC_UNUSED dev_t device)
{
    refuse_special(request, folder, filename);
}

static void on_symlink(fuse_req_t request, G_GNUC_UNUSED const char *text, fuse_ino_t folder,
                       const char *filename)
{
    refuse_special(request, folder, filename);
}

static void on_link(fuse_req_t request, G_GNUC_UNUSED fuse_ino_t number, fuse_ino_t folder,
                    const char *filename)
{
    refuse_special(request, folder, filename);
}

void mfs_add_name_operations(struct fuse_lowlevel_ops *operations)
{
    operations->lookup = on_lookup;
    operations->getattr = on_getattr;
    operations->readlink = on_readlink;
    operations->mkdir = on_mkdir;
    operations->unlink = on_remove;
    operations->rmdir = on_remove;
    operations->rename = on_rename;
    operations->mknod = on_mknod;
    operations->symlink = on_symlink;
    operations->link = on_link;
}
