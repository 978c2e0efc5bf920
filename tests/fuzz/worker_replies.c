/*
 * What the HDF5 container makes of a worker that lies. The input is the image, and also a list of
 * replies: a request type, an address, a length of two bytes, and that many bytes of records.
 */
#include "fuzz.h"

#include "containers/hdf5/protocol.h"
#include "modelfs/base/worker.h"
#include "modelfs/containers/hdf5/container.h"

enum { MAX_READ = 4096, MAX_NODES_READ = 16 };

static GBytes *replies; /* NULL while another target runs */

static bool answer(const MfsWorkerCall *call, uint64_t type, uint64_t address, GError **error)
{
    MfsCursor list = mfs_cursor(g_bytes_get_data(replies, NULL), g_bytes_get_size(replies));
    while (list.left && !list.failed) {
        bool is_wanted = mfs_cursor_uint(&list, 1) == type;
        is_wanted &= mfs_cursor_uint(&list, 1) == address;
        size_t size = mfs_cursor_uint(&list, 2);
        MfsCursor records = mfs_cursor(mfs_cursor_take(&list, size), size);
        if (list.failed || !is_wanted)
            continue;
        while (records.left && !records.failed)
            if (!call->read(call->context, &records, error))
                return false;
        if (!records.failed)
            return true;
        break;
    }
    g_set_error(error, MFS_WORKER_DEATH, 0, "the worker gave no sensible answer");
    return false;
}

/* The linker's --wrap sends the container's calls to the second, and the first to the real one. */
bool real_call(MfsWorker *worker, const MfsWorkerCall *call,
               GError **error) __asm__("__real_mfs_worker_call");
bool replayed_call(MfsWorker *worker, const MfsWorkerCall *call,
                   GError **error) __asm__("__wrap_mfs_worker_call");

bool replayed_call(MfsWorker *worker, const MfsWorkerCall *call, GError **error)
{
    if (!replies)
        return real_call(worker, call, error);
    MfsCursor request = mfs_cursor(call->message->data, call->message->len);
    uint64_t type = mfs_cursor_varint(&request);
    for (int field = 0; field < (type == MFS_HDF5_DESCRIBE ? 4 : 3); field++)
        mfs_cursor_varint(&request);
    do {
        if (!answer(call, type, mfs_cursor_varint(&request), error))
            return false;
    } while (type == MFS_HDF5_DESCRIBE && request.left);
    return true;
}

static void read_ends(const MfsData *data)
{
    static char bytes[MAX_READ];
    GError *error = NULL;
    uint64_t size = mfs_data_size(data);
    size_t piece = MIN(size, MAX_READ);
    fuzz_outcome(mfs_data_read(data, 0, bytes, piece, &error), &error);
    fuzz_outcome(mfs_data_read(data, size - piece / 3, bytes, piece / 3, &error), &error);
}

static void ignore_attribute(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *name,
                             G_GNUC_UNUSED const char *value, G_GNUC_UNUSED size_t size)
{
}

static void use_container(MfsHdf5 *hdf5)
{
    GError *error = NULL;
    fuzz_outcome(mfs_hdf5_load_texts(hdf5, &error), &error);
    for (size_t i = 0; i < MIN(mfs_hdf5_count(hdf5), MAX_NODES_READ); i++) {
        const MfsHdf5Node *node = mfs_hdf5_node(hdf5, i);
        mfs_hdf5_find(hdf5, NULL, node->path);
        mfs_hdf5_text(hdf5, node, "name");
        fuzz_outcome(mfs_hdf5_visit_attributes(hdf5, node, ignore_attribute, NULL, &error), &error);
        if (node->kind == MFS_HDF5_DATASET)
            read_ends(&node->tensor.data);
    }
}

void fuzz_worker_replies(GBytes *input)
{
    GError *error = NULL;
    g_autoptr(MfsFile) image = fuzz_file(input);
    replies = input;
    g_autoptr(MfsHdf5) hdf5 = mfs_hdf5_open(image, 0, g_bytes_get_size(input), &error);
    if (fuzz_outcome(hdf5, &error))
        use_container(hdf5);
    replies = NULL;
}
