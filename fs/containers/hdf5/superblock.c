/* Where an image begins and ends, read without libhdf5. */
#include "internal.h"

#include <string.h>

#define SIGNATURE "\211HDF\r\n\032\n"
#define SMALLEST_USER_BLOCK 512 /* the others are its doublings */

typedef struct {
    uint64_t found_at;
    uint64_t base; /* where the superblock says that it lies */
    uint64_t end;  /* of the image, counted like `base` */
} Superblock;

/* In every version the base address comes first, and the end address third. */
static void read_addresses(MfsFile *file, uint64_t offset, Superblock *superblock)
{
    uint8_t bytes[52];
    if (!mfs_file_read(file, offset, bytes, sizeof bytes, NULL))
        return;
    uint8_t version = bytes[8];
    size_t width = MIN(bytes[version < 2 ? 13 : 9], 8);
    MfsCursor addresses = mfs_cursor(bytes + (version < 2 ? 24 + 4 * version : 12), 3 * width);
    superblock->base = mfs_cursor_uint(&addresses, width);
    mfs_cursor_uint(&addresses, width);
    superblock->end = mfs_cursor_uint(&addresses, width);
}

static bool find_superblock(MfsFile *file, uint64_t offset, uint64_t size, Superblock *superblock)
{
    char found[sizeof SIGNATURE - 1];
    for (uint64_t at = 0; at + sizeof found <= size; at = MAX(2 * at, SMALLEST_USER_BLOCK)) {
        if (mfs_file_read(file, offset + at, found, sizeof found, NULL) &&
            memcmp(found, SIGNATURE, sizeof found) == 0) {
            *superblock = (Superblock){at};
            read_addresses(file, offset + at, superblock);
            return true;
        }
    }
    return false;
}

MfsHdf5Signature mfs_hdf5_find_signature(MfsFile *file)
{
    Superblock superblock;
    if (!find_superblock(file, 0, mfs_file_size(file), &superblock))
        return MFS_HDF5_SIGNATURE_ABSENT;
    return superblock.found_at == 0 || superblock.base == superblock.found_at
               ? MFS_HDF5_SIGNATURE_IN_PLACE
               : MFS_HDF5_SIGNATURE_DISPLACED;
}

bool mfs_hdf5_locate_signature(MfsFile *file, uint64_t *offset, GError **error)
{
    Superblock superblock;
    if (!find_superblock(file, 0, mfs_file_size(file), &superblock))
        return mfs_damaged(error, "%s has no HDF5 signature", mfs_file_name(file));
    *offset = superblock.found_at;
    return true;
}

uint64_t mfs_hdf5_image_size(const MfsHdf5 *hdf5)
{
    Superblock superblock;
    if (!find_superblock(hdf5->file, hdf5->offset, hdf5->size, &superblock) ||
        superblock.end <= superblock.base)
        return hdf5->size;
    uint64_t length = MIN(superblock.end - superblock.base, hdf5->size - superblock.found_at);
    return superblock.found_at + length;
}
