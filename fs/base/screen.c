#include "modelfs/base/screen.h"

#include <inttypes.h>
#include <xxhash.h>

enum { BAR_WIDTH = 30, REDRAW_MICROSECONDS = 100 * 1000, MAX_LINES_SHOWN = 4 };

char *mfs_human_size(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < 1024)
        return g_strdup_printf("%" PRIu64 " B", bytes);
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1023.95; unit++)
        amount /= 1024;
    return g_strdup_printf("%.1f %s", amount, units[unit]);
}

char *mfs_progress_bar_update(MfsProgressBar *bar, MfsProgress progress)
{
    int64_t now = g_get_monotonic_time();
    if (progress.step != bar->step) {
        bool was_drawn = bar->is_drawn;
        *bar = (MfsProgressBar){progress.step, now + G_USEC_PER_SEC};
        return was_drawn ? g_strdup(MFS_CLEAR_LINE) : NULL;
    }
    if (!progress.step || now < bar->next_draw)
        return NULL;
    bar->next_draw = now + REDRAW_MICROSECONDS;
    bar->is_drawn = true;
    double share = progress.total > 0 ? MIN((double)progress.done / (double)progress.total, 1) : 0;
    g_autofree char *filled = g_strnfill((size_t)(share * BAR_WIDTH), '#');
    g_autofree char *size = mfs_human_size(progress.done);
    return g_strdup_printf(MFS_CLEAR_LINE "%s [%-*s] %3d%% %s", progress.step, BAR_WIDTH, filled,
                           (int)(share * 100), size);
}

MfsLineVerdict mfs_line_filter_add(MfsLineFilter *filter, const char *line)
{
    uint64_t hash = XXH3_64bits(line, strlen(line));
    for (size_t i = 0; i < filter->count; i++)
        if (filter->hashes[i] == hash)
            return MFS_LINE_REPEATED;
    if (filter->count < G_N_ELEMENTS(filter->hashes))
        filter->hashes[filter->count++] = hash;
    if (filter->count <= MAX_LINES_SHOWN)
        return MFS_LINE_SHOWN;
    return filter->count == MAX_LINES_SHOWN + 1 ? MFS_LINE_FIRST_HIDDEN : MFS_LINE_HIDDEN;
}
