/* How each dtype encodes its numbers, and the reading of elements by position. */
#pragma once

#include "modelfs/model/tensor.h"

/* Tensors are little-endian, and their bytes are used as C's own types. */
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

typedef enum {
    MFS_SCALAR_NONE,
    MFS_SCALAR_I8,
    MFS_SCALAR_I16,
    MFS_SCALAR_I32,
    MFS_SCALAR_I64,
    MFS_SCALAR_U8,
    MFS_SCALAR_U16,
    MFS_SCALAR_U32,
    MFS_SCALAR_U64,
    MFS_SCALAR_BF16,
    MFS_SCALAR_F32,
    MFS_SCALAR_F64,
    MFS_SCALAR_CODE8, /* an index into mfs_narrow_table() */
    MFS_SCALAR_CODE16,
} MfsScalar;

typedef enum { MFS_NUMBER_INTEGER, MFS_NUMBER_FLOAT, MFS_NUMBER_COMPLEX } MfsNumberKind;

typedef struct {
    MfsDtype dtype;
    MfsNumberKind kind;
    MfsScalar scalar; /* of an element, or of each half of a complex one */
    unsigned width;   /* bytes an element, as mfs_number_read() gives them */
    const char *npy;  /* NumPy's code, less the byte order; NULL if it is widened to float32 */
    bool is_packed;   /* stored two to a byte, the first in the low bits */
} MfsNumberType;

/* NULL if the dtype is not numbers, or if nothing defines how they are packed. */
const MfsNumberType *mfs_number_type(MfsDtype dtype);
/* The first type with NumPy's `code`, or NULL. */
const MfsNumberType *mfs_number_type_of_npy(const char *code);
/* Whether a double may be unable to hold one of its values. */
bool mfs_number_is_wide(const MfsNumberType *type);

/* Whether the tensor has a shape and numbers, and few enough for any view to fit in a file. */
bool mfs_number_is_viewable(const MfsTensor *tensor);
uint64_t mfs_number_count(const MfsNumberType *type, const MfsData *data);
/* The bytes that `count` elements take in a tensor. */
uint64_t mfs_number_stored_size(const MfsNumberType *type, uint64_t count);
/* Reads `count` elements, from the `first`, each into `type->width` bytes. */
bool mfs_number_read(const MfsNumberType *type, const MfsData *data, uint64_t first, size_t count,
                     void *elements, GError **error);
/* Converts `count` elements. A complex one gives two values. */
void mfs_number_widen(const MfsNumberType *type, const void *elements, size_t count,
                      double *values);
/* One element of a wide type, exactly. */
long double mfs_number_wide_at(const MfsNumberType *type, const void *elements, size_t index);
