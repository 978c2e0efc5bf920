#include "diff_summary.h"

#include "modelfs/base/escape.h"
#include "modelfs/base/progress.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { BAR_WIDTH = 15 }; /* which ends before a tab stop */

static void clear_folder(void *folder)
{
    g_free(((MfsFolderDelta *)folder)->path);
}

static char *folder_of(const char *path, unsigned depth)
{
    const char *end = path;
    for (const char *slash = strchr(path, '/'); slash && depth > 0; depth--) {
        end = slash;
        slash = strchr(slash + 1, '/');
    }
    return end > path ? g_strndup(path, (size_t)(end - path)) : g_strdup(".");
}

/* Such as num_batches_tracked, whose growth would outweigh every weight in its folder. */
static bool is_counter(const MfsTensor *tensor)
{
    return tensor->shape.rank == 0 && mfs_dtype_info(tensor->dtype)->kind == MFS_KIND_INTEGER;
}

static void add_tensor(MfsFolderDelta *folder, const MfsDelta *delta)
{
    folder->tensors++;
    folder->changed += delta->kind != MFS_DELTA_NONE && delta->kind != MFS_DELTA_RENAMED;
    if (mfs_delta_has_squares(delta) && !is_counter(delta->values.a)) {
        folder->is_measured = true;
        mfs_squares_add(&folder->squares, delta->values.squares);
    }
}

/* Orders the folders: a NaN first, and last those that have no figure. */
static double size_of_change(const MfsFolderDelta *folder)
{
    if (!folder->is_measured)
        return -1;
    double relative = mfs_squares_relative(folder->squares);
    return isnan(relative) ? INFINITY : MIN(relative, G_MAXDOUBLE);
}

static int largest_first(const void *first, const void *second)
{
    const MfsFolderDelta *a = first, *b = second;
    double size_a = size_of_change(a), size_b = size_of_change(b);
    /* A folder that was added or reshaped has changed more than one that is equal. */
    if (size_a <= 0 && size_b <= 0 && a->changed != b->changed)
        return a->changed > b->changed ? -1 : 1;
    return size_a == size_b ? strcmp(a->path, b->path) : size_a > size_b ? -1 : 1;
}

static void warn_of_undecoded(const GArray *deltas)
{
    for (guint i = 0; i < deltas->len; i++) {
        const MfsDelta *delta = &g_array_index(deltas, MfsDelta, i);
        const MfsTensor *a = delta->values.a, *b = delta->values.b;
        if (a && b && mfs_dtype_is_real(a->dtype) && mfs_dtype_is_real(b->dtype) &&
            !mfs_compare_are_floats(a->dtype, b->dtype))
            mfs_task_warn(
                "the figures leave out %s tensors, which modelfs does not decode",
                mfs_dtype_name(mfs_compare_are_floats(a->dtype, a->dtype) ? b->dtype : a->dtype));
    }
}

GArray *mfs_diff_folders(const GArray *deltas, unsigned depth)
{
    GArray *folders = g_array_new(false, false, sizeof(MfsFolderDelta));
    g_array_set_clear_func(folders, clear_folder);
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < deltas->len; i++) {
        const MfsDelta *delta = &g_array_index(deltas, MfsDelta, i);
        g_autofree char *path = folder_of(mfs_delta_path(delta), depth);
        void *index;
        if (!g_hash_table_lookup_extended(indexes, path, NULL, &index)) {
            index = GUINT_TO_POINTER(folders->len);
            g_hash_table_insert(indexes, path, index);
            g_array_append_vals(folders, &(MfsFolderDelta){g_steal_pointer(&path)}, 1);
        }
        add_tensor(&g_array_index(folders, MfsFolderDelta, GPOINTER_TO_UINT(index)), delta);
    }
    g_array_sort(folders, largest_first);
    warn_of_undecoded(deltas);
    return folders;
}

/* The change that fills a bar: the largest that is a number. */
static double full_scale(const GArray *folders)
{
    for (guint i = 0; i < folders->len; i++) {
        double size = size_of_change(&g_array_index(folders, MfsFolderDelta, i));
        if (size > 0 && size < G_MAXDOUBLE)
            return size;
    }
    return 1;
}

static void print_bar(double share)
{
    static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    int left = (int)ceil(CLAMP(share, 0, 1) * BAR_WIDTH * 8);
    for (int i = 0; i < BAR_WIDTH; i++, left -= 8)
        fputs(eighths[CLAMP(left, 0, 8)], stdout);
    putchar('\t');
}

/* On a terminal the figures are padded, so that the same tab stops follow all of them. */
static void print_figures(const char *relative, const char *cosine, bool is_padded)
{
    int width = is_padded ? 8 : 0;
    printf("%-*s\t%-*s\t", width, relative, width, cosine);
}

void mfs_diff_folders_print(const GArray *folders, bool with_bars)
{
    print_figures("relative", "cosine", with_bars);
    printf("changed\ttensors\t%spath\n", with_bars ? "\t\t" : "");
    double scale = full_scale(folders);
    for (guint i = 0; i < folders->len; i++) {
        const MfsFolderDelta *folder = &g_array_index(folders, MfsFolderDelta, i);
        char relative[G_ASCII_DTOSTR_BUF_SIZE] = "-", cosine[G_ASCII_DTOSTR_BUF_SIZE] = "-";
        if (folder->is_measured) {
            g_snprintf(relative, sizeof relative, "%g", mfs_squares_relative(folder->squares));
            g_snprintf(cosine, sizeof cosine, "%.6f", mfs_squares_cosine(folder->squares));
        }
        print_figures(relative, cosine, with_bars);
        printf("%zu\t%zu\t", folder->changed, folder->tensors);
        if (with_bars)
            print_bar(size_of_change(folder) / scale);
        g_autofree char *path = mfs_printable(folder->path);
        puts(path);
    }
}
