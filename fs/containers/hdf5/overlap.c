/* Copies from a decoded chunk into a box of the dataset. */
#include "values.h"

#include <string.h>

#define WINDOW (96 << 10)

/* Reads a blob in rising order, with few system calls however short the runs. */
typedef struct {
    const MfsBlob *blob;
    uint64_t end;   /* of all that will be wanted */
    uint8_t *bytes; /* NULL for a blob in memory */
    uint64_t start;
    size_t size;
} Window;

static bool window_read(Window *window, uint64_t at, void *buffer, size_t size, GError **error)
{
    if (!window->bytes || size >= WINDOW / 2)
        return mfs_blob_read(window->blob, at, buffer, size, error);
    if (at + size > window->start + window->size) {
        window->start = at;
        window->size = MIN(WINDOW, window->end - at);
        if (!mfs_blob_read(window->blob, at, window->bytes, window->size, error))
            return false;
    }
    memcpy(buffer, window->bytes + (at - window->start), size);
    return true;
}

static void repeat(char *buffer, size_t size, const MfsBlob *element)
{
    g_assert(element->memory);
    memcpy(buffer, element->memory, element->size);
    for (size_t done = element->size; done < size; done *= 2)
        memcpy(buffer + done, buffer, MIN(done, size - done));
}

static uint64_t element_in(const MfsBox *box, const uint64_t *at)
{
    uint64_t element = 0;
    for (int axis = 0; axis < box->rank; axis++)
        element = element * box->count[axis] + at[axis] - box->start[axis];
    return element;
}

bool mfs_hdf5_copy_overlap(const MfsHdf5Values *values, uint64_t number, const MfsHdf5Chunk *chunk,
                           const MfsBox *box, char *buffer, uint64_t *copied, GError **error)
{
    MfsBox tile;
    MfsBox common = {box->rank};
    uint64_t at[MFS_MAX_RANK] = {0};
    uint64_t last[MFS_MAX_RANK] = {0};
    mfs_box_of_tile(values->shape, values->chunk, number, &tile);
    for (int axis = 0; axis < box->rank; axis++) {
        tile.count[axis] = values->chunk[axis]; /* even at an edge */
        at[axis] = common.start[axis] = MAX(tile.start[axis], box->start[axis]);
        last[axis] =
            MIN(tile.start[axis] + tile.count[axis], box->start[axis] + box->count[axis]) - 1;
        common.count[axis] = last[axis] + 1 - at[axis];
    }
    size_t run = values->width;
    int axes = box->rank;
    for (bool is_whole = true; axes > 0 && is_whole; run *= common.count[axes]) {
        axes--;
        is_whole = common.count[axes] == tile.count[axes] && common.count[axes] == box->count[axes];
    }

    g_autofree uint8_t *bytes = chunk->blob.memory ? NULL : g_malloc(WINDOW);
    Window window = {&chunk->blob, (element_in(&tile, last) + 1) * values->width, bytes};
    do {
        char *to = buffer + element_in(box, at) * values->width;
        if (chunk->is_fill)
            repeat(to, run, &chunk->blob);
        else if (!window_read(&window, element_in(&tile, at) * values->width, to, run, error))
            return false;
        *copied += run;
    } while (mfs_box_step(&common, axes, at));
    return true;
}
