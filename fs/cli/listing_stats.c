#include "listing_stats.h"

#include "modelfs/base/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

GArray *mfs_listing_gather_stats(const GArray *listing, MfsStatsWanted wanted, GError **error)
{
    g_autoptr(GPtrArray) tensors = g_ptr_array_sized_new(listing->len);
    for (guint i = 0; i < listing->len; i++)
        g_ptr_array_add(tensors, (void *)&g_array_index(listing, MfsListed, i).entry->tensor);
    return mfs_stats_gather_with_progress(tensors, wanted, "Reading", error);
}

static void append_row(GString *out, const MfsTensor *tensor, const MfsStats *stats)
{
    g_string_append_printf(out, "\t%s\t", mfs_dtype_name(tensor->dtype));
    mfs_shape_append(out, tensor->shape);
    for (size_t i = 0; i < MFS_FIGURES; i++) {
        g_string_append_c(out, '\t');
        mfs_stats_append_figure(out, stats, tensor->dtype, i);
    }
    if (stats->error)
        g_string_append(out, "\t-");
    else
        g_string_append_printf(out, "\t%016" PRIx64, stats->xxh3);
}

void mfs_listing_print_header(void)
{
    fputs("path\tdtype\tshape", stdout);
    for (size_t i = 0; i < MFS_FIGURES; i++)
        printf("\t%s", mfs_figure_name(i));
    puts("\txxh3");
}

void mfs_listing_print_stats(const GArray *listing, const GArray *stats)
{
    g_autoptr(GString) row = g_string_new(NULL);
    for (guint i = 0; i < listing->len; i++) {
        const MfsListed *listed = &g_array_index(listing, MfsListed, i);
        append_row(g_string_assign(row, listed->path), &listed->entry->tensor,
                   &g_array_index(stats, MfsStats, i));
        puts(row->str);
    }
}

void mfs_listing_append_stats_json(GString *out, const MfsTensor *tensor, const MfsStats *stats)
{
    if (stats->error) {
        g_string_append(out, ", \"error\": ");
        mfs_json_append_string(out, stats->error->message, strlen(stats->error->message));
        return;
    }
    for (size_t i = 0; i < MFS_FIGURES; i++) {
        g_string_append_printf(out, ", \"%s\": ", mfs_figure_name(i));
        if (stats->has_figures && isfinite(mfs_stats_figure(stats, i)))
            mfs_stats_append_figure(out, stats, tensor->dtype, i);
        else
            g_string_append(out, "null");
    }
    g_string_append_printf(out, ", \"xxh3\": \"%016" PRIx64 "\"", stats->xxh3);
}

/* Only an empty bin is blank, so that a lone outlier shows. */
static void draw_histogram(const MfsStats *stats)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    uint64_t tallest = 1;
    for (size_t i = 0; i < MFS_HISTOGRAM_BINS; i++)
        tallest = MAX(tallest, stats->histogram[i]);
    for (size_t i = 0; i < MFS_HISTOGRAM_BINS; i++)
        fputs(bars[(int)ceil(8 * (double)stats->histogram[i] / (double)tallest)], stdout);
}

static void draw_figure(const MfsStats *stats, MfsFigure figure)
{
    if (stats->has_figures)
        printf("%10.4Lg ", mfs_stats_figure(stats, figure));
    else
        printf("%10s ", "-");
}

static void draw_row(const MfsListed *listed, const MfsStats *stats)
{
    draw_figure(stats, MFS_FIGURE_MEAN);
    draw_figure(stats, MFS_FIGURE_STD);
    draw_figure(stats, MFS_FIGURE_MIN);
    draw_histogram(stats);
    draw_figure(stats, MFS_FIGURE_MAX);
    g_autoptr(GString) notes = g_string_new(mfs_dtype_name(listed->entry->tensor.dtype));
    mfs_shape_append(notes, listed->entry->tensor.shape);
    for (MfsFigure count = MFS_FIGURE_ZEROS; stats->has_figures && count < MFS_FIGURES; count++) {
        if (mfs_stats_figure(stats, count) > 0)
            g_string_append_printf(notes, " %s=%.0Lf", mfs_figure_name(count),
                                   mfs_stats_figure(stats, count));
    }
    printf(" %s  %s\n", listed->path, notes->str);
}

void mfs_listing_draw_header(void)
{
    printf("%10s %10s %10s %*s%10s\n", "mean", "std", "min", MFS_HISTOGRAM_BINS, "", "max");
}

void mfs_listing_draw_stats(const GArray *listing, const GArray *stats)
{
    for (guint i = 0; i < listing->len; i++)
        draw_row(&g_array_index(listing, MfsListed, i), &g_array_index(stats, MfsStats, i));
}
