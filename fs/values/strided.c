#include "modelfs/values/strided.h"

#include "gather.h"
#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"

#include <inttypes.h>
#include <string.h>

enum {
    BAND_SIZE = 8 << 20,
    CACHED_BANDS = 2,        /* one for each side of a comparison */
    TILE_RUN = 1024,         /* elements; a tile of a copy has at most the square of it */
    HOLLOW_SIZE = INT32_MAX, /* bytes that only repeat others; see MfsData.is_hollow */
};

struct MfsStrided {
    MfsStridedArray array;
    uint64_t size;
    size_t swap;
    pthread_mutex_t band_lock; /* so that two threads do not gather the same band */
    uint64_t axes[];           /* the array's dimensions, and then its strides */
};

/*
 * Any run of a transposed view has elements all over the storage, so a short run costs as many
 * reads as a long one. Such a view is read in long runs, called bands, and the latest are kept.
 */
typedef struct {
    const MfsStrided *view;
    uint64_t number;
    GBytes *bytes;
} Band;

static Band bands[CACHED_BANDS]; /* the last one used comes first */
static pthread_mutex_t bands_lock = PTHREAD_MUTEX_INITIALIZER;

static GBytes *find_band(const MfsStrided *view, uint64_t number)
{
    MFS_LOCK_SCOPE(&bands_lock);
    for (size_t i = 0; i < CACHED_BANDS; i++) {
        Band band = bands[i];
        if (band.view == view && band.number == number) {
            memmove(bands + 1, bands, i * sizeof *bands);
            bands[0] = band;
            return g_bytes_ref(band.bytes);
        }
    }
    return NULL;
}

static void keep_band(const MfsStrided *view, uint64_t number, GBytes *bytes)
{
    MFS_LOCK_SCOPE(&bands_lock);
    g_bytes_unref(bands[CACHED_BANDS - 1].bytes);
    memmove(bands + 1, bands, (CACHED_BANDS - 1) * sizeof *bands);
    bands[0] = (Band){view, number, g_bytes_ref(bytes)};
}

static void forget_bands(const MfsStrided *view)
{
    MFS_LOCK_SCOPE(&bands_lock);
    for (size_t i = 0; i < CACHED_BANDS; i++) {
        if (bands[i].view == view) {
            g_bytes_unref(bands[i].bytes);
            bands[i] = (Band){0};
        }
    }
}

static bool gather_run(const MfsStrided *view, uint64_t first, uint64_t count, char *elements,
                       GError **error)
{
    const MfsStridedArray *array = &view->array;
    for (uint64_t done = 0, taken; done < count; done += taken) {
        MfsBox box;
        taken = mfs_box_of_run(array->shape, first + done, count - done, &box);
        if (!mfs_gather(array, &box, elements + done * array->width, error))
            return false;
    }
    mfs_tensor_swap_bytes(elements, count * array->width, view->swap);
    return true;
}

static bool read_directly(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    const MfsStrided *view = source;
    size_t width = view->array.width;
    size_t lead = offset % width;
    uint64_t count = mfs_grid_tiles(lead + size, width);
    if (count * width == size)
        return gather_run(view, offset / width, count, buffer, error);
    g_autofree char *wider = g_malloc_n(count, width);
    if (!gather_run(view, offset / width, count, wider, error))
        return false;
    memcpy(buffer, wider + lead, size);
    return true;
}

static GBytes *load_band(MfsStrided *view, uint64_t number, GError **error)
{
    MFS_LOCK_SCOPE(&view->band_lock);
    GBytes *band = find_band(view, number);
    if (band)
        return band;
    size_t size = MIN(view->size - number * BAND_SIZE, BAND_SIZE);
    g_autofree char *bytes = g_malloc(size);
    if (!read_directly(view, number * BAND_SIZE, bytes, size, error))
        return NULL;
    band = g_bytes_new_take(g_steal_pointer(&bytes), size);
    keep_band(view, number, band);
    return band;
}

static bool read_by_bands(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    for (size_t done = 0, taken; done < size; done += taken) {
        g_autoptr(GBytes) band = load_band(source, (offset + done) / BAND_SIZE, error);
        if (!band)
            return false;
        size_t within = (offset + done) % BAND_SIZE;
        taken = MIN(size - done, BAND_SIZE - within);
        memcpy((char *)buffer + done, (const char *)g_bytes_get_data(band, NULL) + within, taken);
    }
    return true;
}

/* Makes `tile` long enough on the first axes of `order` that TILE_RUN elements lie together. */
static void lengthen_tile(MfsShape shape, const int *order, uint64_t *tile)
{
    uint64_t run = 1;
    for (int i = 0; i < shape.rank; i++) {
        uint64_t length = CLAMP(shape.dims[order[i]], 1, TILE_RUN / run);
        tile[order[i]] = MAX(tile[order[i]], length);
        run *= length;
    }
}

static bool write_tile(const MfsSlice *tile, const char *elements, uint64_t size, MfsFile *to,
                       uint64_t to_offset, GError **error)
{
    for (uint64_t done = 0, run; done < size; done += run) {
        uint64_t offset = mfs_slice_locate(tile, done, &run);
        run = MIN(run, size - done);
        if (!mfs_file_write(to, to_offset + offset, elements + done, run, error))
            return false;
    }
    return mfs_progress_advance(size, error);
}

/* A file can be written in any order, so tiles let both the reads and the writes be long. */
static bool copy_by_tiles(void *source, MfsFile *to, uint64_t to_offset, GError **error)
{
    const MfsStrided *view = source;
    MfsShape shape = view->array.shape;
    uint64_t tile[MFS_MAX_RANK] = {0};
    int order[MFS_MAX_RANK] = {0};
    mfs_sort_axes_by_stride(&view->array, order);
    lengthen_tile(shape, order, tile);
    for (int i = 0; i < shape.rank; i++)
        order[i] = shape.rank - 1 - i;
    lengthen_tile(shape, order, tile);

    uint64_t size;
    mfs_shape_size((MfsShape){shape.rank, tile}, view->array.width, &size, NULL);
    g_autofree char *elements = g_malloc(size);
    for (uint64_t number = 0, done = 0; done < view->size; number++, done += size) {
        MfsBox box;
        mfs_box_of_tile(shape, tile, number, &box);
        mfs_shape_size((MfsShape){box.rank, box.count}, view->array.width, &size, NULL);
        if (!mfs_gather(&view->array, &box, elements, error))
            return false;
        mfs_tensor_swap_bytes(elements, size, view->swap);
        MfsSlice slice = {shape, view->array.width, box.start, box.count};
        if (!write_tile(&slice, elements, size, to, to_offset, error))
            return false;
    }
    return true;
}

static bool is_transposed(const MfsStridedArray *array)
{
    uint64_t last = array->strides[array->shape.rank - 1];
    for (int axis = 0; axis < array->shape.rank; axis++)
        if (array->strides[axis] != 0 && array->strides[axis] < last)
            return true;
    return false;
}

MfsData mfs_strided_data(MfsStrided *view)
{
    static const MfsDecoder direct = {.read = read_directly};
    static const MfsDecoder transposing = {.read = read_by_bands, .copy = copy_by_tiles};
    const MfsStridedArray *array = &view->array;
    const MfsData *stored = &array->stored;
    if (view->size == 0 || stored->unreadable)
        return (MfsData){.size = view->size, .unreadable = stored->unreadable};
    if (mfs_data_is_range(stored) && view->swap <= 1 && array->shape.rank == 1 &&
        array->strides[0] == array->width)
        return mfs_data_of_range(stored->file, stored->offset + array->offset, view->size);
    return (MfsData){
        .size = view->size,
        .decoder = is_transposed(array) ? &transposing : &direct,
        .source = view,
        .is_hollow = stored->is_hollow || view->size - MIN(view->size, stored->size) > HOLLOW_SIZE,
    };
}

static bool check_within(const MfsData *stored, const MfsStrides *layout, const uint64_t *strides,
                         GError **error)
{
    uint64_t end;
    bool fits = g_uint64_checked_add(&end, layout->offset, layout->width);
    for (int axis = 0; fits && axis < layout->shape.rank; axis++) {
        uint64_t span;
        fits = g_uint64_checked_mul(&span, layout->shape.dims[axis] - 1, strides[axis]) &&
               g_uint64_checked_mul(&span, span, layout->width) &&
               g_uint64_checked_add(&end, end, span);
    }
    return (fits && end <= stored->size) ||
           mfs_damaged(error, "its elements reach past the %" PRIu64 " bytes that are stored",
                       stored->size);
}

/* Drops the axes of length 1, and joins neighbours that are stored in C order. */
static void set_axes(MfsStrided *view, MfsShape shape, const uint64_t *element_strides)
{
    uint64_t *dims = view->axes;
    uint64_t *strides = view->axes + MAX(shape.rank, 1);
    int rank = 0;
    dims[0] = 1;
    strides[0] = view->array.width;
    for (int axis = 0; view->size > 0 && axis < shape.rank; axis++) {
        uint64_t length = shape.dims[axis];
        if (length == 1)
            continue;
        uint64_t stride = element_strides[axis] * view->array.width;
        if (rank > 0 && strides[rank - 1] == stride * length)
            length *= dims[--rank];
        dims[rank] = length;
        strides[rank++] = stride;
    }
    view->array.shape = (MfsShape){MAX(rank, 1), dims};
    view->array.strides = strides;
}

MfsStrided *mfs_strided_new(const MfsData *stored, const MfsStrides *strides, GError **error)
{
    uint64_t size;
    if (!mfs_shape_size(strides->shape, strides->width, &size, error))
        return NULL;
    uint64_t c_order[MFS_MAX_RANK];
    mfs_grid_strides(strides->shape, 1, c_order);
    const uint64_t *steps = strides->strides ? strides->strides : c_order;
    if (size > 0 && !check_within(stored, strides, steps, error))
        return NULL;
    size_t rank = (size_t)MAX(strides->shape.rank, 1);
    MfsStrided *view = g_malloc0(sizeof *view + 2 * rank * sizeof *view->axes);
    view->array = (MfsStridedArray){*stored, strides->offset, strides->width};
    view->size = size;
    view->swap = strides->swap;
    pthread_mutex_init(&view->band_lock, NULL);
    set_axes(view, strides->shape, steps);
    return view;
}

MfsStrided *mfs_strided_new_transposed(const MfsData *stored, MfsShape shape, size_t width,
                                       const int *axes, GError **error)
{
    uint64_t c_order[MFS_MAX_RANK];
    uint64_t dims[MFS_MAX_RANK];
    uint64_t strides[MFS_MAX_RANK];
    mfs_grid_strides(shape, 1, c_order);
    for (int i = 0; i < shape.rank; i++) {
        dims[i] = shape.dims[axes[i]];
        strides[i] = c_order[axes[i]];
    }
    return mfs_strided_new(stored, &(MfsStrides){{shape.rank, dims}, strides, 0, width}, error);
}

MfsStrided *mfs_strided_new_fortran(const MfsData *stored, MfsShape shape, size_t width,
                                    size_t swap, GError **error)
{
    uint64_t strides[MFS_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++)
        strides[axis] = axis > 0 ? strides[axis - 1] * shape.dims[axis - 1] : 1;
    return mfs_strided_new(stored, &(MfsStrides){shape, strides, 0, width, swap}, error);
}

void mfs_strided_free(MfsStrided *view)
{
    if (!view)
        return;
    forget_bands(view);
    pthread_mutex_destroy(&view->band_lock);
    g_free(view);
}

bool mfs_strided_store(const MfsStrided *view, const MfsData *values, MfsFile *file,
                       uint64_t file_offset, GError **error)
{
    MfsStridedArray array = view->array;
    array.stored = mfs_data_of_range(file, file_offset, array.stored.size);
    g_autofree char *elements = g_malloc(MIN(view->size, MAX(BAND_SIZE, array.width)));
    for (uint64_t done = 0, size; done < view->size; done += size) {
        MfsBox box;
        size = array.width * mfs_box_of_run(array.shape, done / array.width,
                                            MAX(MIN(view->size - done, BAND_SIZE) / array.width, 1),
                                            &box);
        if (!mfs_data_read(values, done, elements, size, error))
            return false;
        mfs_tensor_swap_bytes(elements, size, view->swap);
        if (!mfs_scatter(&array, &box, elements, error) || !mfs_progress_advance(size, error))
            return false;
    }
    return true;
}
