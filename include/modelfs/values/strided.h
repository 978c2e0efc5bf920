/*
 * Presents elements that are stored in any order as a tensor's bytes: in C order, little-endian,
 * and in bounded memory. Transpositions, slices and broadcasts are all such views.
 */
#pragma once

#include "modelfs/model/tensor.h"

/* The element with index i is stored at `offset` + `width` * sum(i * strides). */
typedef struct {
    MfsShape shape;
    const uint64_t *strides; /* in elements, and may be 0; NULL for C order */
    uint64_t offset;         /* in bytes */
    size_t width;            /* bytes an element */
    size_t swap;             /* for big-endian storage, the bytes of one number; else 0 */
} MfsStrides;

typedef struct MfsStrided MfsStrided;

/*
 * Copies both arguments, but borrows what `stored` points to, whose size must be known. Fails as
 * damaged if an element lies outside `stored`.
 */
MfsStrided *mfs_strided_new(const MfsData *stored, const MfsStrides *strides, GError **error);
/* A view of C-ordered `stored` whose axis i is axis `axes[i]` of `shape`, as in NumPy. */
MfsStrided *mfs_strided_new_transposed(const MfsData *stored, MfsShape shape, size_t width,
                                       const int *axes, GError **error);
/* A view of `stored`, which holds `shape` in Fortran order. `swap` is as above. */
MfsStrided *mfs_strided_new_fortran(const MfsData *stored, MfsShape shape, size_t width,
                                    size_t swap, GError **error);
void mfs_strided_free(MfsStrided *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsStrided, mfs_strided_free)

/* Borrows the view. The result is a plain range if `stored` is one and nothing needs to be
 * rearranged. */
MfsData mfs_strided_data(MfsStrided *view);
/*
 * The reverse: puts `values` where the view's elements lie in `file`, which holds a copy of the
 * stored bytes from `file_offset` on. The bytes between the elements stay. Counts progress.
 */
bool mfs_strided_store(const MfsStrided *view, const MfsData *values, MfsFile *file,
                       uint64_t file_offset, GError **error);
