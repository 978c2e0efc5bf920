/* Becoming a daemon, while the command that started it waits to hear how that went. */
#pragma once

#include "command.h"

/* Returns only in the child. The parent exits with its status, or with 0 once it has detached. */
bool mfs_background_fork(GError **error);
/* Lets the parent go, and leaves its terminal and its folder. Does nothing without a fork. */
void mfs_background_detach(void);
