/* HDF5's types as modelfs's dtypes, by the conventions of h5py and Keras. */
#pragma once

#include "library.h"

typedef struct {
    MfsDtype dtype;
    size_t width;
    size_t swap;           /* the unit whose bytes are stored in reverse, or 0 */
    bool is_padded;        /* an integer with unused bits, which the library must widen */
    bool is_variable;      /* it holds pointers when read, and heap addresses when stored */
    bool holds_references; /* addresses of objects */
} MfsTypeInfo;

MfsTypeInfo mfs_type_inspect(hid_t type);
/* The type in which to transfer elements: they then lack only the swap. */
hid_t mfs_type_for_transfer(hid_t type, const MfsTypeInfo *info);
/* The type of a new dataset, which fails for a dtype that has none. */
hid_t mfs_type_new(MfsDtype dtype);

/* How the elements of a string type lie in memory. */
typedef struct {
    size_t width;
    bool is_variable;
    H5T_str_t padding;
} MfsStringType;

MfsStringType mfs_string_type(hid_t type);
/* The text of an element, without its padding. It need not end in a NUL. */
const char *mfs_string_at(const MfsStringType *type, const void *element, size_t *size);
/* Frees what the library allocated when it read the elements of `space`. */
void mfs_type_reclaim(hid_t type, hid_t space, void *elements);
