#include "native.h"

#include "shards.h"

#include "../../hdf5/plain.h"
#include "modelfs/containers/zip/checksum.h"

/* One member has all the weights, so only a flipped bit can be traced to a tensor. */
static bool has_byte(const MfsEntry *entry, const MfsZipMember *member, uint64_t offset)
{
    const MfsData *data = &entry->tensor.data;
    return offset != MFS_ZIP_NOWHERE && mfs_data_is_range(data) &&
           data->file == member->content.file &&
           member->content.offset + offset - data->offset < data->size;
}

bool mfs_keras_native_verify(const MfsModel *model, MfsDamageVisitor visit, void *context,
                             GError **error)
{
    const MfsKerasNative *native = model->state;
    if (native->shards)
        mfs_keras_shards_verify(native, visit, context);
    return (!native->zip ||
            mfs_zip_verify_all(native->zip, model->catalogue, has_byte, visit, context, error)) &&
           mfs_hdf5_verify_model(model, visit, context, error);
}
