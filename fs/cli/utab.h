/* Makes root's `umount DIR` wait for the commit.
 *
 * umount(8) looks for a helper by the mount's type, except when root gives it an absolute path:
 * then it unmounts at once, unless libmount's table /run/mount/utab has an entry for that path. */
#pragma once

/* Adds or removes the entry, to match what is mounted there now. It never touches the mount, so the
 * daemon may call it. Failure is silent: the daemon still commits after an unmount. */
void mfs_utab_update(const char *mount_point);
