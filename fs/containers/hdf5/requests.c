/* Asking the worker processes, which run libhdf5. */
#include "values.h"

#include "modelfs/base/overlay.h"

#include <signal.h>

#define MAX_HANGS 3

/* All open containers share the workers, as a model may have hundreds of shards. */
static struct {
    pthread_mutex_t lock;
    size_t users;
    uint64_t last_serial;
    MfsWorker *workers[MFS_HDF5_WORKER_KIND_COUNT];
} shared = {PTHREAD_MUTEX_INITIALIZER};

MfsWorker *mfs_hdf5_worker_new(void)
{
    return mfs_worker_new("modelfs-hdf5", MFS_HDF5_WORKER_BUILD_FOLDER, "libhdf5");
}

uint64_t mfs_hdf5_workers_join(void)
{
    MFS_LOCK_SCOPE(&shared.lock);
    for (size_t kind = 0; shared.users == 0 && kind < MFS_HDF5_WORKER_KIND_COUNT; kind++)
        shared.workers[kind] = mfs_hdf5_worker_new();
    shared.users++;
    return ++shared.last_serial;
}

void mfs_hdf5_workers_leave(void)
{
    MFS_LOCK_SCOPE(&shared.lock);
    shared.users--;
    for (size_t kind = 0; shared.users == 0 && kind < MFS_HDF5_WORKER_KIND_COUNT; kind++)
        mfs_worker_free(g_steal_pointer(&shared.workers[kind]));
}

GByteArray *mfs_hdf5_request(const MfsHdf5 *hdf5, MfsHdf5Request type)
{
    GByteArray *request = g_byte_array_new();
    mfs_message_add_number(request, type);
    mfs_message_add_number(request, hdf5->serial);
    mfs_message_add_number(request, hdf5->offset);
    mfs_message_add_number(request, hdf5->size);
    return request;
}

bool mfs_hdf5_call_over(MfsWorker *worker, MfsWorkerCall call, const MfsRangeMap *borrowed,
                        MfsFile *base, GError **error)
{
    if (!borrowed)
        return mfs_worker_call(worker, &call, error);
    g_autoptr(GByteArray) message = g_byte_array_new();
    mfs_message_add_number(message, MFS_HDF5_OVERLAY);
    mfs_message_add_number(message, borrowed->len);
    for (guint i = 0; i < borrowed->len; i++) {
        const MfsMappedRange *range = mfs_range_map_at(borrowed, i);
        mfs_message_add_number(message, range->offset);
        mfs_message_add_number(message, range->size);
        mfs_message_add_number(message, range->base_offset);
    }
    call.message = g_byte_array_append(message, call.message->data, call.message->len);
    call.files[1] = base;
    return mfs_worker_call(worker, &call, error);
}

bool mfs_hdf5_ask(const MfsHdf5 *hdf5, MfsHdf5WorkerKind kind, const GByteArray *request,
                  MfsRecordReader read, void *context, GError **error)
{
    g_auto(MfsFileLayers) layers = mfs_file_hold_layers(hdf5->file);
    MfsWorkerCall call = {request, {layers.own}, read, context};
    return mfs_hdf5_call_over(shared.workers[kind], call, layers.borrowed, hdf5->file, error);
}

bool mfs_hdf5_ask_unless_hung(MfsHdf5 *hdf5, atomic_bool *hung, const GByteArray *request,
                              MfsRecordReader read, void *context, GError **error)
{
    if (atomic_load(hung))
        return mfs_damaged(error, "libhdf5 ran past its time limit");
    if (atomic_load(&hdf5->hangs) >= MAX_HANGS)
        return mfs_damaged(error, "libhdf5 ran past its time limit too often in this file");
    GError *problem = NULL;
    if (mfs_hdf5_ask(hdf5, MFS_HDF5_QUICK, request, read, context, &problem))
        return true;
    if (g_error_matches(problem, MFS_WORKER_DEATH, SIGPROF)) {
        atomic_store(hung, true);
        atomic_fetch_add(&hdf5->hangs, 1);
    }
    g_propagate_error(error, problem);
    return false;
}

GByteArray *mfs_hdf5_values_request(const MfsHdf5Values *values, MfsHdf5Request type)
{
    GByteArray *request = mfs_hdf5_request(values->hdf5, type);
    mfs_message_add_number(request, values->address);
    return request;
}

typedef struct {
    MfsBlob *blob;
    uint64_t filled;
} Filling;

static bool take_bytes(void *context, MfsCursor *reply, GError **error)
{
    Filling *filling = context;
    size_t size;
    const char *bytes = mfs_message_bytes(reply, &size);
    filling->filled += size;
    return mfs_blob_write(filling->blob, filling->filled - size, bytes, size, error);
}

bool mfs_hdf5_values_fetch(const MfsHdf5Values *values, MfsHdf5WorkerKind kind,
                           const GByteArray *request, MfsBlob *blob, GError **error)
{
    Filling filling = {blob, 0};
    return mfs_hdf5_ask(values->hdf5, kind, request, take_bytes, &filling, error) &&
           (filling.filled == blob->size || mfs_damaged(error, "libhdf5 gave too few bytes"));
}
