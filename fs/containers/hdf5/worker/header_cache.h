/*
 * Opening a dataset takes libhdf5 ten times as long as reading its header. But the headers of
 * datasets with one type and shape differ only in where the values are, and when they were
 * written. So the library describes the first, and the others get the same description.
 */
#pragma once

#include "image.h"

typedef struct MfsHeaderCache MfsHeaderCache;

/* `base` is the offset in the image from which addresses count. */
MfsHeaderCache *mfs_header_cache_new(const MfsImage *image, uint64_t base);
void mfs_header_cache_free(MfsHeaderCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsHeaderCache, mfs_header_cache_free)

/* Makes the record for the object at `address`, if a header like its own is known. */
bool mfs_header_cache_find(MfsHeaderCache *cache, uint64_t address, GByteArray *record);
/* After a failed find: that object's record is `record`, followed by its values' `offset`. */
void mfs_header_cache_add(MfsHeaderCache *cache, const GByteArray *record, uint64_t offset);
