/* Listing a model's folder, as it is or as a commit will leave it. */
#include "folder_private.h"

#include "modelfs/base/scope.h"
#include "modelfs/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

enum { MAX_DEPTH = 32 };

typedef struct {
    MfsFolder *folder;
    const char *prefix; /* the subfolder and its slash */
    bool deep;
    GHashTable *names;
} Listing;

static void consider(Listing *listing, const char *relative)
{
    g_autofree char *name = g_strconcat(listing->prefix, relative, NULL);
    if (!g_str_has_prefix(name, MFS_OUR_PREFIX) && mfs_folder_has(listing->folder, name))
        g_hash_table_add(listing->names, g_strdup(relative));
}

static DIR *open_listing(int parent, const char *name, int flags)
{
    flags |= O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    MFS_AUTO_FD fd = openat(parent, name, flags | O_NOATIME);
    if (fd < 0 && errno == EPERM)
        fd = openat(parent, name, flags);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (dir)
        mfs_steal_fd(&fd);
    return dir;
}

static const struct dirent *next_item(const MfsFolder *folder, DIR *dir)
{
    errno = 0;
    const struct dirent *item = readdir(dir);
    if (errno != 0)
        mfs_io_error_latch_note(folder->io_errors, folder->path);
    return item;
}

/* Closes `dir`. If it is NULL, errno says why. */
static void walk(Listing *listing, DIR *dir, const char *above, int depth)
{
    if (!dir) {
        mfs_io_error_latch_note(listing->folder->io_errors, listing->folder->path);
        return;
    }
    for (const struct dirent *item; (item = next_item(listing->folder, dir));) {
        if (g_str_equal(item->d_name, ".") || g_str_equal(item->d_name, ".."))
            continue;
        g_autofree char *relative = g_strconcat(above, item->d_name, NULL);
        consider(listing, relative);
        if (listing->deep && depth < MAX_DEPTH && item->d_type != DT_REG) {
            g_autofree char *below = g_strconcat(relative, "/", NULL);
            walk(listing, open_listing(dirfd(dir), item->d_name, O_NOFOLLOW), below, depth + 1);
        }
    }
    closedir(dir);
}

static void consider_staged(Listing *listing)
{
    g_autoptr(GList) staged = g_hash_table_get_keys(listing->folder->overlay);
    for (const GList *item = staged; item; item = item->next) {
        if (!g_str_has_prefix(item->data, listing->prefix))
            continue;
        const char *relative = (const char *)item->data + strlen(listing->prefix);
        if (listing->deep || !strchr(relative, '/'))
            consider(listing, relative);
    }
}

GPtrArray *mfs_folder_list(MfsFolder *folder, const char *subfolder, bool deep)
{
    g_autofree char *prefix = g_strconcat(subfolder, *subfolder ? "/" : "", NULL);
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Listing listing = {folder, prefix, deep, found};
    walk(&listing, open_listing(folder->fd, *subfolder ? subfolder : ".", deep ? O_NOFOLLOW : 0),
         "", 0);
    consider_staged(&listing);

    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, found);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, mfs_text_compare);
    return names;
}
