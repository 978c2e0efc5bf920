/*
 * Reads the zip archive that a .keras, a PyTorch or an .npz file is. Threads may share an open
 * archive. Zip libraries do not tell where a member's bytes lie, which splicing a read and sharing
 * disk blocks both need, so the records are parsed here.
 */
#pragma once

#include "modelfs/base/cursor.h"
#include "modelfs/model/data.h"

#define MFS_ZIP_SIGNATURE "PK\3\4"
#define MFS_ZIP_FIRST_NAME_OFFSET 30
#define MFS_ZIP_MAX_MEMBERS 1048576

/* What only the writer needs of a member. */
typedef struct {
    uint16_t made_by, version, flags, method, internal_attributes;
    uint32_t modified, attributes;
    MfsCursor extra, comment;
    uint64_t header_offset;
    uint64_t end; /* where the next member, or the directory, begins */
} MfsZipRecord;

typedef struct {
    const char *name;
    MfsData stored; /* a range of the archive */
    /* The same range, or a decoder that inflates the member into a scratch file when first read. */
    MfsData content;
    uint32_t crc;
    bool lacks_crc; /* set by a format whose writers may leave the CRC out */
    MfsZipRecord record;
} MfsZipMember;

typedef struct {
    MfsFile *file;
    MfsZipMember *members; /* in the directory's order */
    size_t count;
    /* Private. */
    GHashTable *by_name;
    GStringChunk *names;
    GBytes *directory;
    uint64_t base;         /* the place in the file from which the archive counts its offsets */
    uint64_t first_header; /* the bytes before it are no part of the archive */
    uint64_t directory_offset;
    uint64_t comment_offset; /* of the comment's length; the comment and any other bytes follow */
    struct MfsZipScratch *scratch;
} MfsZip;

/* The name in the header with which `head` begins; NULL if it begins with none. Free it. */
char *mfs_zip_first_name(GBytes *head);
/* Reads the directory alone, which is enough for the members' names and sizes. Borrows `file`. */
MfsZip *mfs_zip_list(MfsFile *file, GError **error);
/* The same, and finds each member's bytes. Nothing is inflated. */
MfsZip *mfs_zip_open(MfsFile *file, GError **error);
void mfs_zip_close(MfsZip *zip);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsZip, mfs_zip_close)

/* The last member of that name, as in Python, or NULL. */
const MfsZipMember *mfs_zip_find(const MfsZip *zip, const char *name);
/* Refuses what Keras refuses to extract: a zip bomb, and a name that leads out of its folder. */
bool mfs_zip_check_extractable(const MfsZip *zip, GError **error);

/* The member's content as a plain range of some file, which may take inflating it. */
bool mfs_zip_unpack(const MfsZipMember *member, MfsData *range, GError **error);
/* Reads the first `size` bytes of the content, and inflates no more than those. */
bool mfs_zip_read_start(const MfsZipMember *member, void *buffer, size_t size, GError **error);
