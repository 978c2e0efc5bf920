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

static void forget_listing(MfsMount *mount, GArray *listing)
{
    MFS_LOCK_SCOPE(&mount->lock);
    g_hash_table_remove(mount->listings, listing);
}

static GArray *listing_of(const struct fuse_file_info *file)
{
    return (GArray *)(uintptr_t)file->fh;
}

static void on_opendir(fuse_req_t request, fuse_ino_t folder, struct fuse_file_info *file)
{
    MfsMount *mount = mfs_mount_of(request);
    g_autoptr(GError) error = NULL;
    MfsInode inode;
    if (!mfs_inode_stat(mount->session, folder, &inode, &error)) {
        fuse_reply_err(request, mfs_error_to_errno(error));
        return;
    }
    GArray *listing = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    {
        MFS_LOCK_SCOPE(&mount->lock);
        g_hash_table_add(mount->listings, listing);
    }
    file->fh = (uintptr_t)listing;
    /* Under `edit`, a write through npy/ can add to a folder behind the kernel's back. */
    file->cache_readdir = inode.stable && mfs_session_mode(mount->session) != MFS_MODE_EDIT;
    file->keep_cache = file->cache_readdir;
    if (fuse_reply_open(request, file) != 0)
        forget_listing(mount, listing);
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

static void reply_page(Page page, fuse_ino_t folder, off_t position, GArray *listing)
{
    g_autofree char *buffer = g_malloc(page.size);
    page.buffer = buffer;
    mfs_inode_list(mfs_mount_of(page.request)->session, folder, listing, (size_t)position,
                   add_to_page, &page);
    fuse_reply_buf(page.request, buffer, page.used);
}

static void on_readdir(fuse_req_t request, fuse_ino_t folder, size_t size, off_t position,
                       struct fuse_file_info *file)
{
    reply_page((Page){request, .size = size}, folder, position, listing_of(file));
}

static void on_readdirplus(fuse_req_t request, fuse_ino_t folder, size_t size, off_t position,
                           struct fuse_file_info *file)
{
    reply_page((Page){request, .plus = true, .size = size}, folder, position, listing_of(file));
}

static void on_releasedir(fuse_req_t request, G_GNUC_UNUSED fuse_ino_t folder,
                          struct fuse_file_info *file)
{
    forget_listing(mfs_mount_of(request), listing_of(file));
    fuse_reply_err(request, 0);
}

void mfs_add_folder_operations(struct fuse_lowlevel_ops *operations)
{
    operations->opendir = on_opendir;
    operations->readdir = on_readdir;
    operations->readdirplus = on_readdirplus;
    operations->releasedir = on_releasedir;
}
