/*
 * Opening a dataset takes libhdf5 ten times as long as reading its header. But the headers of
 * datasets with one type and shape differ only in where the values are, and when they were
 * written. So the library describes the first, and its twins get the same description.
 */
#pragma once

#include "image.h"

typedef struct MfsTwins MfsTwins;

/* `base` is the offset in the image from which addresses count. */
MfsTwins *mfs_twins_new(const MfsImage *image, uint64_t base);
void mfs_twins_free(MfsTwins *twins);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsTwins, mfs_twins_free)

/* Makes the record for the object at `address`, if that is the twin of one that is known. */
bool mfs_twins_recall(MfsTwins *twins, uint64_t address, GByteArray *record);
/* After a failed recall: that object's record is `record`, followed by its values' `offset`. */
void mfs_twins_learn(MfsTwins *twins, const GByteArray *record, uint64_t offset);
