/* What the commands say to a person. Everything is escaped on its way out. */
#pragma once

#include "command.h"
#include "modelfs/base/screen.h"

/* One line on standard error. */
void mfs_complain(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The same, pointing to the help of `command`, which may be NULL. Gives MFS_EXIT_TROUBLE. */
MfsExit mfs_complain_of_usage(const char *command, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Reports `error`, and gives `status`. */
MfsExit mfs_complain_of(const GError *error, MfsExit status);

/* "" or "s". */
const char *mfs_plural(uint64_t count);

/* Makes the command a task, whose warnings and (on a terminal) progress go to standard error. */
void mfs_show_progress(void);
/* Between these, Ctrl-C cancels the task, so that it can tidy up. The second then dies of it. */
void mfs_interrupts_defer(void);
void mfs_interrupts_resume(void);
