/* Bytes in memory, or in a file if they are many, so that no chunk is too large to decode. */
#pragma once

#include "modelfs/base/file.h"

#define MFS_BLOB_MEMORY_LIMIT (4 << 20)

typedef struct {
    uint8_t *memory;
    MfsFile *file; /* a reference, if there is no memory */
    uint64_t offset;
    uint64_t size;
} MfsBlob;

MfsBlob mfs_blob_of_range(MfsFile *file, uint64_t offset, uint64_t size);
/* Room for `size` bytes, on disk if they are past the limit. */
bool mfs_blob_init(MfsBlob *blob, uint64_t size, GError **error);
/* Makes `copy` a copy on disk of a blob in memory. Clear it in any case. */
bool mfs_blob_spill(const MfsBlob *blob, MfsBlob *copy, GError **error);
void mfs_blob_clear(MfsBlob *blob);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsBlob, mfs_blob_clear)
/* Gives the disk space back as soon as the blobs that exist now are gone. */
void mfs_blob_trim(void);

bool mfs_blob_read(const MfsBlob *blob, uint64_t at, void *buffer, size_t size, GError **error);
bool mfs_blob_write(MfsBlob *blob, uint64_t at, const void *bytes, size_t size, GError **error);
