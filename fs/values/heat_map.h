/* Draws a tensor that has at least one element. Positive is red, negative blue and zero white. */
#pragma once

#include "modelfs/model/tensor.h"

enum { MFS_HEAT_MAP_COLOURS = 256 };

typedef struct {
    uint32_t width, height;
} MfsPictureSize;

MfsPictureSize mfs_heat_map_size(MfsShape shape);
/* An index into the palette for each pixel, row by row. Counts progress. The caller frees it. */
uint8_t *mfs_heat_map_draw(const MfsTensor *tensor, GError **error);
/* Gives the red, green and blue of each index. */
void mfs_heat_map_palette(uint8_t palette[MFS_HEAT_MAP_COLOURS][3]);
