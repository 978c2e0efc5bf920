/* What /proc tells of the process behind a request. */
#pragma once

#include <fuse_lowlevel.h>
#include <stdbool.h>

/* The calling thread, if it belongs to the user who mounted; else 0. Others are never looked at. */
pid_t mfs_process_of(fuse_req_t request);
/* The standard error of `process`, opened so that writes never block; -1 if it is no terminal. */
int mfs_process_open_terminal(pid_t process);
/* Whether the environment of `process` has TERM=dumb, which asks for no progress bar. */
bool mfs_process_has_dumb_terminal(pid_t process);
/* Whether `process` has this file open for writing. True if /proc does not say. */
bool mfs_process_is_writing(pid_t process, dev_t device, ino_t inode);
/* Whether a signal that asks a program to end waits for `process`. True if /proc does not say. */
bool mfs_process_is_asked_to_end(pid_t process);
