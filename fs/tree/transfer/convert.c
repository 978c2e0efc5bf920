/* `modelfs convert`: from new paths to the keys of a new model. */
#include "transfer.h"

#include "../edits/agreement.h"
#include "../edits/plan.h"
#include "modelfs/model/name.h"

static char *key_of(const MfsSession *source, const MfsTransferItem *item, char separator,
                    GError **error)
{
    MfsDestination to;
    if (!mfs_agreement_check_copyable(&item->shown.tensor, error) ||
        !mfs_plan_parse_path(source, item->node, item->shown.new_path, &to, error))
        return NULL;
    g_autofree char *name = to.name;
    g_autoptr(GString) key = mfs_name_to_key(name, separator);
    if (!mfs_session_check_depth(name, error))
        return NULL;
    if (key->len > 0 && g_utf8_validate_len(key->str, key->len, NULL))
        return g_strdup(key->str);
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED,
                "a key must be UTF-8 text, and not empty; give it another with --rename");
    return NULL;
}

bool mfs_transfer_convert(MfsTransfer *transfer, MfsNewModel new, bool dry_run, GError **error)
{
    size_t count = transfer->items->len;
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autofree MfsNewTensor *tensors = g_new(MfsNewTensor, count);
    g_autofree const char **labels = g_new(const char *, count);
    for (size_t i = 0; i < count; i++) {
        const MfsTransferItem *item = transfer->items->pdata[i];
        char *key = key_of(transfer->source, item, new.format->create->separator, error);
        if (!key)
            return mfs_fail_within(error, "%s: ", item->shown.path);
        g_ptr_array_add(keys, key);
        tensors[i] = (MfsNewTensor){key, item->shown.tensor};
        labels[i] = item->shown.path;
    }
    new.source = transfer->source->model;
    if (!mfs_create_check(&new, tensors, labels, count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (mfs_transfer_warn_of_scales(transfer, transfer->items->pdata[i]))
            break;
    return dry_run || (mfs_transfer_check_undamaged(transfer, error) &&
                       mfs_create(&new, tensors, count, error));
}
