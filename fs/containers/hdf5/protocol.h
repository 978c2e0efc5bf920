/*
 * What modelfs asks of its HDF5 worker. Each comment gives a request's fields and, after the
 * arrow, the records of its reply. An object is known by its address in the image; a list of
 * things runs to the end of the request.
 */
#pragma once

#include <stdint.h>

#define MFS_HDF5_ROOT_ADDRESS 0 /* stands for the root, as the superblock is there */

/* The library holds several copies of a chunk that it decodes, within the worker's memory. */
#define MFS_HDF5_MAX_LIBRARY_CHUNK (256 << 20)
/* Any read may need a whole chunk, and must not take long. */
#define MFS_HDF5_MAX_FILTERED_CHUNK (1 << 30)
#define MFS_HDF5_MAX_OWN_FILTERS 3

typedef enum {
    /* These come with the file, and start with the image's serial number, offset and size. */
    MFS_HDF5_DESCRIBE,     /* whether to flush each, addresses -> MfsHdf5Record */
    MFS_HDF5_GET_TEXTS,    /* addresses -> position, name, MfsHdf5TextFlags, count, items */
    MFS_HDF5_RENDER,       /* addresses -> position, name, value of each attribute */
    MFS_HDF5_LOCATE,       /* address, chunk numbers -> MfsHdf5ChunkState and its fields */
    MFS_HDF5_READ_CHUNK,   /* address, chunk number -> bytes */
    MFS_HDF5_READ_VALUES,  /* address, first element, count -> bytes */
    MFS_HDF5_READ_STRINGS, /* address -> bytes */
    /* A worker makes one edited image. An image of size 0 is created. */
    MFS_HDF5_BEGIN,  /* file: offset, size */
    MFS_HDF5_EDIT,   /* maybe a file of values: MfsHdf5Edits and their fields */
    MFS_HDF5_FINISH, /* -> for an overlay, the begin and end of each range that was written */
    MFS_HDF5_REPACK, /* in place of FINISH, with an empty file: offset */
    /*
     * Goes before a request whose file is an overlay, and so comes as its own layer and its base:
     * the number of borrowed ranges, and the offset, size and base offset of each.
     */
    MFS_HDF5_OVERLAY,
    MFS_HDF5_REQUEST_COUNT,
} MfsHdf5Request;

/* Each address gets any number of links, and then one of the others. */
typedef enum {
    MFS_HDF5_RECORD_HARD_LINK,     /* name, address */
    MFS_HDF5_RECORD_SOFT_LINK,     /* name, target */
    MFS_HDF5_RECORD_EXTERNAL_LINK, /* name, target */
    MFS_HDF5_RECORD_GROUP,         /* has attributes */
    MFS_HDF5_RECORD_NAMED_TYPE,    /* has attributes */
    MFS_HDF5_RECORD_BROKEN,        /* why */
    /* has attributes, holds references, has one link, MfsDtype, width, swap, shape, MfsHdf5Storage
     */
    MFS_HDF5_RECORD_DATASET,
    MFS_HDF5_RECORD_COUNT,
} MfsHdf5Record;

typedef enum {
    MFS_HDF5_STORAGE_RANGE,          /* offset in the image */
    MFS_HDF5_STORAGE_LIBRARY,        /* compact, unallocated or converted: READ_VALUES */
    MFS_HDF5_STORAGE_OWN_CHUNKS,     /* chunk dims, count, MfsHdf5Filters: LOCATE */
    MFS_HDF5_STORAGE_LIBRARY_CHUNKS, /* chunk dims: READ_CHUNK */
    MFS_HDF5_STORAGE_STRINGS,
    MFS_HDF5_STORAGE_UNREADABLE, /* why */
    MFS_HDF5_STORAGE_COUNT,
} MfsHdf5Storage;

/* The filters that modelfs undoes by itself, under HDF5's numbers. */
typedef enum {
    MFS_HDF5_FILTER_DEFLATE = 1,
    MFS_HDF5_FILTER_SHUFFLE,
    MFS_HDF5_FILTER_FLETCHER32,
} MfsHdf5Filter;

typedef enum {
    MFS_HDF5_CHUNK_STORED, /* offset in the image, size, the mask of filters that were skipped */
    MFS_HDF5_CHUNK_ABSENT, /* the fill value */
} MfsHdf5ChunkState;

typedef enum {
    MFS_HDF5_TEXT_LIST = 1,
    MFS_HDF5_TEXT_VARIABLE = 2,
    MFS_HDF5_TEXT_UTF8 = 4,
} MfsHdf5TextFlags;

typedef enum {
    MFS_HDF5_EDIT_RENAME,           /* group's address, name, new path in that group as it is now */
    MFS_HDF5_EDIT_DETACH,           /* group's address, name, a number for the link */
    MFS_HDF5_EDIT_ATTACH,           /* that number, path */
    MFS_HDF5_EDIT_UNLINK,           /* group's address, name */
    MFS_HDF5_EDIT_MAKE_GROUP,       /* path */
    MFS_HDF5_EDIT_RETARGET,         /* path of a soft link, target */
    MFS_HDF5_EDIT_REMOVE_ATTRIBUTE, /* path, name */
    MFS_HDF5_EDIT_SET_TEXT,         /* path, name, MfsHdf5TextFlags, count, items */
    MFS_HDF5_EDIT_OVERWRITE,        /* address, offset of the values */
    MFS_HDF5_EDIT_CREATE,           /* path, MfsDtype, shape, offset of the values (if any file) */
    MFS_HDF5_EDIT_COUNT,
} MfsHdf5Edit;
