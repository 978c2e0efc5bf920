/*
 * Tensors on their way out of a model: chosen by path, renamed, cast and transposed, and then put
 * into another model or a new one. Only for sessions that one thread has to itself.
 */
#pragma once

#include "modelfs/base/limits.h"
#include "modelfs/storage/create.h"
#include "modelfs/tree/batch.h"

typedef struct {
    const char *text; /* as the user wrote it */
    GRegex *glob;
    int rank;
    int axes[MFS_MAX_RANK]; /* axis i of the result is axis `axes[i]` of the source */
    bool was_used;
} MfsTransposition;

typedef struct {
    MfsDtype dtype;      /* for floats and quantised blocks; MFS_DTYPE_OPAQUE keeps each type */
    MfsRewriter rewrite; /* of the new paths */
    void *context;
    GArray *transpositions; /* MfsTransposition; the first that fits a tensor is applied */
} MfsShaping;

typedef struct {
    char *path;
    char *new_path;
    MfsTensor tensor; /* as shaped; it borrows from the transfer and its source */
} MfsTransferred;

typedef struct MfsTransfer MfsTransfer;

/*
 * Takes the tensors at or below `typed` (see naming.h; "." is all), which becomes `new_top` in
 * their paths. NULL keeps the paths, and "." makes `typed` the top.
 */
MfsTransfer *mfs_transfer_new(MfsSession *source, const char *typed, const char *new_top,
                              const MfsShaping *shaping, GError **error);
void mfs_transfer_free(MfsTransfer *transfer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsTransfer, mfs_transfer_free)

size_t mfs_transfer_count(const MfsTransfer *transfer);
const MfsTransferred *mfs_transfer_get(const MfsTransfer *transfer, size_t index);

/* Writes the tensors as a new model, whose `source` it sets. A dry run only checks. */
bool mfs_transfer_convert(MfsTransfer *transfer, MfsNewModel new, bool dry_run, GError **error);

/* What becomes of a tensor that the target has already. */
typedef enum { MFS_COPY_OVERWRITE, MFS_COPY_REPLACE, MFS_COPY_SKIP } MfsCopyMode;

/*
 * A batch, as in batch.h, that copies the tensors into `target`. Those that it skips leave the
 * transfer, which must outlive the commit.
 */
GArray *mfs_batch_copy(MfsSession *target, MfsTransfer *transfer, MfsCopyMode mode, GError **error);
