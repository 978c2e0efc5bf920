/*
 * Counts, with inotify, what programs on this machine do to a file. Its time stamps cannot tell a
 * chmod from a rewrite that puts the mtime back, as `cp -p` does: both change only the ctime.
 */
#pragma once

#include <stdint.h>

typedef struct MfsWatch MfsWatch;

typedef struct {
    uint64_t writes;
    uint64_t attribute_changes;
    uint64_t overflows; /* the times that the kernel dropped events, of any file */
} MfsWatchCounts;

void mfs_watches_enable(void);
/* NULL if watches are not enabled, or the kernel has none left. */
MfsWatch *mfs_watch_new(int fd);
void mfs_watch_free(MfsWatch *watch);
/* All zero for a NULL watch. */
MfsWatchCounts mfs_watch_count(MfsWatch *watch);
