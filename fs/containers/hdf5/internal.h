/* What the parts of the container share. */
#pragma once

#include "modelfs/base/range_map.h"
#include "modelfs/base/scope.h"
#include "modelfs/base/worker.h"
#include "modelfs/containers/hdf5/container.h"
#include "protocol.h"
#include "shape_message.h"

#include <stdatomic.h>

typedef struct {
    MfsHdf5Node node;
    uint64_t address;
    const MfsHdf5Node **children;
    size_t child_count;
    GArray *texts; /* MfsHdf5Text, sorted by name */
    bool holds_references;
    bool is_only_link; /* of a dataset, by the file's own count */
    atomic_bool attributes_hung;
} MfsHdf5Link;

struct MfsHdf5 {
    MfsFile *file;
    uint64_t offset;
    uint64_t size;
    uint64_t serial; /* by which a worker knows this container */
    MfsHdf5Link *links;
    size_t count;
    size_t texts_loaded; /* for so many of the links */
    bool has_shared_groups;
    atomic_uint hangs;
    atomic_bool attributes_hung; /* libhdf5 hung when asked for all attributes at once */
    GStringChunk *strings;
    GPtrArray *blocks; /* freed with the container */
    GPtrArray *values; /* MfsHdf5Values */
};

/* There is one worker of each kind, so that slow decoding holds up no listing. */
typedef enum { MFS_HDF5_QUICK, MFS_HDF5_SLOW, MFS_HDF5_WORKER_KIND_COUNT } MfsHdf5WorkerKind;

static inline const MfsHdf5Link *mfs_hdf5_link(const MfsHdf5Node *node)
{
    return (const MfsHdf5Link *)node;
}

MfsWorker *mfs_hdf5_worker_new(void);
/* Open containers share their workers. Joining gives the container's serial number. */
uint64_t mfs_hdf5_workers_join(void);
void mfs_hdf5_workers_leave(void);
/* The start of a request that reads the image. The caller frees it. */
GByteArray *mfs_hdf5_request(const MfsHdf5 *hdf5, MfsHdf5Request type);
/* Makes `call`, whose one file has the `borrowed` ranges, if there is such a map, in `base`. */
bool mfs_hdf5_call_over(MfsWorker *worker, MfsWorkerCall call, const MfsRangeMap *borrowed,
                        MfsFile *base, GError **error);
bool mfs_hdf5_ask(const MfsHdf5 *hdf5, MfsHdf5WorkerKind kind, const GByteArray *request,
                  MfsRecordReader read, void *context, GError **error);
/*
 * The same, for sizes, which are asked for again and again. Where libhdf5 hangs, `*hung` is set,
 * and then the next call fails at once. So does every call, after a few hangs in one container.
 */
bool mfs_hdf5_ask_unless_hung(MfsHdf5 *hdf5, atomic_bool *hung, const GByteArray *request,
                              MfsRecordReader read, void *context, GError **error);

/* Zeroed memory that lives as long as the container. Call it only while the container opens. */
void *mfs_hdf5_alloc(MfsHdf5 *hdf5, size_t count, size_t size);
/* Fails past the limit on the paths, or on the attributes, that a container holds. */
bool mfs_hdf5_check_text_size(uint64_t size, GError **error);
/* The most bytes that what is stored in an image can plausibly come to. */
uint64_t mfs_hdf5_most_content(const MfsHdf5 *hdf5);

/* Fills `links`. */
bool mfs_hdf5_list(MfsHdf5 *hdf5, GError **error);
/* Takes one component off `*path`, and gives what it names in `group`, or NULL. */
const MfsHdf5Node *mfs_hdf5_step(const MfsHdf5Node *group, const char **path);
/* How many of the container's bytes the superblock counts. Any others were appended to the image.
 */
uint64_t mfs_hdf5_image_size(const MfsHdf5 *hdf5);
/* An MfsSignatureFinder. */
bool mfs_hdf5_locate_signature(MfsFile *file, uint64_t *offset, GError **error);
