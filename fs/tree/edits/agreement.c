#include "agreement.h"

static MfsShape squeeze(MfsShape shape, uint64_t *dims)
{
    int rank = MIN(shape.rank, 0);
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != 1)
            dims[rank++] = shape.dims[axis];
    return (MfsShape){rank, dims};
}

static char *describe(const MfsTensor *tensor)
{
    GString *text = g_string_new(mfs_dtype_name(tensor->dtype));
    mfs_shape_append(g_string_append_c(text, ' '), tensor->shape);
    return g_string_free(text, false);
}

bool mfs_agreement_check(const MfsTensor *source, const MfsTensor *target, const char *remedy,
                         GError **error)
{
    uint64_t dims[2][MFS_MAX_RANK];
    if (source->dtype == target->dtype && source->data.size == target->data.size &&
        mfs_shape_equal(squeeze(source->shape, dims[0]), squeeze(target->shape, dims[1])))
        return true;
    g_autofree char *is = describe(target);
    g_autofree char *given = describe(source);
    return mfs_refuse(error, "it is %s, but the source is %s; %s", is, given, remedy);
}

static void collect_scales(void *context, const char *name, const char *value, size_t size)
{
    char **found = context;
    char **slot = g_str_equal(name, "scale")        ? &found[0]
                  : g_str_equal(name, "zero_point") ? &found[1]
                                                    : NULL;
    if (slot && !*slot)
        *slot = g_strndup(value, size);
}

char *mfs_agreement_scales(const MfsModel *model, const MfsEntry *entry)
{
    char *found[2] = {NULL, NULL};
    if (model->backend->attributes && !entry->added &&
        mfs_dtype_info(entry->tensor.dtype)->kind == MFS_KIND_INTEGER)
        model->backend->attributes(model, entry, collect_scales, found, NULL);
    g_autofree char *scale = found[0];
    g_autofree char *zero_point = found[1];
    g_autofree char *both = scale && zero_point ? g_strconcat(scale, "\n", zero_point, NULL) : NULL;
    return both ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1) : NULL;
}

bool mfs_agreement_check_scales(const char *source_scales, const MfsModel *model,
                                const MfsEntry *target, GError **error)
{
    g_autofree char *scales = source_scales ? mfs_agreement_scales(model, target) : NULL;
    return !scales || g_str_equal(scales, source_scales) ||
           mfs_refuse(error, "the source has other scales or zero points, so its integers stand "
                             "for other values; quantise the values again in the framework");
}

bool mfs_agreement_check_overwritable(const MfsTensor *target, GError **error)
{
    if (target->data.unreadable)
        return mfs_refuse(error, "what cannot be read cannot be written: %s",
                          target->data.unreadable);
    if (target->dtype == MFS_DTYPE_STRING || target->dtype == MFS_DTYPE_VARIANT ||
        target->dtype == MFS_DTYPE_RESOURCE || target->data.size == MFS_SIZE_UNKNOWN)
        return mfs_refuse(error, "a tensor of type %s cannot be overwritten; use the framework",
                          mfs_dtype_name(target->dtype));
    return true;
}

bool mfs_agreement_check_copyable(const MfsTensor *tensor, GError **error)
{
    if (tensor->data.unreadable || tensor->data.is_hollow)
        return mfs_data_check_scannable(&tensor->data, error) || mfs_fail_as_refusal(error);
    uint64_t size;
    bool has_width = mfs_dtype_info(tensor->dtype)->block_bytes > 0;
    if (tensor->data.size != MFS_SIZE_UNKNOWN && tensor->dtype != MFS_DTYPE_STRING &&
        (!has_width ||
         (mfs_tensor_size(tensor->dtype, tensor->shape, &size, NULL) && size == tensor->data.size)))
        return true;
    return mfs_refuse(error,
                      "this %s tensor is not a plain array of numbers, so it cannot be copied; "
                      "name a folder without it, or try -o weights_only",
                      mfs_dtype_name(tensor->dtype));
}
