/* The progress of the process's long task, and the request to abandon it. Thread-safe. */
#pragma once

#include "modelfs/base/error.h"

#include <stdint.h>

/* Called with `task` NULL when the task is over. `total` is 0 when it is not known. */
typedef void (*MfsProgressListener)(const char *task, uint64_t done, uint64_t total);

void mfs_progress_listen(MfsProgressListener listener);
/* `task` is a static word such as "Copying". */
void mfs_progress_begin(const char *task, uint64_t total_bytes);
/* Counts work done. Fails with EINTR once the task is cancelled. */
bool mfs_progress_advance(uint64_t bytes, GError **error);
void mfs_progress_end(void);
/* Safe in a signal handler. */
void mfs_progress_cancel(void);
void mfs_progress_uncancel(void);
