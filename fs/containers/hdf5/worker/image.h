/*
 * The bytes of an HDF5 file, as libhdf5 gets them: a range of a descriptor, through a driver of
 * our own. That opens a zip member in place and a file with no name, takes no lock, and leaves
 * the library no way to open a file that a link or a virtual dataset names.
 */
#pragma once

#include "library.h"
#include "modelfs/base/range_map.h"

typedef struct {
    int fd;
    uint64_t offset;
    uint64_t size;
} MfsExtent;

typedef struct {
    MfsExtent own;
    /* For an overlay: the ranges of `own`'s file that lie in the file `base_fd` instead. */
    MfsRangeMap *borrowed;
    int base_fd;
    uint64_t size_limit; /* if not 0, writes past it fail */
    int errnum;          /* of the first failed read, which the library may overlook */
    bool is_for_edit;    /* so a call can be long, needs more cache, and ends on failed I/O */
    bool counts_progress;
    bool leaves_holes; /* where zeros would extend the file */
    uint64_t value_reads;
    bool probing; /* a read of values is not made, but noted in `probed` */
    MfsExtent probed;
} MfsImage;

/* These give a file identifier, which must be closed before `image` goes. */
hid_t mfs_image_open(MfsImage *image, unsigned mode);
hid_t mfs_image_create(MfsImage *image, hid_t properties, H5F_libver_t oldest_format);
/* Closes a file that was written. */
bool mfs_image_finish(MfsHid *file, GError **error);

/* These give an errno. What lies past the extent's size reads as zeros. */
int mfs_image_read(const MfsImage *image, uint64_t at, void *buffer, size_t size);
int mfs_extent_read(const MfsExtent *extent, uint64_t at, void *buffer, size_t size);
int mfs_extent_write(MfsExtent *extent, uint64_t at, const void *bytes, size_t size);
