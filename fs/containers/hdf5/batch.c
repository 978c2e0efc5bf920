/* Collects the edits of a batch. */
#include "link_steps.h"

MfsHdf5Batch *mfs_hdf5_batch_new(MfsHdf5 *hdf5)
{
    MfsHdf5Batch *batch = g_new(MfsHdf5Batch, 1);
    *batch = (MfsHdf5Batch){
        .hdf5 = hdf5,
        .paths = g_string_chunk_new(4096),
        .moves = g_hash_table_new(NULL, NULL),
        .removed = g_hash_table_new(NULL, NULL),
        .groups = g_ptr_array_new(),
        .attribute_removals = g_byte_array_new(),
        .attribute_settings = g_byte_array_new(),
        .writes = g_array_new(false, false, sizeof(MfsHdf5Write)),
    };
    return batch;
}

void mfs_hdf5_batch_free(MfsHdf5Batch *batch)
{
    if (!batch)
        return;
    for (guint i = 0; i < batch->writes->len; i++)
        g_byte_array_unref(g_array_index(batch->writes, MfsHdf5Write, i).edit);
    g_array_unref(batch->writes);
    g_byte_array_unref(batch->attribute_settings);
    g_byte_array_unref(batch->attribute_removals);
    g_ptr_array_unref(batch->groups);
    g_hash_table_unref(batch->removed);
    g_hash_table_unref(batch->moves);
    g_string_chunk_free(batch->paths);
    g_free(batch);
}

bool mfs_hdf5_batch_is_empty(const MfsHdf5Batch *batch)
{
    return !g_hash_table_size(batch->moves) && !g_hash_table_size(batch->removed) &&
           !batch->groups->len && !batch->attribute_removals->len &&
           !batch->attribute_settings->len && !batch->writes->len;
}

void mfs_hdf5_batch_move(MfsHdf5Batch *batch, const MfsHdf5Node *node, const char *path)
{
    g_hash_table_insert(batch->moves, (void *)node, g_string_chunk_insert(batch->paths, path));
}

void mfs_hdf5_batch_remove(MfsHdf5Batch *batch, const MfsHdf5Node *node)
{
    g_hash_table_add(batch->removed, (void *)node);
}

void mfs_hdf5_batch_make_group(MfsHdf5Batch *batch, const char *path)
{
    g_ptr_array_add(batch->groups, g_string_chunk_insert(batch->paths, path));
}

void mfs_hdf5_batch_set_text(MfsHdf5Batch *batch, const char *path, const MfsHdf5Text *text)
{
    GByteArray *edits = batch->attribute_settings;
    mfs_message_add_number(edits, MFS_HDF5_EDIT_SET_TEXT);
    mfs_message_add_text(edits, path);
    mfs_message_add_text(edits, text->name);
    mfs_message_add_number(edits, (text->is_list ? MFS_HDF5_TEXT_LIST : 0) |
                                      (text->is_variable ? MFS_HDF5_TEXT_VARIABLE : 0) |
                                      (text->is_utf8 ? MFS_HDF5_TEXT_UTF8 : 0));
    mfs_message_add_number(edits, text->count);
    for (size_t i = 0; i < text->count; i++)
        mfs_message_add_text(edits, text->items[i]);
}

void mfs_hdf5_batch_remove_attribute(MfsHdf5Batch *batch, const char *path, const char *name)
{
    mfs_message_add_number(batch->attribute_removals, MFS_HDF5_EDIT_REMOVE_ATTRIBUTE);
    mfs_message_add_text(batch->attribute_removals, path);
    mfs_message_add_text(batch->attribute_removals, name);
}

static GByteArray *add_write(MfsHdf5Batch *batch, MfsHdf5Edit edit, const char *path,
                             const MfsData *values)
{
    MfsHdf5Write write = {g_byte_array_new(), *values, g_string_chunk_insert(batch->paths, path)};
    g_array_append_val(batch->writes, write);
    mfs_message_add_number(write.edit, MFS_HDF5_EDIT);
    mfs_message_add_number(write.edit, edit);
    return write.edit;
}

void mfs_hdf5_batch_overwrite(MfsHdf5Batch *batch, const MfsHdf5Node *dataset,
                              const MfsData *values)
{
    GByteArray *edit = add_write(batch, MFS_HDF5_EDIT_OVERWRITE, dataset->path, values);
    mfs_message_add_number(edit, mfs_hdf5_link(dataset)->address);
}

void mfs_hdf5_batch_create(MfsHdf5Batch *batch, const char *path, const MfsTensor *tensor)
{
    GByteArray *edit = add_write(batch, MFS_HDF5_EDIT_CREATE, path, &tensor->data);
    mfs_message_add_text(edit, path);
    mfs_message_add_number(edit, tensor->dtype);
    mfs_message_add_shape(edit, tensor->shape);
    batch->added_bytes += tensor->data.size;
}

bool mfs_hdf5_check_overwrite(const MfsHdf5Node *dataset, GError **error)
{
    const char *unreadable = dataset->tensor.data.unreadable;
    if (unreadable)
        return mfs_refuse(error, "it cannot be overwritten, since it cannot be read: %s",
                          unreadable);
    if (dataset->tensor.dtype == MFS_DTYPE_STRING)
        return mfs_refuse(error, "strings in HDF5 cannot be overwritten; change them with h5py");
    if (mfs_hdf5_link(dataset)->holds_references)
        return mfs_refuse(error, "it holds references to objects, which are not values; change "
                                 "them with h5py");
    return true;
}

bool mfs_hdf5_check_create(const MfsTensor *tensor, GError **error)
{
    static const MfsDtype known[] = {
        MFS_DTYPE_BOOL,      MFS_DTYPE_INT8,       MFS_DTYPE_INT16,   MFS_DTYPE_INT32,
        MFS_DTYPE_INT64,     MFS_DTYPE_UINT8,      MFS_DTYPE_UINT16,  MFS_DTYPE_UINT32,
        MFS_DTYPE_UINT64,    MFS_DTYPE_FLOAT16,    MFS_DTYPE_FLOAT32, MFS_DTYPE_FLOAT64,
        MFS_DTYPE_COMPLEX64, MFS_DTYPE_COMPLEX128,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (tensor->dtype == known[i])
            return true;
    return mfs_refuse(error, "HDF5 has no type for %s; convert it to one of NumPy's number types",
                      mfs_dtype_name(tensor->dtype));
}
