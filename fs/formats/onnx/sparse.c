/*
 * Reads a sparse tensor as a dense one. It stores N values, and int64 indices that are either
 * linear, with the shape [N], or coordinates, with the shape [N, rank].
 */
#include "parser.h"

#include "modelfs/base/limits.h"
#include "modelfs/base/scope.h"

#include <string.h>

enum { MAX_PART_BYTES = 256 << 20 }; /* the values and the indices are loaded */

typedef struct {
    uint64_t offset; /* in the dense bytes */
    const uint8_t *value;
} Element;

typedef struct {
    MfsShape shape;
    const MfsTensor *values;
    const MfsTensor *indices;
    pthread_mutex_t lock;
    GBytes *loaded_values;
    GArray *elements; /* by offset; NULL until the first read */
} Sparse;

static void clear_sparse(void *pointer)
{
    Sparse *sparse = pointer;
    pthread_mutex_destroy(&sparse->lock);
    g_bytes_unref(sparse->loaded_values);
    g_clear_pointer(&sparse->elements, g_array_unref);
}

static int compare_elements(const void *a, const void *b)
{
    uint64_t x = ((const Element *)a)->offset;
    uint64_t y = ((const Element *)b)->offset;
    return (x > y) - (x < y);
}

/* Reads one linear index, or one row of coordinates. */
static bool read_index(const Sparse *sparse, MfsCursor *indices, uint64_t *index, GError **error)
{
    uint64_t count = mfs_shape_count(sparse->shape);
    MfsShape axes = sparse->indices->shape.rank == 1 ? (MfsShape){1, &count} : sparse->shape;
    *index = 0;
    for (int i = 0; i < axes.rank; i++) {
        uint64_t coordinate = mfs_cursor_uint(indices, sizeof coordinate);
        if (coordinate >= axes.dims[i])
            return mfs_damaged(error, "one of its sparse indices lies outside its shape");
        *index = *index * axes.dims[i] + coordinate;
    }
    return true;
}

static const GArray *elements_of(Sparse *sparse, GError **error)
{
    MFS_LOCK_SCOPE(&sparse->lock);
    if (sparse->elements)
        return sparse->elements;
    g_autoptr(GBytes) values = mfs_data_load(&sparse->values->data, MAX_PART_BYTES, error);
    g_autoptr(GBytes) indices =
        values ? mfs_data_load(&sparse->indices->data, MAX_PART_BYTES, error) : NULL;
    if (!indices)
        return NULL;
    g_autoptr(GArray) elements = g_array_new(false, false, sizeof(Element));
    MfsCursor cursor = mfs_cursor(g_bytes_get_data(indices, NULL), g_bytes_get_size(indices));
    const uint8_t *bytes = g_bytes_get_data(values, NULL);
    size_t width = mfs_dtype_width(sparse->values->dtype);
    for (size_t at = 0; at < g_bytes_get_size(values); at += width) {
        uint64_t index;
        if (!read_index(sparse, &cursor, &index, error))
            return NULL;
        g_array_append_vals(elements, &(Element){index * width, bytes + at}, 1);
    }
    g_array_sort(elements, compare_elements);
    sparse->loaded_values = g_steal_pointer(&values);
    return sparse->elements = g_steal_pointer(&elements);
}

static bool read_sparse(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    Sparse *sparse = source;
    const GArray *elements = elements_of(sparse, error);
    if (!elements)
        return false;
    size_t width = mfs_dtype_width(sparse->values->dtype);
    guint first = 0;
    for (guint end = elements->len; first < end;) {
        guint middle = first + (end - first) / 2;
        if (g_array_index(elements, Element, middle).offset + width <= offset)
            first = middle + 1;
        else
            end = middle;
    }
    memset(buffer, 0, size);
    for (guint i = first; i < elements->len; i++) {
        const Element *element = &g_array_index(elements, Element, i);
        if (element->offset >= offset + size)
            break;
        uint64_t start = MAX(element->offset, offset);
        memcpy((char *)buffer + (start - offset), element->value + (start - element->offset),
               MIN(element->offset + width, offset + size) - start);
    }
    return true;
}

static bool indices_fit(MfsShape shape, uint64_t count, const MfsTensor *indices)
{
    uint64_t dims[] = {count, (uint64_t)shape.rank};
    if (count == 0)
        return true;
    return indices->dtype == MFS_DTYPE_INT64 && shape.rank > 0 &&
           (mfs_shape_equal(indices->shape, (MfsShape){1, dims}) ||
            mfs_shape_equal(indices->shape, (MfsShape){2, dims}));
}

MfsData mfs_onnx_sparse_data(MfsOnnxParser *parser, MfsShape shape, uint64_t size,
                             const MfsTensor *values, const MfsTensor *indices)
{
    static const MfsDecoder decoder = {.read = read_sparse};
    if (mfs_dtype_width(values->dtype) == 0)
        return mfs_onnx_unreadable(parser, size, "modelfs does not read a sparse tensor of %s",
                                   mfs_dtype_name(values->dtype));
    if (!indices_fit(shape, mfs_shape_count(values->shape), indices))
        return mfs_onnx_unreadable(parser, size, "its sparse indices do not fit its values");
    Sparse *sparse = mfs_onnx_alloc(parser, sizeof *sparse);
    *sparse = (Sparse){shape, values, indices, PTHREAD_MUTEX_INITIALIZER};
    mfs_arena_own(parser->model->catalogue->arena, sparse, clear_sparse);
    return (MfsData){.size = size,
                     .decoder = &decoder,
                     .source = sparse,
                     .is_hollow = size > MFS_MAX_PROTOBUF_BYTES};
}
