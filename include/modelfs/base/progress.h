/*
 * How long work speaks to whoever waits for it. A task is one command, or one request to a mount.
 * Each thread works for at most one task, so the code that does the work need not pass it along.
 * In a thread with no task, nothing is shown and nothing is cancelled.
 */
#pragma once

#include "modelfs/base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

/* For the code that does the work. */

/* `step` is a static word such as "Copying". `total_bytes` is 0 when it is not known. */
void mfs_progress_begin(const char *step, uint64_t total_bytes);
/* Counts work done. Fails with EINTR once the task is cancelled. */
bool mfs_progress_advance(uint64_t bytes, GError **error);
void mfs_progress_end(void);

/*
 * Tell the user one line, which may hold raw names. A command prints it on standard error; a mount
 * logs it, and shows it on the caller's terminal. Repeated lines are dropped there.
 */
void mfs_task_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);
void mfs_task_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* For whoever runs a task. */

typedef struct {
    const char *step; /* NULL between steps */
    uint64_t done;
    uint64_t total;
} MfsProgress;

/* The callbacks are optional. They are called with `lock`, from any thread of the task. */
typedef struct MfsTask MfsTask;
struct MfsTask {
    pthread_mutex_t lock;
    void (*on_progress)(MfsTask *task);
    void (*on_message)(MfsTask *task, const char *line); /* "warning: ..." or "note: ..." */
    atomic_bool cancelled;                               /* may be set in a signal handler */
    MfsProgress progress;
};

/* Makes this thread work for `task`, or for none. */
void mfs_task_set_current(MfsTask *task);
MfsTask *mfs_task_current(void);
