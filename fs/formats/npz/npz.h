/* A .npz file is a zip archive with a .npy file for each array. Its name less .npy is the key. */
#pragma once

#include "modelfs/containers/zip/archive.h"
#include "modelfs/formats/create.h"
#include "modelfs/values/npy.h"

#define MFS_NPZ_SUFFIX ".npy"

/* An entry's origin. */
typedef struct {
    const MfsZipMember *member;
    size_t key_size;    /* of the member's name */
    size_t data_offset; /* in the member */
    MfsStrided *view;   /* NULL if it holds Python objects */
} MfsNpzArray;

typedef struct {
    MfsZip *zip;
    char separator; /* the one that the keys use most: '/' or '.' */
} MfsNpz;

/* The bytes at which a key is split into components. */
static inline const char *mfs_npz_separators(const MfsModel *model)
{
    return model->layout == MFS_LAYOUT_STORED ? "/" : "/.";
}

bool mfs_npz_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                        GError **error);
bool mfs_npz_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit, GError **error);

extern const MfsCreator mfs_npz_creator;
