/* Telling from a file alone how far a patch of it has come. */
#pragma once

#include "patch.h"

typedef enum {
    MFS_PATCH_UNTOUCHED,
    MFS_PATCH_SPOILED, /* begun, and all the kept bytes are there */
    MFS_PATCH_COMPLETE,
    MFS_PATCH_MISMATCHED, /* the file is no stage of this patch */
} MfsPatchStage;

typedef struct {
    MfsPatchStage stage;
    uint64_t gap_at; /* see patch.h */
} MfsPatchProgress;

/* Whether the file has a size that the patch passes through, and a spoiled signature. */
bool mfs_patch_has_spoiled(const MfsPatchFacts *facts, MfsFile *file);
bool mfs_patch_find_progress(const MfsPatch *patch, MfsFile *file, MfsPatchProgress *progress,
                             GError **error);
