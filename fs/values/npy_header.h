/*
 * A .npy file is a magic string, a version, a length, a Python dict of that length with the keys
 * descr, fortran_order and shape, and then the values.
 */
#pragma once

#include "number.h"

#include "modelfs/base/limits.h"

typedef struct {
    const MfsDtypeInfo *type;
    bool is_big_endian;
    bool is_fortran;
    int rank;
    uint64_t dims[MFS_MAX_RANK];
    uint64_t data_offset; /* 0 if the file ends before its header does */
    uint64_t data_size;
} MfsNpyHeader;

/* The type that an npy view of `type` has. */
const MfsDtypeInfo *mfs_npy_type(const MfsDtypeInfo *type);
/* All that comes before the values, as numpy.save writes it. The caller frees it. */
GString *mfs_npy_header_render(const MfsDtypeInfo *type, MfsShape shape);
/* Refuses what is not, and cannot become, a .npy file of numbers. */
bool mfs_npy_header_read(MfsFile *npy, MfsNpyHeader *header, GError **error);
