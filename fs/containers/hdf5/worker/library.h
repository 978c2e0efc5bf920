/* libhdf5, made to fit: handles that close themselves, GErrors, and one API for all versions. */
#pragma once

#include "../protocol.h"
#include "../shape_message.h"
#include "modelfs/base/worker.h"

#include <hdf5.h>

/* An identifier of any kind. A call that is given a failed one fails, so calls can be chained. */
typedef hid_t MfsHid;
void mfs_hid_release(MfsHid *id);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsHid, mfs_hid_release)

void mfs_library_init(void);

/* Sets `error` from the first failure since the last such call. */
void mfs_library_take_error(GError **error);
#define mfs_library_fail(error) (mfs_library_take_error(error), false)
/* For a call's result, which is negative if it failed. */
bool mfs_library_check(int64_t result, GError **error);
/* The same for an iteration, which its callback may have stopped with `stopped`. Takes that. */
bool mfs_library_check_iteration(herr_t status, GError *stopped, GError **error);
void mfs_library_forget_error(void);
/* Gives the real cause of the failure that the library is about to report. */
void mfs_library_note_errno(int errnum, const char *what);

typedef struct {
    H5O_type_t type;
    uint64_t address;
    uint64_t attribute_count;
    unsigned link_count;
} MfsObjectInfo;

hid_t mfs_object_open(hid_t file, uint64_t address);
bool mfs_object_info(hid_t object, MfsObjectInfo *info, GError **error);
uint64_t mfs_link_address(hid_t group, const H5L_info_t *hard_link);
/* The value of a soft or an external link, or NULL. The caller frees it. */
char *mfs_link_value(hid_t group, const char *name, const H5L_info_t *link);

/* A dataspace's shape, which points into `dims`, and the reverse. */
bool mfs_space_shape(hid_t space, uint64_t *dims, MfsShape *shape, GError **error);
hid_t mfs_space_new(MfsShape shape);
bool mfs_space_select(hid_t space, const MfsBox *box, GError **error);
/* Whether a dataset with these creation properties is chunked, and then the chunk's `dims`. */
bool mfs_layout_chunk(hid_t properties, uint64_t *dims);
