/*
 * The sole right to change a file in place. The kernel grants a write lease only while nothing
 * else has the file open or mapped, and until it ends, a program that opens the file waits.
 * Readers in this process wait too, and then go on with the content that they had.
 */
#pragma once

#include "modelfs/base/folder.h"
#include "modelfs/base/range_map.h"

typedef enum {
    MFS_LEASE_POSSIBLE,
    MFS_LEASE_IN_USE,    /* another process has the file open or mapped */
    MFS_LEASE_LINKED,    /* the file has another hard link */
    MFS_LEASE_FORBIDDEN, /* the file is another user's, or the system grants no leases */
} MfsLeaseOutlook;

bool mfs_lease_probe(MfsFile *file, MfsLeaseOutlook *outlook, GError **error);
/* Refuses for a file that is in use or linked. */
bool mfs_lease_refuse(const MfsFile *file, MfsLeaseOutlook outlook, GError **error);

typedef struct MfsLease MfsLease;

/*
 * Leases the plain `file` of `folder`, if it is unchanged. The bytes that `kept` maps will stay;
 * each MfsFile that reads any others gets a copy of them, so `file` becomes an overlay. Until the
 * lease ends, this thread must not read, open or free any of those MfsFiles.
 */
MfsLease *mfs_lease_take(const MfsFolder *folder, MfsFile *file, const MfsRangeMap *kept,
                         GError **error);
/* The file on disk, open for writing. The lease owns it. */
MfsFile *mfs_lease_writer(const MfsLease *lease);
/* Inserts a gap (see file_gap.h), and has every overlay follow the bytes that move. */
bool mfs_lease_insert_gap(MfsLease *lease, uint64_t offset, uint64_t size, GError **error);
/* `current`, unless NULL, has the content that is now on disk. It stops being an overlay. */
void mfs_lease_end(MfsLease *lease, MfsFile *current);
