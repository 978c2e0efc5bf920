/* The locks that only a commit takes, once it has MFS_LOCK_TO_COMMIT. They end with that lock. */
#pragma once

#include "modelfs/base/lock.h"

/*
 * Finds out whether any other modelfs has the model open. If none has, none can open it from now
 * on, so that its files may be changed in place.
 */
bool mfs_lock_if_sole_user(MfsFolder *folder, bool *is_sole, GError **error);
/* Takes that back, until the switch. */
void mfs_lock_let_readers_in(MfsFolder *folder);
/*
 * Waits for those who are opening the model, and keeps others from beginning. Two models can share
 * a file, so the folder's other commits also wait to switch, until the result is closed.
 */
int mfs_lock_to_switch(MfsFolder *folder, GError **error);
