/*
 * Reads a flatbuffer from its file, without loading it. Everything is known by its position in the
 * file, and position 0 stands for what is absent. After a failure every read gives 0, so a parser
 * reads a whole record and checks once.
 */
#pragma once

#include "modelfs/base/file.h"

enum { MFS_FLAT_PAGE = 4096, MFS_FLAT_PAGES = 8, MFS_FLAT_POINTER = 4 };

typedef struct {
    uint64_t start;
    uint64_t size;
    uint8_t bytes[MFS_FLAT_PAGE];
} MfsFlatPage;

typedef struct {
    MfsFile *file;
    GError *error;  /* the first failure */
    uint64_t reach; /* the end of the furthest thing that was read or pointed to */
    uint64_t work;  /* bytes read; tables can share their vectors, so this is limited */
    MfsFlatPage pages[MFS_FLAT_PAGES];
} MfsFlatReader;

typedef struct {
    uint64_t start;
    uint64_t count;
    size_t width;
} MfsFlatVector;

/* Gives false, and hands the failure on, if there was one. Call it once, when done. */
bool mfs_flat_finish(MfsFlatReader *reader, GError **error);

uint64_t mfs_flat_root(MfsFlatReader *reader);
/* Where the field in `slot` of `table` lies. */
uint64_t mfs_flat_field(MfsFlatReader *reader, uint64_t table, unsigned slot);
uint64_t mfs_flat_scalar(MfsFlatReader *reader, uint64_t table, unsigned slot, size_t width);
/* What the pointer in `slot` leads to. */
uint64_t mfs_flat_target(MfsFlatReader *reader, uint64_t table, unsigned slot);

/* A string is a vector of bytes, and a list of tables a vector of pointers. */
MfsFlatVector mfs_flat_vector(MfsFlatReader *reader, uint64_t table, unsigned slot, size_t width);
uint64_t mfs_flat_number_at(MfsFlatReader *reader, MfsFlatVector vector, uint64_t index);
uint64_t mfs_flat_table_at(MfsFlatReader *reader, MfsFlatVector vector, uint64_t index);
/* All the bytes of a vector. The caller frees them. */
GString *mfs_flat_load(MfsFlatReader *reader, MfsFlatVector vector);
GString *mfs_flat_string(MfsFlatReader *reader, uint64_t table, unsigned slot);
