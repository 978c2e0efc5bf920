/*
 * An open file of the tree. What is written to one goes to a draft on disk, and replaces the
 * file's content only once it is whole and right.
 */
#pragma once

#include "modelfs/tree/inode.h"
#include "modelfs/tree/source.h"

typedef struct MfsHandle MfsHandle;

/* `flags` are open(2)'s. */
MfsHandle *mfs_handle_open(MfsSession *session, uint64_t number, int flags, GError **error);
/* Takes over `source`, which may be NULL. */
MfsHandle *mfs_handle_create(MfsSession *session, uint64_t folder, const char *filename,
                             MfsSource *source, MfsInode *inode, GError **error);
/* Flushes once more, but can only log a refusal. */
void mfs_handle_close(MfsHandle *handle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsHandle, mfs_handle_close)

typedef enum {
    MFS_CONTENT_FIXED,     /* the same for the life of the session */
    MFS_CONTENT_CHANGING,  /* of a size that stat tells */
    MFS_CONTENT_GENERATED, /* as of the moment that it was opened */
} MfsContent;

MfsContent mfs_handle_content(const MfsHandle *handle);
/* The size when it was opened. */
uint64_t mfs_handle_size(const MfsHandle *handle);

/*
 * Takes bytes straight from a model's file, and returns whether it could. The handle then checks
 * that the file was not rewritten meanwhile.
 */
typedef bool (*MfsRangeTaker)(void *context, int fd, uint64_t offset, size_t size);

/*
 * Reads up to `*size` bytes and sets `*size`. They go to `take` where they are a plain range and
 * it is given and willing; else into `*bytes`, which the caller frees.
 */
bool mfs_handle_read(MfsHandle *handle, uint64_t offset, size_t *size, MfsRangeTaker take,
                     void *context, void **bytes, GError **error);

/* Whether the next write or truncation begins a tensor's new content, and so may have a source. */
bool mfs_handle_wants_source(MfsHandle *handle);
/* Takes over `source`, which may be NULL, until that content is flushed. */
void mfs_handle_set_source(MfsHandle *handle, MfsSource *source);
bool mfs_handle_write(MfsHandle *handle, uint64_t offset, const void *bytes, size_t size,
                      GError **error);
bool mfs_handle_truncate(MfsHandle *handle, uint64_t size, GError **error);
/* Stores what was written. After a refusal the draft is kept, since more may follow. */
bool mfs_handle_flush(MfsHandle *handle, GError **error);
