#include "utab.h"

#include <glib.h>
#include <libmount.h>
#include <unistd.h>

typedef struct libmnt_fs Entry;
typedef struct libmnt_table Table;
typedef struct libmnt_update Update;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, mnt_unref_fs)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, mnt_unref_table)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Update, mnt_free_update)

static int is_at(Entry *entry, void *mount_point)
{
    return mnt_fs_streq_target(entry, mount_point);
}

/* The kernel's entry for the topmost mount there, with utab's options merged in. */
static Entry *find_mount(const char *mount_point)
{
    g_autoptr(Table) mounts = mnt_new_table();
    struct libmnt_iter *newest_first = mnt_new_iter(MNT_ITER_BACKWARD);
    Entry *found = NULL;
    if (mnt_table_parse_mtab(mounts, NULL) == 0)
        mnt_table_find_next_fs(mounts, newest_first, is_at, (void *)mount_point, &found);
    mnt_free_iter(newest_first);
    mnt_ref_fs(found);
    return found;
}

/* libmount takes either a path whose entry is to go, or an entry to add. */
static void change_table(const char *removed, Entry *added)
{
    g_autoptr(Update) update = mnt_new_update();
    if (added) /* libmount works the root out afresh, and leaks its copy of one that is given */
        mnt_fs_set_root(added, NULL);
    if (mnt_update_set_fs(update, 0, removed, added) == 0)
        mnt_update_table(update, NULL);
}

void mfs_utab_update(const char *mount_point)
{
    if (geteuid() != 0)
        return;
    g_autoptr(Entry) mount = find_mount(mount_point);
    if (!mount) {
        change_table(mount_point, NULL);
        /* A new mount may have come meanwhile, and counted on the entry that has just gone. */
        mount = find_mount(mount_point);
    }
    if (mount && mnt_fs_match_fstype(mount, "fuse.modelfs") && !mnt_fs_get_user_options(mount) &&
        mnt_fs_set_options(mount, "helper=modelfs") == 0)
        change_table(NULL, mount);
}
