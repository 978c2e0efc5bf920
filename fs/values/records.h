/* Views that give each element a record of one size, so that any offset can be read alone. */
#pragma once

#include "number.h"

/* Turns at most MFS_BLOCK elements into their records. */
typedef void (*MfsRecordMaker)(const MfsDtypeInfo *type, const void *elements, size_t count,
                               void *records);

/* Reads a range of the tensor's records, which may start and end within one. */
bool mfs_records_read(const MfsTensor *tensor, MfsRecordMaker make, size_t record_size,
                      uint64_t offset, void *buffer, size_t size, GError **error);
