/* The zip archive that a .keras file is. An open one never changes, so threads may share it. */
#pragma once

#include "modelfs/model/data.h"

#include <time.h>

#define MFS_ZIP_MAX_MEMBERS 65534
/* Keras's own measure of a bomb: larger than this when unpacked, and by more than this ratio. */
#define MFS_ZIP_BOMB_BYTES (UINT64_C(1) << 28)
#define MFS_ZIP_BOMB_RATIO 100

typedef struct {
    char *name;
    MfsData stored;  /* a range of the archive */
    MfsData content; /* the same, or a range of a scratch file if the member is compressed */
    uint32_t crc;
    uint16_t method;
    uint8_t system;      /* on which it was packed... */
    uint32_t attributes; /* ...which says what these mean */
    time_t modified;
} MfsZipMember;

typedef struct {
    MfsZipMember *members;
    size_t count;
    MfsFile *unpacked;
} MfsZip;

/* Whether `file` is a sound archive with a member of that name. Reads its directory alone. */
bool mfs_zip_holds(MfsFile *file, const char *name);
/*
 * Borrows `file`, and unpacks the members that are compressed. Refuses a bomb, and a name that
 * would lead out of the folder in which Keras extracts the archive.
 */
MfsZip *mfs_zip_open(MfsFile *file, GError **error);
void mfs_zip_close(MfsZip *zip);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsZip, mfs_zip_close)

/* The last member of that name, as in Python, or NULL. */
const MfsZipMember *mfs_zip_find(const MfsZip *zip, const char *name);
