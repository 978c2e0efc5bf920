/* What a command and a mount have in common when they speak to a person at a terminal. */
#pragma once

#include "modelfs/base/progress.h"

#define MFS_CLEAR_LINE "\r\033[K"

/* "80 B", "1.5 MiB". The caller frees it. */
char *mfs_human_size(uint64_t bytes);

/* A bar that appears once a step has taken a second. It starts zeroed. */
typedef struct {
    const char *step;
    int64_t next_draw;
    bool is_drawn;
} MfsProgressBar;

/* What to write to the terminal now, or NULL. The caller frees it. */
char *mfs_progress_bar_update(MfsProgressBar *bar, MfsProgress progress);

/* Keeps the lines that one person is shown few, and free of repeats. It starts zeroed. */
typedef struct {
    uint64_t hashes[64];
    size_t count;
} MfsLineFilter;

typedef enum {
    MFS_LINE_SHOWN,
    MFS_LINE_FIRST_HIDDEN, /* say instead that there are more */
    MFS_LINE_HIDDEN,
    MFS_LINE_REPEATED,
} MfsLineVerdict;

MfsLineVerdict mfs_line_filter_add(MfsLineFilter *filter, const char *line);
