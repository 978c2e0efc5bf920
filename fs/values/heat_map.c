/*
 * A tensor is folded into a matrix, and the matrix is cut into a grid of cells. Each cell keeps its
 * element of the largest magnitude. A large tensor has many elements to a cell, and a small one
 * many pixels.
 */
#include "heat_map.h"

#include "jobs.h"
#include "kernels.h"

#include "modelfs/base/progress.h"
#include "modelfs/values/box.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_CELLS = 512,          /* a side */
    ENLARGED_SIDE = 256,       /* a small tensor's longer side grows towards so many pixels */
    THINNEST_SIDE = 16,        /* in pixels, so that a vector can be seen */
    MOST_LINES_NOTED = 1 << 22 /* on a longer axis, rows or columns of zeros are not looked for */
};

/* Index ZERO + n is the nth shade of red, and ZERO - n of blue. */
enum { SHADES = 127, ZERO = SHADES, NOT_FINITE = ZERO + SHADES + 1 };

/* The matrix's rows, or its columns. Either is called a line. */
typedef struct {
    uint64_t lines;
    uint64_t lines_per_cell;
    uint32_t cells;
    uint32_t pixels_per_cell;
    bool *is_nonzero; /* for each line, if noted */
} Axis;

typedef struct {
    Axis down, across;
    double *cells; /* infinity stands for NaN too */
} Grid;

static void clear_grid(Grid *grid)
{
    g_free(grid->down.is_nonzero);
    g_free(grid->across.is_nonzero);
    g_free(grid->cells);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grid, clear_grid)

/* The leading axes become rows and the others columns, split where that is closest to a square. */
static uint64_t count_rows(MfsShape shape)
{
    uint64_t count = mfs_shape_count(shape);
    uint64_t best = shape.rank > 1 ? shape.dims[0] : 1;
    uint64_t rows = best;
    for (int axis = 1; axis < shape.rank - 1; axis++) {
        rows *= shape.dims[axis];
        if (MAX(rows, count / rows) < MAX(best, count / best))
            best = rows;
    }
    return best;
}

static Axis axis_of(uint64_t lines, uint64_t other_lines)
{
    Axis axis = {lines, mfs_grid_tiles(lines, MOST_CELLS)};
    g_assert(axis.lines_per_cell > 0); /* an empty tensor has no picture */
    axis.cells = (uint32_t)mfs_grid_tiles(lines, axis.lines_per_cell);
    axis.pixels_per_cell = (uint32_t)MAX(ENLARGED_SIDE / MAX(lines, other_lines),
                                         mfs_grid_tiles(THINNEST_SIDE, lines));
    return axis;
}

static Grid grid_of(MfsShape shape)
{
    uint64_t rows = count_rows(shape);
    uint64_t columns = mfs_shape_count(shape) / rows;
    return (Grid){axis_of(rows, columns), axis_of(columns, rows)};
}

MfsPictureSize mfs_heat_map_size(MfsShape shape)
{
    Grid grid = grid_of(shape);
    return (MfsPictureSize){grid.across.cells * grid.across.pixels_per_cell,
                            grid.down.cells * grid.down.pixels_per_cell};
}

/* `values` lie in one row, from `column` on. */
static void add_to_row(Grid *grid, uint64_t row, uint64_t column, const double *values,
                       size_t count)
{
    uint64_t width = grid->across.lines_per_cell;
    double *cell =
        grid->cells + row / grid->down.lines_per_cell * grid->across.cells + column / width;
    uint64_t left_in_cell = width - column % width;
    bool is_nonzero = false;
    for (size_t i = 0; i < count; i++, left_in_cell--) {
        if (left_in_cell == 0) {
            cell++;
            left_in_cell = width;
        }
        if (!(fabs(values[i]) <= fabs(*cell)))
            *cell = isfinite(values[i]) ? values[i] : INFINITY;
        is_nonzero |= values[i] != 0;
    }
    if (grid->down.is_nonzero)
        grid->down.is_nonzero[row] |= is_nonzero;
    for (size_t i = 0; grid->across.is_nonzero && i < count; i++)
        grid->across.is_nonzero[column + i] |= values[i] != 0;
}

static void add_block(Grid *grid, const MfsDtypeInfo *type, const void *elements, uint64_t first,
                      size_t count)
{
    _Alignas(64) double values[2 * MFS_BLOCK];
    mfs_number_widen(type, elements, count, values);
    for (size_t i = 0; type->kind == MFS_KIND_COMPLEX && i < count; i++)
        values[i] = hypot(values[2 * i], values[2 * i + 1]);
    uint64_t columns = grid->across.lines;
    for (size_t done = 0, run; done < count; done += run) {
        uint64_t column = (first + done) % columns;
        run = MIN(count - done, columns - column);
        add_to_row(grid, (first + done) / columns, column, values + done, run);
    }
}

/* Only shrinking hides a line of zeros, and in a vector every zero would count as one. */
static void note_lines(Axis *axis, const Axis *other)
{
    if (axis->lines_per_cell > 1 && axis->lines <= MOST_LINES_NOTED && other->lines > 1)
        axis->is_nonzero = g_new0(bool, axis->lines);
}

static bool fill_grid(Grid *grid, const MfsTensor *tensor, GError **error)
{
    const MfsDtypeInfo *type = mfs_dtype_info(tensor->dtype);
    grid->cells = g_new0(double, (size_t)grid->down.cells * grid->across.cells);
    note_lines(&grid->down, &grid->across);
    note_lines(&grid->across, &grid->down);
    g_autofree char *piece = g_malloc(MFS_PIECE_BYTES);
    uint64_t total = mfs_shape_count(tensor->shape);
    for (uint64_t at = 0; at < total; at += MFS_PIECE) {
        size_t count = MIN(total - at, MFS_PIECE);
        if (!mfs_progress_advance(mfs_dtype_size(type->dtype, count), error) ||
            !mfs_number_read(type, &tensor->data, at, count, piece, error))
            return false;
        for (size_t i = 0; i < count; i += MFS_BLOCK)
            add_block(grid, type, piece + mfs_dtype_size(type->dtype, i), at + i,
                      MIN(count - i, MFS_BLOCK));
    }
    return true;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median of the cells that are finite and not zero. Unlike the maximum, no outlier moves it. */
static double typical_magnitude(const Grid *grid)
{
    size_t total = (size_t)grid->down.cells * grid->across.cells;
    g_autofree double *magnitudes = g_new(double, total);
    size_t count = 0;
    for (size_t i = 0; i < total; i++)
        if (grid->cells[i] != 0 && isfinite(grid->cells[i]))
            magnitudes[count++] = fabs(grid->cells[i]);
    qsort(magnitudes, count, sizeof *magnitudes, by_value);
    return count > 0 ? magnitudes[(count - 1) / 2] : 1;
}

static void find_cells_with_zero_line(const Axis *axis, bool *has_zero_line)
{
    for (uint64_t line = 0; axis->is_nonzero && line < axis->lines; line++)
        has_zero_line[line / axis->lines_per_cell] |= !axis->is_nonzero[line];
}

/*
 * A typical magnitude is a third of the way from white to the darkest shade, which ever larger ones
 * approach. Beside a line of zeros, ordinary cells are much paler, but an outlier is not.
 */
static uint8_t colour_of(double value, double typical, bool has_zero_line)
{
    if (!isfinite(value))
        return NOT_FINITE;
    if (value == 0)
        return ZERO;
    double strength = 1 / (1 + 2 * (typical / fabs(value)));
    if (has_zero_line)
        strength *= strength * strength;
    int shade = MAX(1, (int)lround(strength * SHADES));
    return (uint8_t)(value > 0 ? ZERO + shade : ZERO - shade);
}

uint8_t *mfs_heat_map_draw(const MfsTensor *tensor, GError **error)
{
    g_auto(Grid) grid = grid_of(tensor->shape);
    if (!mfs_number_check_decoded(tensor->dtype, error) ||
        !mfs_data_check_scannable(&tensor->data, error) || !fill_grid(&grid, tensor, error))
        return NULL;
    double typical = typical_magnitude(&grid);
    bool has_zero_row[MOST_CELLS] = {0}, has_zero_column[MOST_CELLS] = {0};
    find_cells_with_zero_line(&grid.down, has_zero_row);
    find_cells_with_zero_line(&grid.across, has_zero_column);
    MfsPictureSize size = mfs_heat_map_size(tensor->shape);
    uint8_t *pixels = g_malloc_n(size.width, size.height);
    for (size_t y = 0; y < size.height; y++) {
        for (size_t x = 0; x < size.width; x++) {
            size_t row = y / grid.down.pixels_per_cell, column = x / grid.across.pixels_per_cell;
            pixels[y * size.width + x] =
                colour_of(grid.cells[row * grid.across.cells + column], typical,
                          has_zero_row[row] || has_zero_column[column]);
        }
    }
    return pixels;
}

/* From white to the full hue at two thirds of the way, and on to nearly black. */
static void blend(const double *hue, int shade, uint8_t *colour)
{
    double position = 1.5 * shade / SHADES;
    for (size_t i = 0; i < 3; i++)
        colour[i] = (uint8_t)lround(position <= 1 ? 255 + (hue[i] - 255) * position
                                                  : hue[i] * (1 - 1.6 * (position - 1)));
}

void mfs_heat_map_palette(uint8_t palette[MFS_HEAT_MAP_COLOURS][3])
{
    static const double red[] = {215, 40, 30}, blue[] = {30, 90, 215};
    for (int shade = 0; shade <= SHADES; shade++) {
        blend(red, shade, palette[ZERO + shade]);
        blend(blue, shade, palette[ZERO - shade]);
    }
    palette[NOT_FINITE][0] = palette[NOT_FINITE][2] = 0;
    palette[NOT_FINITE][1] = 255;
}
