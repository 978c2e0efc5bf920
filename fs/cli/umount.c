#include "modelfs/fuse/remote.h"
#include "terminal.h"
#include "utab.h"

static const char *discard;

static MfsExit run(const MfsInvocation *invocation)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *mount_point = mfs_remote_find(invocation->operands[0], &error);
    if (!mount_point)
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);
    if (discard && !mfs_remote_set_discard(mount_point, true, &error))
        return mfs_complain_of(error, MFS_EXIT_NO);
    if (!discard && !mfs_remote_commit(mount_point, &error)) {
        mfs_complain("%s", error->message);
        mfs_complain("%s stays mounted, with its edits; modelfs umount --discard drops them",
                     invocation->operands[0]);
        return MFS_EXIT_NO;
    }
    if (mfs_remote_unmount(mount_point, &error)) {
        mfs_utab_update(mount_point);
        return MFS_EXIT_OK;
    }
    if (discard)
        mfs_remote_set_discard(mount_point, false, NULL);
    return mfs_complain_of(error, MFS_EXIT_NO);
}

const MfsCommand mfs_command_umount = {
    .name = "umount",
    .usage = "[--discard] DIR",
    .summary = "Save the held edits, wait for that, and unmount.",
    .flags =
        (const MfsFlag[]){
            {0, "discard", NULL, "drop the held edits instead", &discard},
            {0},
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
