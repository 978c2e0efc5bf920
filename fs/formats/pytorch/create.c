/* Pickles new tensors as torch.save does, and writes a new state_dict of them. */
#include "pytorch.h"

#include "modelfs/values/box.h"

#include <string.h>

bool mfs_torch_check_new(const MfsTensor *tensor, bool is_legacy, GError **error)
{
    if (tensor->shape.rank == MFS_RANK_NULL)
        return mfs_refuse(error, "PyTorch cannot hold a tensor with no shape; leave it out");
    MfsDtype dtype = tensor->dtype;
    const char *class_name = mfs_torch_storage_class(dtype);
    const char *name = mfs_dtype_name(dtype);
    if (class_name && class_name[0] == 'Q')
        return mfs_refuse(error,
                          "a new PyTorch tensor cannot be %s, which needs a scale; "
                          "leave it out",
                          name);
    if (!mfs_torch_has_dtype(dtype))
        return mfs_refuse(error, "PyTorch cannot hold %s; %s", name,
                          mfs_dtype_is_real(dtype) ? "cast it with --dtype" : "leave it out");
    return class_name || !is_legacy ||
           mfs_refuse(error,
                      "PyTorch's legacy format cannot hold %s; modelfs convert can write "
                      "the model in the present format",
                      name);
}

static void write_text(GString *out, const char *text)
{
    mfs_pickle_write_string(out, text, strlen(text));
}

static void write_sizes(GString *out, const uint64_t *sizes, int count)
{
    g_string_append(out, MFS_PICKLE_OP_MARK);
    for (int i = 0; i < count; i++)
        mfs_pickle_write_size(out, sizes[i]);
    g_string_append(out, MFS_PICKLE_OP_TUPLE);
}

static void write_ordered_dict(GString *out)
{
    mfs_pickle_write_global(out, "collections", "OrderedDict");
    g_string_append(out, MFS_PICKLE_OP_EMPTY_TUPLE MFS_PICKLE_OP_REDUCE);
}

static void write_storage_id(GString *out, const MfsTensor *tensor, const char *key, bool is_legacy)
{
    const char *class_name = mfs_torch_storage_class(tensor->dtype);
    write_text(g_string_append(out, MFS_PICKLE_OP_MARK), "storage");
    if (class_name)
        mfs_pickle_write_global(out, "torch", class_name);
    else
        mfs_pickle_write_global(out, "torch.storage", "UntypedStorage");
    write_text(out, key);
    write_text(out, "cpu");
    mfs_pickle_write_size(out, class_name ? mfs_shape_count(tensor->shape) : tensor->data.size);
    g_string_append(out, is_legacy ? MFS_PICKLE_OP_NONE : "");
    g_string_append(out, MFS_PICKLE_OP_TUPLE MFS_PICKLE_OP_PERSISTENT);
}

/* _rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, hooks); v3 adds the dtype. */
void mfs_torch_write_tensor(GString *out, const MfsTensor *tensor, const char *key, bool is_legacy)
{
    bool is_typed = mfs_torch_storage_class(tensor->dtype) != NULL;
    uint64_t strides[MFS_MAX_RANK];
    mfs_grid_strides(tensor->shape, 1, strides);
    mfs_pickle_write_global(out, "torch._utils",
                            is_typed ? "_rebuild_tensor_v2" : "_rebuild_tensor_v3");
    write_storage_id(g_string_append(out, MFS_PICKLE_OP_MARK), tensor, key, is_legacy);
    mfs_pickle_write_size(out, 0);
    write_sizes(out, tensor->shape.dims, tensor->shape.rank);
    write_sizes(out, strides, tensor->shape.rank);
    write_ordered_dict(g_string_append(out, MFS_PICKLE_OP_FALSE));
    if (!is_typed)
        mfs_pickle_write_global(out, "torch", mfs_dtype_name(tensor->dtype));
    g_string_append(out, MFS_PICKLE_OP_TUPLE MFS_PICKLE_OP_REDUCE);
}

static bool check_new(const MfsNewTensor *new, GError **error)
{
    return mfs_torch_check_new(&new->tensor, false, error);
}

static bool write_new(const MfsNewFile *file, GError **error)
{
    g_autoptr(MfsArena) arena = mfs_arena_new();
    g_autoptr(GArray) storages = g_array_new(false, false, sizeof(MfsTorchNewStorage));
    g_autoptr(GString) pickle = g_string_new(MFS_PICKLE_OP_BEGIN);
    write_ordered_dict(pickle);
    for (size_t i = 0; i < file->count; i++) {
        const MfsTensor *tensor = &file->tensors[i].tensor;
        MfsTorchNewStorage storage = {mfs_arena_printf(arena, "%zu", i), tensor->dtype,
                                      tensor->data};
        g_array_append_val(storages, storage);
        write_text(pickle, file->tensors[i].key);
        mfs_torch_write_tensor(pickle, tensor, storage.key, false);
        g_string_append(pickle, MFS_PICKLE_OP_SETITEM);
    }
    g_string_append(pickle, MFS_PICKLE_OP_STOP);
    return mfs_torch_zip_create(pickle, storages, file->out, error);
}

const MfsCreator mfs_torch_creator = {
    .name = "pytorch",
    .suffixes = ".pt .pth .bin",
    .separator = '.',
    .check = check_new,
    .write = write_new,
};
