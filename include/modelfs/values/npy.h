/*
 * NumPy's arrays. A .npy file is a magic string, a version, a length, a Python dict of that length
 * with the keys descr, fortran_order and shape, and then the values.
 */
#pragma once

#include "modelfs/base/arena.h"
#include "modelfs/base/limits.h"
#include "modelfs/values/strided.h"

#define MFS_NPY_MAGIC "\x93NUMPY"
#define MFS_NPY_MAX_HEADER_BYTES (12 + (1 << 16))

typedef struct {
    char descr[32];           /* as NumPy spells the type: "<f4"; empty for a record */
    const MfsDtypeInfo *type; /* string, compound or opaque, if it is not one of NumPy's numbers */
    size_t width;             /* bytes an element; 0 for records and Python objects */
    bool is_big_endian;
    bool is_fortran;
    int rank;
    uint64_t dims[MFS_MAX_RANK];
    uint64_t data_offset; /* 0 if the bytes end before the header does */
    uint64_t data_size;
} MfsNpyHeader;

/* The type that an npy view of `type` has. */
const MfsDtypeInfo *mfs_npy_type(const MfsDtypeInfo *type);
/* All that comes before the values, as numpy.save writes it. The caller frees it. */
GString *mfs_npy_header_render(const MfsDtypeInfo *type, MfsShape shape);
/* Parses the first bytes of a file. Refuses what is not, and cannot become, a .npy file. */
bool mfs_npy_header_parse(const void *bytes, size_t size, MfsNpyHeader *header, GError **error);
/* Sets the first four fields. */
void mfs_npy_header_set_descr(MfsNpyHeader *header, const char *descr);

/*
 * The array whose values are `stored`, as a tensor that borrows from both and from `arena`. `*view`
 * is how new values would be stored, or NULL for Python objects, which are read as their pickle.
 */
bool mfs_npy_as_tensor(const MfsNpyHeader *header, const MfsData *stored, MfsArena *arena,
                       MfsTensor *tensor, MfsStrided **view, GError **error);
