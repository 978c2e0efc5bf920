/* The stats view: a name and a value a line, padded so that its size needs no reading. */
#include "modelfs/model/stats.h"
#include "modelfs/model/view.h"

#include "number.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LINE_WIDTH = 29 }; /* "mean -1.2345678901234567e-308" */

/* The fewest digits, from `digits` on, that read back as `value`. */
static void append_shortest(GString *out, double value, bool is_float, int digits)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (; digits <= 17; digits++) {
        char format[sizeof "%.17g"];
        g_snprintf(format, sizeof format, "%%.%dg", digits);
        double back = g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, value), NULL);
        if ((is_float ? (float)back : back) == value)
            break;
    }
    g_string_append(out, text);
}

void mfs_stats_append_value(GString *out, MfsDtype dtype, long double value)
{
    const MfsNumberType *type = mfs_number_type(dtype);
    if (isnan(value))
        g_string_append(out, "nan");
    else if (type->kind == MFS_NUMBER_INTEGER)
        g_string_append_printf(out, "%.0Lf", value);
    else if (type->width < sizeof(double))
        append_shortest(out, (double)value, true, 9);
    else
        append_shortest(out, (double)value, false, 15);
}

static void end_line(GString *out)
{
    const char *newline = strrchr(out->str, '\n');
    size_t start = newline ? (size_t)(newline + 1 - out->str) : 0;
    while (out->len - start < LINE_WIDTH)
        g_string_append_c(out, ' ');
    g_string_append_c(out, '\n');
}

static void append_figure(GString *out, const MfsStats *stats, const char *name, MfsDtype dtype,
                          long double value)
{
    g_string_append_printf(out, "%s ", name);
    if (stats->has_figures)
        mfs_stats_append_value(out, dtype, value);
    else
        g_string_append_c(out, '-');
    end_line(out);
}

static GString *render(const MfsTensor *tensor, const MfsStats *stats)
{
    GString *out = g_string_new(NULL);
    g_string_append_printf(out, "dtype %s", mfs_dtype_name(tensor->dtype));
    end_line(out);
    g_string_append(out, "shape ");
    mfs_shape_append(out, tensor->shape);
    end_line(out);
    append_figure(out, stats, "min", tensor->dtype, stats->min);
    append_figure(out, stats, "max", tensor->dtype, stats->max);
    append_figure(out, stats, "mean", MFS_DTYPE_FLOAT64, stats->mean);
    append_figure(out, stats, "std", MFS_DTYPE_FLOAT64, stats->std);
    append_figure(out, stats, "zeros", MFS_DTYPE_UINT64, stats->zeros);
    append_figure(out, stats, "nan", MFS_DTYPE_UINT64, stats->nan);
    append_figure(out, stats, "inf", MFS_DTYPE_UINT64, stats->inf);
    g_string_append_printf(out, "xxh3 %016" PRIx64, stats->xxh3);
    end_line(out);
    return out;
}

/* Even what is not numbers has a hash, by which `diff -r` sees it change. */
static bool shows_all(const MfsTensor *tensor G_GNUC_UNUSED)
{
    return true;
}

static uint64_t stats_size(const MfsTensor *tensor)
{
    g_autoptr(GString) text = render(tensor, &(MfsStats){0});
    return text->len;
}

static bool read_stats(const MfsTensor *tensor, uint64_t offset, void *buffer, size_t size,
                       GError **error)
{
    g_autoptr(GPtrArray) tensors = g_ptr_array_new();
    g_ptr_array_add(tensors, (void *)tensor);
    g_autoptr(GArray) results =
        mfs_stats_gather(tensors, MFS_STATS_FIGURES | MFS_STATS_HASH, error);
    if (!results)
        return false;
    MfsStats *stats = &g_array_index(results, MfsStats, 0);
    if (stats->error) {
        g_propagate_error(error, g_steal_pointer(&stats->error));
        return false;
    }
    g_autoptr(GString) text = render(tensor, stats);
    memcpy(buffer, text->str + offset, size);
    return true;
}

const MfsView mfs_view_stats = {
    .name = "stats",
    .suffix = "",
    .read_whole = true,
    .shows = shows_all,
    .size = stats_size,
    .read = read_stats,
};
