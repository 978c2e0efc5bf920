/*
 * A request as a task (see progress.h). An errno cannot carry a reason, so refusals, warnings and
 * progress also go to the terminal of the calling process, and its Ctrl-C cancels the work.
 */
#pragma once

#include "modelfs/base/screen.h"
#include "modelfs/fuse/mount.h"

#include <fuse_lowlevel.h>

typedef struct {
    MfsTask task;
    fuse_req_t request;
    MfsMount *mount;
    MfsLog *log;
    bool is_silent;  /* the caller shows failures and progress itself, or expects to fail */
    bool has_looked; /* for the terminal, which most requests never need */
    pid_t process;
    int64_t start_time;
    int terminal;
    MfsProgressBar bar;
    bool drew_bar;
    bool wants_no_bar;
} MfsCaller;

/* What one process was last told, so that `rm -r` is not told the same for every file. */
typedef struct {
    pid_t process;
    int64_t time; /* of the process's last request */
    MfsLineFilter filter;
} MfsConversation;

/* Makes the request, which is about the inode `number`, this thread's task. */
void mfs_caller_begin(MfsCaller *caller, fuse_req_t request, fuse_ino_t number);
/* Whether `filename` is one that editors and desktops try to create, and manage without. */
bool mfs_caller_is_probe(const char *filename);
/* Writes a line to the caller's terminal, and not to the log. */
void mfs_caller_hint(MfsCaller *caller, const char *line);
/*
 * Reports `error`, if there is one, and gives its errno or 0. Call this before the reply, after
 * which the caller may be gone.
 */
int mfs_caller_end(MfsCaller *caller, const GError *error);
/* The same, and then replies with that errno. */
void mfs_caller_reply_status(MfsCaller *caller, const GError *error);
