/* Other ways to read a tensor. A view's size is known without reading any value. */
#pragma once

#include "modelfs/model/tensor.h"

typedef struct {
    const char *name;   /* of its folder and its option */
    const char *suffix; /* of its files */
    bool read_whole;    /* it is small, and any part of it costs as much as all */
    /* Whether the tensor has this view at all. */
    bool (*shows)(const MfsTensor *tensor);
    uint64_t (*size)(const MfsTensor *tensor);
    /* The range is never empty, and lies within the size. Thread-safe. */
    bool (*read)(const MfsTensor *tensor, uint64_t offset, void *buffer, size_t size,
                 GError **error);
} MfsView;

extern const MfsView mfs_view_npy;
extern const MfsView mfs_view_png;
extern const MfsView mfs_view_stats;
extern const MfsView mfs_view_text;

/*
 * Writes the values of the .npy file `npy` to the start of `out`, as a tensor's bytes, and
 * describes them in `tensor`, whose shape then points into `dims` (MFS_MAX_RANK long). If `like`
 * is given, shape and dtype must be those of its npy view, and widened values are rounded back.
 */
bool mfs_npy_import(MfsFile *npy, const MfsTensor *like, MfsFile *out, MfsTensor *tensor,
                    uint64_t *dims, GError **error);
