/* Reads a tensor's elements as numbers, whatever its dtype. */
#pragma once

#include "modelfs/model/tensor.h"

/* Tensors are little-endian, and their bytes are used as C's own types. */
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

/* Whether modelfs can read the values of this dtype. */
bool mfs_number_is_decoded(MfsDtype dtype);
bool mfs_number_check_decoded(MfsDtype dtype, GError **error);
/*
 * The tensor's type, or NULL if the tensor can be taken only as bytes: its dtype is not decoded, or
 * its size is not what its shape calls for, as in a sparse tensor.
 */
const MfsDtypeInfo *mfs_number_type(const MfsTensor *tensor);
/* Whether a double may be unable to hold one of the type's values. */
bool mfs_number_is_wide(const MfsDtypeInfo *type);

/*
 * Whether the tensor has a shape and numbers, and few enough for any view to fit in a file. A block
 * type that is not decoded has views too, so that reading one can say so.
 */
bool mfs_number_is_viewable(const MfsTensor *tensor);
/* Reads the stored bytes of `count` elements. Element `first` must start a block. */
bool mfs_number_read(const MfsDtypeInfo *type, const MfsData *data, uint64_t first, size_t count,
                     void *elements, GError **error);
/* Converts at most MFS_BLOCK stored elements. A complex one gives two values. */
void mfs_number_widen(const MfsDtypeInfo *type, const void *elements, size_t count, double *values);
/* One element of a wide type, exactly. */
long double mfs_number_wide_at(const MfsDtypeInfo *type, const void *elements, size_t index);

/*
 * Converts any number of elements of a float or block type (whole blocks) to a type of
 * MFS_KIND_FLOAT. Rounds once, to the nearest, ties to even. Refuses a finite value that `to`
 * cannot hold, and names the value.
 */
bool mfs_number_cast(MfsDtype from, const void *elements, size_t count, MfsDtype to, void *out,
                     GError **error);
