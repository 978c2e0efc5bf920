/* The png view: the heat map, padded so that the file's size needs no reading. */
#include "modelfs/values/view.h"

#include "heat_map.h"
#include "number.h"

#include <png.h>
#include <string.h>
#include <zlib.h>

/* A chunk is its data's length, its type, the data, and a CRC of the type and the data. */
enum { FIELD_BYTES = 4, EMPTY_CHUNK_BYTES = 3 * FIELD_BYTES };

static png_image image_of(const MfsTensor *tensor)
{
    MfsPictureSize size = mfs_heat_map_size(tensor->shape);
    return (png_image){.version = PNG_IMAGE_VERSION,
                       .width = size.width,
                       .height = size.height,
                       .format = PNG_FORMAT_RGB_COLORMAP,
                       .colormap_entries = MFS_HEAT_MAP_COLOURS};
}

static bool shows_png(const MfsTensor *tensor)
{
    return mfs_number_is_viewable(tensor) && mfs_shape_count(tensor->shape) > 0;
}

static uint64_t png_size(const MfsTensor *tensor)
{
    png_image image = image_of(tensor);
    return PNG_IMAGE_PNG_SIZE_MAX(image) + EMPTY_CHUNK_BYTES;
}

/*
 * Moves the closing chunk to the end of `file`, and fills the gap with a chunk of zeros. The
 * letter case of that chunk's type tells every reader that it is private and can be skipped.
 */
static void pad(uint8_t *file, size_t used, size_t size)
{
    static const char type[FIELD_BYTES] = {'p', 'a', 'D', 'd'};
    uint8_t *chunk = file + used - EMPTY_CHUNK_BYTES;
    memcpy(file + size - EMPTY_CHUNK_BYTES, chunk, EMPTY_CHUNK_BYTES);
    uint32_t length = (uint32_t)(size - used - EMPTY_CHUNK_BYTES);
    uint8_t *data = chunk + FIELD_BYTES + FIELD_BYTES;
    png_save_uint_32(chunk, length);
    memcpy(chunk + FIELD_BYTES, type, FIELD_BYTES);
    memset(data, 0, length);
    png_save_uint_32(data + length, (uint32_t)crc32(0, chunk + FIELD_BYTES, FIELD_BYTES + length));
}

static bool read_png(const MfsTensor *tensor, uint64_t offset, void *buffer, size_t size,
                     GError **error)
{
    g_autofree uint8_t *pixels = mfs_heat_map_draw(tensor, error);
    if (!pixels)
        return false;
    uint8_t palette[MFS_HEAT_MAP_COLOURS][3];
    mfs_heat_map_palette(palette);
    png_image image = image_of(tensor);
    size_t file_size = png_size(tensor);
    g_autofree uint8_t *file = g_malloc(file_size);
    png_alloc_size_t used = file_size - EMPTY_CHUNK_BYTES;
    if (!png_image_write_to_memory(&image, file, &used, false, pixels, 0, palette))
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "libpng failed: %s", image.message);
    pad(file, used, file_size);
    memcpy(buffer, file + offset, size);
    return true;
}

const MfsView mfs_view_png = {
    .name = "png",
    .suffix = ".png",
    .read_whole = true,
    .shows = shows_png,
    .size = png_size,
    .read = read_png,
};
