/* Open files. */
#include "daemon.h"

#include "modelfs/base/scope.h"
#include "source.h"

#include <fcntl.h>

/* Below this size, the page cache gains more on a second read than direct I/O on the first. */
enum { LARGE_FILE = 128 << 10 };

static MfsOpenFile *open_file_of(const struct fuse_file_info *file)
{
    return (MfsOpenFile *)(uintptr_t)file->fh;
}

static MfsHandle *handle_of(const struct fuse_file_info *file)
{
    return open_file_of(file)->handle;
}

/* Takes over `route` and `handle`. */
static void remember_file(MfsMount *mount, MfsRoute *route, MfsHandle *handle,
                          struct fuse_file_info *file)
{
    MfsOpenFile *opened = g_new(MfsOpenFile, 1);
    *opened = (MfsOpenFile){*route, handle};
    *route = (MfsRoute){0};
    bool writes = (file->flags & O_ACCMODE) != O_RDONLY;
    MfsContent content = handle ? mfs_handle_content(handle) : MFS_CONTENT_GENERATED;
    bool worth_caching = content == MFS_CONTENT_FIXED && mfs_handle_size(handle) < LARGE_FILE;
    file->fh = (uintptr_t)opened;
    file->direct_io =
        writes || content == MFS_CONTENT_GENERATED || (mount->can_map_direct_io && !worth_caching);
    file->keep_cache = content == MFS_CONTENT_FIXED && !file->direct_io;
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 12)
    file->noflush = !writes;
#endif
    MFS_LOCK_SCOPE(&mount->lock);
    g_hash_table_add(mount->files, opened);
}

void mfs_open_file_free(MfsOpenFile *file)
{
    mfs_handle_close(file->handle);
    mfs_route_clear(&file->route);
    g_free(file);
}

static void close_file(MfsMount *mount, const struct fuse_file_info *file)
{
    {
        MFS_LOCK_SCOPE(&mount->lock);
        g_hash_table_steal(mount->files, open_file_of(file));
    }
    mfs_open_file_free(open_file_of(file));
}

static void on_open(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    MfsMount *mount = mfs_mount_of(request);
    g_autoptr(GError) error = NULL;
    g_auto(MfsRoute) route = {0};
    MfsHandle *handle = NULL;
    bool reads_own_log =
        mfs_router_is_own_log(mount->router, number) && !(file->flags & (O_ACCMODE | O_TRUNC));
    if (!reads_own_log && !mfs_route_find(mount->router, number, &route, &error)) {
        mfs_reply_look_failed(request, number, error);
        return;
    }
    if (!reads_own_log && !(handle = mfs_handle_open(route.session, number, file->flags, &error))) {
        mfs_reply_status(request, number, error);
        return;
    }
    remember_file(mount, &route, handle, file);
    if (fuse_reply_open(request, file) == -ENOENT) /* interrupted, so no release will come */
        close_file(mount, file);
}

static void on_create(fuse_req_t request, fuse_ino_t folder, const char *filename,
                      G_GNUC_UNUSED mode_t mode, struct fuse_file_info *file)
{
    MfsMount *mount = mfs_mount_of(request);
    g_autoptr(GError) error = NULL;
    g_auto(MfsRoute) route = {0};
    MfsInode inode;
    MfsCaller caller;
    mfs_caller_begin(&caller, request, folder);
    caller.is_silent = mfs_caller_is_probe(filename);
    MfsHandle *handle = mfs_route_find(mount->router, folder, &route, &error)
                            ? mfs_handle_create(route.session, folder, filename,
                                                mfs_find_source(request), &inode, &error)
                            : NULL;
    int errnum = mfs_caller_end(&caller, error);
    if (!handle) {
        fuse_reply_err(request, errnum);
        return;
    }
    remember_file(mount, &route, handle, file);
    struct fuse_entry_param entry = mfs_reply_entry_of(mount, &inode);
    if (fuse_reply_create(request, &entry, file) == -ENOENT)
        close_file(mount, file);
}

static void on_read(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    if (handle_of(file)) {
        mfs_reply_read(request, number, handle_of(file), (uint64_t)offset, size);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    mfs_log_read(mfs_router_log(mfs_mount_of(request)->router, number), (size_t)offset, size, text);
    fuse_reply_buf(request, text->str, text->len);
}

static void look_for_source(fuse_req_t request, MfsHandle *handle)
{
    if (mfs_handle_wants_source(handle))
        mfs_handle_set_source(handle, mfs_find_source(request));
}

static void on_write(fuse_req_t request, fuse_ino_t number, const char *bytes, size_t size,
                     off_t offset, struct fuse_file_info *file)
{
    g_autoptr(GError) error = NULL;
    MfsCaller caller;
    mfs_caller_begin(&caller, request, number);
    look_for_source(request, handle_of(file));
    mfs_handle_write(handle_of(file), (uint64_t)offset, bytes, size, &error);
    int errnum = mfs_caller_end(&caller, error);
    if (errnum == 0)
        fuse_reply_write(request, size);
    else
        fuse_reply_err(request, errnum);
}

static void on_flush(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    g_autoptr(GError) error = NULL;
    MfsCaller caller;
    mfs_caller_begin(&caller, request, number);
    if (handle_of(file))
        mfs_handle_flush(handle_of(file), &error);
    mfs_caller_reply_status(&caller, error);
}

static void on_fsync(fuse_req_t request, fuse_ino_t number, G_GNUC_UNUSED int data_only,
                     struct fuse_file_info *file)
{
    on_flush(request, number, file);
}

static void on_release(fuse_req_t request, G_GNUC_UNUSED fuse_ino_t number,
                       struct fuse_file_info *file)
{
    close_file(mfs_mount_of(request), file);
    fuse_reply_err(request, 0);
}

static bool resize(MfsRouter *router, fuse_ino_t number, const struct fuse_file_info *file,
                   uint64_t size, GError **error)
{
    if (file)
        return mfs_handle_truncate(handle_of(file), size, error);
    g_auto(MfsRoute) route = {0};
    if (!mfs_route_find(router, number, &route, error))
        return false;
    g_autoptr(MfsHandle) handle = mfs_handle_open(route.session, number, O_WRONLY, error);
    return handle && mfs_handle_truncate(handle, size, error) && mfs_handle_flush(handle, error);
}

/* Owner, mode and times are accepted and change nothing, so that `cp -a` works. */
static void on_setattr(fuse_req_t request, fuse_ino_t number, struct stat *wanted, int fields,
                       struct fuse_file_info *file)
{
    MfsMount *mount = mfs_mount_of(request);
    g_autoptr(GError) error = NULL;
    MfsInode inode;
    bool resizes = fields & FUSE_SET_ATTR_SIZE;
    MfsCaller caller;
    mfs_caller_begin(&caller, request, number);
    if (resizes && file)
        look_for_source(request, handle_of(file));
    bool done =
        (!resizes || resize(mount->router, number, file, (uint64_t)wanted->st_size, &error)) &&
        mfs_router_stat(mount->router, number, &inode, &error);
    int errnum = mfs_caller_end(&caller, error);
    if (!done) {
        fuse_reply_err(request, errnum);
        return;
    }
    struct fuse_entry_param entry = mfs_reply_entry_of(mount, &inode);
    if (resizes)
        entry.attr.st_size = wanted->st_size;
    fuse_reply_attr(request, &entry.attr, entry.attr_timeout);
}

void mfs_add_file_operations(struct fuse_lowlevel_ops *operations)
{
    operations->open = on_open;
    operations->create = on_create;
    operations->read = on_read;
    operations->write = on_write;
    operations->flush = on_flush;
    operations->fsync = on_fsync;
    operations->release = on_release;
    operations->setattr = on_setattr;
}
