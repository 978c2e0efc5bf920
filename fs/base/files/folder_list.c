/* Listing a model's folder, as it is or as a commit will leave it. */
#include "folder_private.h"

#include "directory.h"
#include "modelfs/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum { MAX_DEPTH = 32 };

typedef struct {
    MfsFolder *folder;
    const char *prefix; /* the subfolder and its slash */
    bool deep;
    GHashTable *names;
} Listing;

/* Lists `relative` if it is a file, and says whether it did. */
static bool consider(Listing *listing, const char *relative)
{
    g_autofree char *name = g_strconcat(listing->prefix, relative, NULL);
    if (g_str_has_prefix(name, MFS_OUR_PREFIX) || !mfs_folder_has(listing->folder, name))
        return false;
    g_hash_table_add(listing->names, g_strdup(relative));
    return true;
}

/* `above` is "" or ends in a slash. A deep listing follows no symlink to a folder. */
static void walk(Listing *listing, const char *above, int depth)
{
    g_autofree char *path = g_strconcat("./", listing->prefix, above, NULL);
    path[strlen(path) - 1] = '\0'; /* after a final slash, O_NOFOLLOW would follow */
    g_autoptr(GPtrArray) leaves =
        mfs_directory_read(listing->folder->fd, path, listing->deep ? O_NOFOLLOW : 0);
    if (!leaves)
        mfs_io_error_latch_note(listing->folder->io_errors, listing->folder->path);
    for (guint i = 0; leaves && i < leaves->len; i++) {
        g_autofree char *relative = g_strconcat(above, leaves->pdata[i], NULL);
        if (!consider(listing, relative) && listing->deep && depth < MAX_DEPTH) {
            g_autofree char *below = g_strconcat(relative, "/", NULL);
            walk(listing, below, depth + 1);
        }
    }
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
    if (folder->kept_listing && !*subfolder && !deep)
        return g_ptr_array_ref(folder->kept_listing);
    g_autofree char *prefix = g_strconcat(subfolder, *subfolder ? "/" : "", NULL);
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Listing listing = {folder, prefix, deep, found};
    walk(&listing, "", 0);
    consider_staged(&listing);

    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, found);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, mfs_text_compare);
    return names;
}

const GPtrArray *mfs_folder_keep_listing(MfsFolder *folder)
{
    if (!folder->kept_listing)
        folder->kept_listing = mfs_folder_list(folder, "", false);
    return folder->kept_listing;
}

GPtrArray *mfs_folder_list_subfolders(MfsFolder *folder, GError **error)
{
    g_autoptr(GPtrArray) names = mfs_directory_read(folder->fd, ".", 0);
    if (!names) {
        mfs_error_set_errno(error, errno, "cannot list %s", folder->path);
        return NULL;
    }
    GPtrArray *subfolders = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < names->len; i++) {
        struct stat state;
        if (mfs_folder_stat(folder, names->pdata[i], &state, AT_SYMLINK_NOFOLLOW) &&
            S_ISDIR(state.st_mode))
            g_ptr_array_add(subfolders, g_strdup(names->pdata[i]));
    }
    return subfolders;
}
