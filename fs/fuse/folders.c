/* Listings. */
#include "daemon.h"

#include "modelfs/base/scope.h"

typedef struct {
    fuse_req_t request;
    bool plus;
    char *buffer;
    size_t size;
    size_t used;
} Page;

static void close_folder(MfsMount *mount, MfsOpenFolder *folder)
{
    {
        MFS_LOCK_SCOPE(&mount->lock);
        g_hash_table_steal(mount->folders, folder);
    }
    mfs_open_folder_free(folder);
}

static MfsOpenFolder *folder_of(const struct fuse_file_info *file)
{
    return (MfsOpenFolder *)(uintptr_t)file->fh;
}

static void on_opendir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    MfsMount *mount = mfs_mount_of(request);
    g_autoptr(GError) error = NULL;
    MfsOpenFolder *folder = mfs_open_folder_new(mount->router, number, &error);
    if (!folder) {
        mfs_reply_look_failed(request, number, error);
        return;
    }
    file->fh = (uintptr_t)folder;
    file->cache_readdir = mfs_open_folder_is_stable(folder);
    file->keep_cache = file->cache_readdir;
    {
        MFS_LOCK_SCOPE(&mount->lock);
        g_hash_table_add(mount->folders, folder);
    }
    if (fuse_reply_open(request, file) != 0)
        close_folder(mount, folder);
}

static bool add_to_page(void *context, const char *filename, const MfsInode *inode, size_t next)
{
    Page *page = context;
    struct fuse_entry_param entry = mfs_reply_entry_of(mfs_mount_of(page->request), inode);
    char *at = page->buffer + page->used;
    size_t room = page->size - page->used;
    size_t needed =
        page->plus ? fuse_add_direntry_plus(page->request, at, room, filename, &entry, (off_t)next)
                   : fuse_add_direntry(page->request, at, room, filename, &entry.attr, (off_t)next);
    page->used += needed <= room ? needed : 0;
    return needed <= room;
}

static void reply_page(Page page, fuse_ino_t number, off_t position, MfsOpenFolder *folder)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *buffer = g_malloc(page.size);
    page.buffer = buffer;
    if (mfs_open_folder_list(folder, (size_t)position, add_to_page, &page, &error))
        fuse_reply_buf(page.request, buffer, page.used);
    else
        mfs_reply_look_failed(page.request, number, error);
}

static void on_readdir(fuse_req_t request, fuse_ino_t folder, size_t size, off_t position,
                       struct fuse_file_info *file)
{
    reply_page((Page){request, .size = size}, folder, position, folder_of(file));
}

static void on_readdirplus(fuse_req_t request, fuse_ino_t folder, size_t size, off_t position,
                           struct fuse_file_info *file)
{
    reply_page((Page){request, .plus = true, .size = size}, folder, position, folder_of(file));
}

static void on_releasedir(fuse_req_t request, G_GNUC_UNUSED fuse_ino_t folder,
                          struct fuse_file_info *file)
{
    close_folder(mfs_mount_of(request), folder_of(file));
    fuse_reply_err(request, 0);
}

void mfs_add_folder_operations(struct fuse_lowlevel_ops *operations)
{
    operations->opendir = on_opendir;
    operations->readdir = on_readdir;
    operations->readdirplus = on_readdirplus;
    operations->releasedir = on_releasedir;
}
