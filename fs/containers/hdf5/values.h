/* The datasets that are no plain range of the file, and how their bytes are made. */
#pragma once

#include "filters.h"
#include "internal.h"

typedef struct {
    MfsHdf5 *hdf5;
    uint64_t address;
    MfsHdf5Storage storage;
    MfsShape shape;
    size_t width;
    size_t swap;
    uint64_t offset;       /* of a range, in the file */
    const uint64_t *chunk; /* its dims */
    MfsHdf5Pipeline pipeline;
    uint64_t band_size;   /* of the chunks that a reader in C order comes back to */
    pthread_mutex_t lock; /* held while decoding, so that no chunk is decoded twice */
    _Atomic uint64_t text_size;
    atomic_bool hung;
} MfsHdf5Values;

MfsTensor mfs_hdf5_unreadable(const char *why);
/* The tensor that the rest of a dataset's record describes. */
MfsTensor mfs_hdf5_values_take(MfsHdf5 *hdf5, uint64_t address, MfsCursor *reply);
void mfs_hdf5_values_free(MfsHdf5Values *values);

/* The start of a request about the dataset. The caller frees it. */
GByteArray *mfs_hdf5_values_request(const MfsHdf5Values *values, MfsHdf5Request type);
/* Makes the request, which must yield exactly the bytes of `blob`. */
bool mfs_hdf5_values_fetch(const MfsHdf5Values *values, MfsHdf5WorkerKind kind,
                           const GByteArray *request, MfsBlob *blob, GError **error);

/* Reads elements of a chunked dataset, in their stored byte order. Hold its lock. */
bool mfs_hdf5_read_chunked(const MfsHdf5Values *values, uint64_t first, uint64_t count,
                           void *buffer, GError **error);

extern const MfsDecoder mfs_hdf5_string_decoder;

/*
 * A decoded chunk. The cache is shared by all containers. It drops what was used longest ago, but
 * moves that to disk if some of it is still unread, so that no order of reading decodes it twice.
 */
typedef struct {
    MfsBlob blob;
    bool is_fill;    /* the blob is one element, which stands for all */
    uint64_t unread; /* bytes */
} MfsHdf5Chunk;

/* These give a reference, or NULL. The second takes over the blob. */
const MfsHdf5Chunk *mfs_hdf5_cache_get(const MfsHdf5Values *values, uint64_t number);
const MfsHdf5Chunk *mfs_hdf5_cache_put(const MfsHdf5Values *values, uint64_t number,
                                       MfsHdf5Chunk *chunk);
void mfs_hdf5_cache_release(const MfsHdf5Chunk *chunk, uint64_t bytes_read);
void mfs_hdf5_cache_forget(const MfsHdf5 *hdf5);

/* Copies what chunk `number` and `box` have in common into the box's `buffer`, and counts it. */
bool mfs_hdf5_copy_overlap(const MfsHdf5Values *values, uint64_t number, const MfsHdf5Chunk *chunk,
                           const MfsBox *box, char *buffer, uint64_t *copied, GError **error);
