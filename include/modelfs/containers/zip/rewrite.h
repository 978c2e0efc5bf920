/*
 * Writes an archive again with some members changed. libzip would pass every byte through memory,
 * so this is our own: large members are copied by the kernel, at offsets that let it share blocks.
 */
#pragma once

#include "modelfs/containers/zip/archive.h"

#include "modelfs/base/commit.h"

typedef struct {
    const MfsZipMember *member;
    /* Writes the new content from `offset` on, where `to` holds nothing yet. */
    bool (*write)(void *context, MfsCommit *commit, MfsFile *to, uint64_t offset, GError **error);
    void *context;
} MfsZipChange;

/* Stages `zip` as the file `name`. Members keep their order, and stay compressed if they were. */
bool mfs_zip_stage(const MfsZip *zip, const MfsZipChange *changes, size_t count, MfsCommit *commit,
                   const char *name, GError **error);
