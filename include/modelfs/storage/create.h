/* Making a new model of tensors alone, which appears whole or not at all. */
#pragma once

#include "modelfs/formats/create.h"

typedef struct {
    const char *path; /* a Hugging Face folder, if it ends in '/' */
    const MfsFormat *format;
    uint64_t max_shard_size; /* the most bytes of tensors in one file of a folder; 0 for no limit */
    MfsDtype dtype;          /* for the folder's config; MFS_DTYPE_OPAQUE leaves that as it is */
    const MfsModel *source;
} MfsNewModel;

/* The format called `name` or, if that is NULL, the one that `path` suggests. */
const MfsFormat *mfs_create_find_format(const char *name, const char *path, GError **error);
/*
 * Refuses a destination that exists, clashing keys, and what the format cannot hold. `labels` name
 * the tensors in messages.
 */
bool mfs_create_check(const MfsNewModel *new, const MfsNewTensor *tensors,
                      const char *const *labels, size_t count, GError **error);
/* Writes tensors that have passed the check, opens the result to verify it, and publishes it. */
bool mfs_create(const MfsNewModel *new, const MfsNewTensor *tensors, size_t count, GError **error);
