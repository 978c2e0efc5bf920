#include "native.h"

#include "shards.h"

#include "../../hdf5/plain.h"
#include "modelfs/containers/zip/checksum.h"

/* The tensor that has the byte at `offset` of `member`, or NULL. */
static const MfsEntry *tensor_at(const MfsCatalogue *catalogue, const MfsZipMember *member,
                                 uint64_t offset)
{
    if (offset == MFS_ZIP_NOWHERE)
        return NULL;
    offset += member->content.offset;
    for (guint i = 0; i < catalogue->entries->len; i++) {
        const MfsEntry *entry = catalogue->entries->pdata[i];
        const MfsData *data = &entry->tensor.data;
        if (mfs_data_is_range(data) && data->file == member->content.file &&
            offset >= data->offset && offset - data->offset < data->size)
            return entry;
    }
    return NULL;
}

bool mfs_keras_native_verify(const MfsModel *model, MfsDamageVisitor visit, void *context,
                             GError **error)
{
    const MfsKerasNative *native = model->state;
    if (native->shards)
        mfs_keras_shards_verify(native, visit, context);
    return (!native->zip ||
            mfs_zip_verify_all(native->zip, model->catalogue, tensor_at, visit, context, error)) &&
           mfs_hdf5_verify_model(model, visit, context, error);
}
