/* Opening a container, finding a node in it, and reaching the workers. */
#include "internal.h"

#include "values.h"

#include <signal.h>
#include <string.h>

#define MAX_HANGS 3
#define SIGNATURE "\211HDF\r\n\032\n"
#define SMALLEST_USER_BLOCK 512 /* the others are its doublings */

/* All open containers share the workers, as a model may have hundreds of shards. */
static struct {
    pthread_mutex_t lock;
    size_t users;
    uint64_t last_serial;
    MfsWorker *workers[MFS_HDF5_PACE_COUNT];
} shared = {PTHREAD_MUTEX_INITIALIZER};

MfsWorker *mfs_hdf5_worker_new(void)
{
    return mfs_worker_new("modelfs-hdf5", MFS_HDF5_WORKER_BUILD_FOLDER, "libhdf5");
}

static uint64_t join_workers(void)
{
    MFS_LOCK_SCOPE(&shared.lock);
    for (size_t pace = 0; shared.users == 0 && pace < MFS_HDF5_PACE_COUNT; pace++)
        shared.workers[pace] = mfs_hdf5_worker_new();
    shared.users++;
    return ++shared.last_serial;
}

static void leave_workers(void)
{
    MFS_LOCK_SCOPE(&shared.lock);
    shared.users--;
    for (size_t pace = 0; shared.users == 0 && pace < MFS_HDF5_PACE_COUNT; pace++)
        mfs_worker_free(g_steal_pointer(&shared.workers[pace]));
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

bool mfs_hdf5_ask(const MfsHdf5 *hdf5, MfsHdf5Pace pace, const GByteArray *request,
                  MfsRecordReader read, void *context, GError **error)
{
    MfsWorkerCall call = {request, {hdf5->file}, read, context};
    return mfs_worker_call(shared.workers[pace], &call, error);
}

bool mfs_hdf5_ask_warily(MfsHdf5 *hdf5, atomic_bool *hung, const GByteArray *request,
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

void *mfs_hdf5_alloc(MfsHdf5 *hdf5, size_t count, size_t size)
{
    void *block = g_malloc0_n(count, size);
    if (block)
        g_ptr_array_add(hdf5->blocks, block);
    return block;
}

/* The offset at which the superblock at `at` says that it lies. */
static uint64_t base_address(MfsFile *file, uint64_t at)
{
    uint8_t superblock[36];
    if (!mfs_file_read(file, at, superblock, sizeof superblock, NULL))
        return 0;
    uint8_t version = superblock[8];
    size_t width = MIN(superblock[version < 2 ? 13 : 9], 8);
    MfsCursor address = mfs_cursor(superblock + (version < 2 ? 24 + 4 * version : 12), width);
    return mfs_cursor_uint(&address, width);
}

MfsHdf5Signature mfs_hdf5_find_signature(MfsFile *file)
{
    char found[sizeof SIGNATURE - 1];
    uint64_t size = mfs_file_size(file);
    for (uint64_t at = 0; at + sizeof found <= size; at = MAX(2 * at, SMALLEST_USER_BLOCK))
        if (mfs_file_read(file, at, found, sizeof found, NULL) &&
            memcmp(found, SIGNATURE, sizeof found) == 0)
            return at == 0 || base_address(file, at) == at ? MFS_HDF5_SIGNATURE_IN_PLACE
                                                           : MFS_HDF5_SIGNATURE_DISPLACED;
    return MFS_HDF5_SIGNATURE_ABSENT;
}

MfsHdf5 *mfs_hdf5_open(MfsFile *file, uint64_t offset, uint64_t size, GError **error)
{
    if (!mfs_file_check_range(file, offset, size, error))
        return NULL;
    g_autoptr(MfsHdf5) hdf5 = g_new(MfsHdf5, 1);
    *hdf5 = (MfsHdf5){
        .file = mfs_file_ref(file),
        .offset = offset,
        .size = size,
        .serial = join_workers(),
        .strings = g_string_chunk_new(16 << 10),
        .blocks = g_ptr_array_new_with_free_func(g_free),
        .values = g_ptr_array_new_with_free_func((GDestroyNotify)mfs_hdf5_values_free),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    return mfs_hdf5_list(hdf5, error) ? g_steal_pointer(&hdf5) : NULL;
}

void mfs_hdf5_close(MfsHdf5 *hdf5)
{
    if (!hdf5)
        return;
    mfs_hdf5_cache_forget(hdf5);
    for (size_t i = 0; i < hdf5->count; i++)
        g_clear_pointer(&hdf5->links[i].texts, g_array_unref);
    g_clear_pointer(&hdf5->attributes, g_bytes_unref);
    pthread_mutex_destroy(&hdf5->lock);
    g_ptr_array_unref(hdf5->values);
    g_ptr_array_unref(hdf5->blocks);
    g_string_chunk_free(hdf5->strings);
    mfs_file_unref(hdf5->file);
    g_free(hdf5);
    leave_workers();
}

size_t mfs_hdf5_count(const MfsHdf5 *hdf5)
{
    return hdf5->count;
}

const MfsHdf5Node *mfs_hdf5_node(const MfsHdf5 *hdf5, size_t index)
{
    return &hdf5->links[index].node;
}

const MfsHdf5Node *mfs_hdf5_step(const MfsHdf5Node *group, const char **path)
{
    const char *name = *path;
    size_t size = strcspn(name, "/");
    *path += size + (name[size] == '/');
    if (size == 0 || (size == 1 && *name == '.'))
        return group;
    const MfsHdf5Link *link = mfs_hdf5_link(group->same_as ? group->same_as : group);
    for (size_t low = 0, high = link->child_count; low < high;) {
        size_t middle = (low + high) / 2;
        const MfsHdf5Node *child = link->children[middle];
        int order = strncmp(child->leaf, name, size);
        if (order == 0 && !child->leaf[size])
            return child;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const MfsHdf5Node *mfs_hdf5_find(const MfsHdf5 *hdf5, const MfsHdf5Node *group, const char *path)
{
    const MfsHdf5Node *node = group && *path != '/' ? group : mfs_hdf5_node(hdf5, 0);
    while (node && *path)
        node = mfs_hdf5_step(node, &path);
    return node;
}
