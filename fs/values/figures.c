/* The names of the figures, and their text. */
#include "modelfs/base/text.h"
#include "modelfs/values/stats.h"

const char *mfs_figure_name(MfsFigure figure)
{
    static const char *const names[] = {"min", "max", "mean", "std", "zeros", "nan", "inf"};
    return names[figure];
}

long double mfs_stats_figure(const MfsStats *stats, MfsFigure figure)
{
    const long double figures[] = {stats->min,   stats->max, stats->mean, stats->std,
                                   stats->zeros, stats->nan, stats->inf};
    return figures[figure];
}

void mfs_stats_append_figure(GString *out, const MfsStats *stats, MfsDtype dtype, MfsFigure figure)
{
    if (!stats->has_figures) {
        g_string_append_c(out, '-');
        return;
    }
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    const MfsDtypeInfo *type = mfs_dtype_info(dtype);
    long double value = mfs_stats_figure(stats, figure);
    bool is_element = figure == MFS_FIGURE_MIN || figure == MFS_FIGURE_MAX;
    if (figure >= MFS_FIGURE_ZEROS || (is_element && type->kind == MFS_KIND_INTEGER))
        g_string_append_printf(out, "%.0Lf", value);
    else if (is_element && type->kind != MFS_KIND_COMPLEX && type->scalar != MFS_SCALAR_F64)
        g_string_append(out, g_ascii_formatd(text, sizeof text, "%.9g", (double)value));
    else
        mfs_text_append_real(out, (double)value, false);
}
