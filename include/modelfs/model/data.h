/* Where some bytes are: a tensor's, or a document's. Any thread may read them. */
#pragma once

#include "modelfs/base/file.h"

#define MFS_SIZE_UNKNOWN UINT64_MAX

/* Makes the bytes that are not a plain range of a file. Must be thread-safe. */
typedef struct {
    /* The range is never empty, and lies within the size. */
    bool (*read)(void *source, uint64_t offset, void *buffer, size_t size, GError **error);
    /* Needed only for MFS_SIZE_UNKNOWN. It is asked often, so it remembers its answer. */
    bool (*measure)(void *source, uint64_t *size, GError **error);
    /* Optional: does mfs_data_copy() faster than reading in order would. Counts progress. */
    bool (*copy)(void *source, MfsFile *to, uint64_t to_offset, GError **error);
} MfsDecoder;

/* Borrows all that it points to. Either `file`, `decoder` or `unreadable` is set, unless empty. */
typedef struct {
    uint64_t size; /* MFS_SIZE_UNKNOWN if only the bytes can tell, as for strings */
    MfsFile *file;
    uint64_t offset;
    const MfsDecoder *decoder; /* wins over `file` */
    void *source;
    const char *unreadable; /* why reading must fail; wins over both */
    bool is_hollow;         /* huge, and nearly all unwritten: parts can be read, but never all */
} MfsData;

MfsData mfs_data_of_range(MfsFile *file, uint64_t offset, uint64_t size);
MfsData mfs_data_of_file(MfsFile *file);
MfsData mfs_data_of_bytes(GBytes *bytes);

/* Whether the bytes are just `size` bytes of `file` at `offset`. */
bool mfs_data_is_range(const MfsData *data);
/* 0 if the size cannot be found, and then reading fails. */
uint64_t mfs_data_size(const MfsData *data);
bool mfs_data_check_readable(const MfsData *data, GError **error);
/* The same for work that must go through all the bytes before it has anything to show. */
bool mfs_data_check_scannable(const MfsData *data, GError **error);
/* Reads exactly `size` bytes. */
bool mfs_data_read(const MfsData *data, uint64_t offset, void *buffer, size_t size, GError **error);
/* All the bytes, unless there are more than `limit`. */
GBytes *mfs_data_load(const MfsData *data, uint64_t limit, GError **error);

/* Passes all the bytes to `consume`, in order and in bounded pieces, and counts progress. */
typedef bool (*MfsConsumer)(void *context, const void *bytes, size_t size, GError **error);
bool mfs_data_stream(const MfsData *data, MfsConsumer consume, void *context, GError **error);
bool mfs_data_copy(const MfsData *data, MfsFile *to, uint64_t to_offset, GError **error);
