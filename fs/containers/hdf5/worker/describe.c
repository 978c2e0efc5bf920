/* Tells what is at an address: a group's links, or a dataset's type, shape and storage. */
#include "attributes.h"
#include "dataset.h"
#include "header_cache.h"
#include "requests.h"

#include <inttypes.h>
#include <string.h>

#define MAX_PLAIN_ELEMENT 4096 /* LOCATE sends one for each absent chunk */

typedef struct {
    MfsSource *source;
    uint64_t root; /* its true address */
    uint64_t user_block;
    GByteArray *record;
    MfsHeaderCache *headers;
} Describer;

static void add(Describer *describer, uint64_t number)
{
    mfs_message_add_number(describer->record, number);
}

static void add_unreadable(Describer *describer, const char *why)
{
    add(describer, MFS_HDF5_STORAGE_UNREADABLE);
    mfs_message_add_text(describer->record, why);
}

/* As h5ls writes it. */
static char *external_target(hid_t group, const char *name, const H5L_info_t *link)
{
    g_autofree char *value =
        link->type == H5L_TYPE_EXTERNAL ? mfs_link_value(group, name, link) : NULL;
    if (!value)
        return g_strdup("(user-defined)/");
    const char *file = value + 1; /* after a byte of flags */
    return g_strconcat(file, "/", file + strlen(file) + 1, NULL);
}

static herr_t describe_link(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    Describer *describer = context;
    bool is_soft = link->type == H5L_TYPE_SOFT;
    if (link->type == H5L_TYPE_HARD) {
        add(describer, MFS_HDF5_RECORD_HARD_LINK);
        mfs_message_add_text(describer->record, name);
        uint64_t address = mfs_link_address(group, link);
        add(describer, address == describer->root ? MFS_HDF5_ROOT_ADDRESS : address);
    } else {
        g_autofree char *text =
            is_soft ? mfs_link_value(group, name, link) : external_target(group, name, link);
        if (!text)
            return -1;
        add(describer, is_soft ? MFS_HDF5_RECORD_SOFT_LINK : MFS_HDF5_RECORD_EXTERNAL_LINK);
        mfs_message_add_text(describer->record, name);
        mfs_message_add_text(describer->record, text);
    }
    mfs_worker_reply(describer->record);
    return 0;
}

static bool describe_group(Describer *describer, hid_t group, const MfsObjectInfo *object,
                           GError **error)
{
    if (H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, describe_link, describer) < 0)
        return mfs_library_fail(error);
    add(describer, MFS_HDF5_RECORD_GROUP);
    add(describer, object->attribute_count > 0);
    return true;
}

typedef struct {
    int count;
    bool is_own; /* modelfs can undo them all */
    H5Z_filter_t ids[H5Z_MAX_NFILTERS];
} Pipeline;

static bool read_pipeline(const MfsDataset *dataset, Pipeline *pipeline, GError **error)
{
    unsigned options = 0;
    H5Pget_chunk_opts(dataset->properties, &options);
    pipeline->count = MIN(H5Pget_nfilters(dataset->properties), H5Z_MAX_NFILTERS);
    pipeline->is_own = !options && !dataset->info.is_padded && !dataset->info.holds_references &&
                       dataset->info.width <= MAX_PLAIN_ELEMENT;
    for (unsigned i = 0, seen = 0; (int)i < pipeline->count; i++) {
        char name[64] = "";
        unsigned parameter = 0;
        H5Z_filter_t id = H5Pget_filter2(dataset->properties, i, NULL, &(size_t){1}, &parameter,
                                         sizeof name - 1, name, NULL);
        if (!mfs_library_check(id, error))
            return false;
        if (H5Zfilter_avail(id) <= 0)
            return mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                            "it needs HDF5 filter %d (%.*s); install that plugin, or name its "
                            "folder in HDF5_PLUGIN_PATH",
                            id, (int)strcspn(name, ";"), name);
        if (id < H5Z_FILTER_DEFLATE || id > H5Z_FILTER_FLETCHER32 || seen >> id & 1 ||
            (id == H5Z_FILTER_SHUFFLE && parameter != dataset->info.width))
            pipeline->is_own = false;
        else
            seen |= 1U << id;
        pipeline->ids[i] = id;
    }
    return true;
}

static bool describe_chunks(Describer *describer, const MfsDataset *dataset, GError **error)
{
    Pipeline pipeline;
    if (!read_pipeline(dataset, &pipeline, error))
        return false;
    bool is_string = dataset->info.dtype == MFS_DTYPE_STRING;
    bool is_own = pipeline.is_own && !is_string;
    uint64_t limit = is_own ? MFS_HDF5_MAX_FILTERED_CHUNK : MFS_HDF5_MAX_LIBRARY_CHUNK;
    if (dataset->chunk_size > limit && (pipeline.count || !is_own))
        return mfs_fail(error, MFS_ERROR_LIMIT,
                        "its chunks of %" PRIu64 " bytes are past the limit of %" PRIu64
                        " MiB; make them smaller with h5repack",
                        dataset->chunk_size, limit >> 20);
    if (is_string) {
        add(describer, MFS_HDF5_STORAGE_STRINGS);
        return true;
    }
    add(describer, is_own ? MFS_HDF5_STORAGE_OWN_CHUNKS : MFS_HDF5_STORAGE_LIBRARY_CHUNKS);
    for (int axis = 0; axis < dataset->shape.rank; axis++)
        add(describer, dataset->chunk[axis]);
    if (is_own)
        add(describer, (uint64_t)pipeline.count);
    for (int i = 0; is_own && i < pipeline.count; i++)
        add(describer, (uint64_t)pipeline.ids[i]);
    return true;
}

static bool describe_decoding(Describer *describer, hid_t id, GError **error)
{
    g_auto(MfsDataset) dataset = {0};
    H5Iinc_ref(id);
    if (!mfs_dataset_init(&dataset, id, error))
        return false;
    bool is_string = dataset.info.dtype == MFS_DTYPE_STRING;
    if (dataset.info.is_variable && !is_string)
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                        "its elements vary in length, so it has no bytes to show");
    if (dataset.is_chunked)
        return describe_chunks(describer, &dataset, error);
    if (dataset.info.width > MFS_HDF5_MAX_LIBRARY_CHUNK)
        return mfs_fail(error, MFS_ERROR_LIMIT, "its elements are past the limit of %d MiB",
                        MFS_HDF5_MAX_LIBRARY_CHUNK >> 20);
    add(describer, is_string ? MFS_HDF5_STORAGE_STRINGS : MFS_HDF5_STORAGE_LIBRARY);
    return true;
}

/* The common case is found without the creation properties, which are slow to fetch. */
static void describe_storage(Describer *describer, hid_t id, const MfsTypeInfo *type,
                             MfsShape shape)
{
    /* Behind a user block, an undefined offset comes back as that block's last byte. */
    haddr_t offset = H5Dget_offset(id);
    uint64_t size;
    g_autoptr(GError) error = NULL;
    if (offset != HADDR_UNDEF && offset >= describer->user_block && !type->is_variable &&
        !type->is_padded && type->dtype != MFS_DTYPE_STRING &&
        mfs_shape_size(shape, type->width, &size, NULL)) {
        if (H5Dget_storage_size(id) < size) {
            add_unreadable(describer, "its storage is smaller than its shape");
            return;
        }
        add(describer, MFS_HDF5_STORAGE_RANGE);
        mfs_header_cache_add(describer->headers, describer->record, offset);
        add(describer, offset);
    } else if (!describe_decoding(describer, id, &error)) {
        add_unreadable(describer, error->message);
    }
}

static bool describe_dataset(Describer *describer, hid_t id, const MfsObjectInfo *object,
                             GError **error)
{
    g_auto(MfsHid) stored_type = H5Dget_type(id);
    g_auto(MfsHid) space = H5Dget_space(id);
    uint64_t dims[MFS_MAX_RANK];
    MfsShape shape;
    if (!mfs_library_check(stored_type, error) || !mfs_space_shape(space, dims, &shape, error))
        return false;
    MfsTypeInfo type = mfs_type_inspect(stored_type);
    /* Keras 3 stores bfloat16 as two opaque bytes, and says so in an attribute. */
    if (type.dtype == MFS_DTYPE_OPAQUE && type.width == 2 &&
        mfs_attribute_says(id, "dtype", "bfloat16"))
        type.dtype = MFS_DTYPE_BFLOAT16;

    add(describer, MFS_HDF5_RECORD_DATASET);
    add(describer, object->attribute_count > 0);
    add(describer, type.holds_references);
    add(describer, object->link_count == 1);
    add(describer, type.dtype);
    add(describer, type.width);
    add(describer, type.swap);
    mfs_message_add_shape(describer->record, shape);
    describe_storage(describer, id, &type, shape);
    return true;
}

static bool describe_object(Describer *describer, uint64_t address, GError **error)
{
    if (mfs_header_cache_find(describer->headers, address, describer->record))
        return true;
    g_auto(MfsHid) id = mfs_object_open(describer->source->file, address);
    MfsObjectInfo object;
    if (!mfs_object_info(id, &object, error))
        return false;
    if (object.type == H5O_TYPE_GROUP)
        return describe_group(describer, id, &object, error);
    if (object.type == H5O_TYPE_DATASET)
        return describe_dataset(describer, id, &object, error);
    add(describer, MFS_HDF5_RECORD_NAMED_TYPE);
    add(describer, object.attribute_count > 0);
    return true;
}

bool mfs_serve_describe(MfsSource *source, MfsCursor *request, GError **error)
{
    g_auto(MfsHid) properties = H5Fget_create_plist(source->file);
    hsize_t user_block;
    if (H5Pget_userblock(properties, &user_block) < 0)
        return mfs_library_fail(error);
    g_auto(MfsHid) root = mfs_object_open(source->file, MFS_HDF5_ROOT_ADDRESS);
    MfsObjectInfo root_info;
    if (!mfs_object_info(root, &root_info, error))
        return false;
    g_autoptr(GByteArray) record = g_byte_array_new();
    g_autoptr(MfsHeaderCache) headers = mfs_header_cache_new(&source->image, user_block);
    Describer describer = {source, root_info.address, user_block, record, headers};
    bool flush_each = mfs_cursor_varint(request);
    while (request->left && !source->image.errnum) {
        g_autoptr(GError) problem = NULL;
        mfs_library_forget_error();
        if (!describe_object(&describer, mfs_cursor_varint(request), &problem)) {
            add(&describer, MFS_HDF5_RECORD_BROKEN);
            mfs_message_add_text(record, problem->message);
        }
        mfs_worker_reply(record);
        if (flush_each)
            mfs_worker_flush();
    }
    return true;
}
