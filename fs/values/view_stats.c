/* The stats view: a name and a value a line, padded so that its size needs no reading. */
#include "modelfs/values/stats.h"
#include "modelfs/values/view.h"

#include "number.h"

#include <inttypes.h>
#include <string.h>

enum { LINE_WIDTH = 29 }; /* "mean -1.2345678901234567e-308" */

static void end_line(GString *out)
{
    const char *newline = strrchr(out->str, '\n');
    size_t start = newline ? (size_t)(newline + 1 - out->str) : 0;
    while (out->len - start < LINE_WIDTH)
        g_string_append_c(out, ' ');
    g_string_append_c(out, '\n');
}

static GString *render(const MfsTensor *tensor, const MfsStats *stats)
{
    GString *out = g_string_new(NULL);
    g_string_append_printf(out, "dtype %s", mfs_dtype_name(tensor->dtype));
    end_line(out);
    g_string_append(out, "shape ");
    mfs_shape_append(out, tensor->shape);
    end_line(out);
    for (MfsFigure figure = 0; figure < MFS_FIGURES; figure++) {
        g_string_append_printf(out, "%s ", mfs_figure_name(figure));
        mfs_stats_append_figure(out, stats, tensor->dtype, figure);
        end_line(out);
    }
    g_string_append_printf(out, "xxh3 %016" PRIx64, stats->xxh3);
    end_line(out);
    if (mfs_dtype_is_real(tensor->dtype) && !mfs_number_is_decoded(tensor->dtype)) {
        g_string_append(out, "note not decoded");
        end_line(out);
    }
    return out;
}

/* Even what is not numbers has a hash, by which `diff -r` sees it change. */
static bool shows_all(G_GNUC_UNUSED const MfsTensor *tensor)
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
