#include "modelfs/base/mounts.h"

#include <glib.h>
#include <mntent.h>
#include <stdio.h>

bool mfs_mounts_is_ours(const char *path)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    bool is_ours = false;
    struct mntent mount;
    char line[4 * PATH_MAX];
    while (mounts && getmntent_r(mounts, &mount, line, sizeof line))
        if (g_str_equal(mount.mnt_dir, path))
            is_ours = g_str_equal(mount.mnt_type, "fuse.modelfs"); /* the last is on top */
    if (mounts)
        endmntent(mounts);
    return is_ours;
}
