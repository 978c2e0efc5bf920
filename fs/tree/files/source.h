/* What the source of a write means for the tensor that is written. */
#pragma once

#include "modelfs/base/limits.h"
#include "modelfs/tree/source.h"
#include "snapshot.h"

struct MfsSource {
    MfsViewId view;   /* raw or npy */
    MfsTensor tensor; /* of its data, only the size is set */
    uint64_t dims[MFS_MAX_RANK];
    char *scales;          /* see mfs_agreement_scales() */
    MfsData file;          /* what the writing process reads */
    MfsSnapshot *snapshot; /* holds `file` in this session, */
    int fd;                /* and this in another */
    uint64_t written_end;  /* how far the process has written */
};

/* Sets `*is_copy` to whether the writer has put the source's whole file into `content`. */
bool mfs_source_compare(const MfsSource *source, MfsFile *content, bool *is_copy, GError **error);
/* Refuses a tensor of another type, shape or scale than the source's, whatever was written. */
bool mfs_source_check_agrees(const MfsSource *source, const MfsModel *model, const MfsEntry *target,
                             GError **error);
/* The same, but only if `content` is a copy of the source. `source` may be NULL. */
bool mfs_source_check_overwrite(const MfsSource *source, const MfsModel *model,
                                const MfsEntry *target, MfsFile *content, GError **error);
