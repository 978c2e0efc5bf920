/* `modelfs convert`: from new paths to the keys of a new model. */
#include "transfer.h"

#include "../edits/agreement.h"
#include "../edits/plan.h"
#include "modelfs/base/progress.h"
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

static void warn_of_scales(const MfsTransfer *transfer)
{
    for (guint i = 0; i < transfer->items->len; i++) {
        const MfsTransferItem *item = transfer->items->pdata[i];
        g_autofree char *scales = mfs_agreement_scales(transfer->source->model, item->node->entry);
        if (scales) {
            mfs_task_warn("the scales and zero points of quantised tensors, such as %s, are left "
                          "behind; only the integers are written",
                          item->shown.path);
            return;
        }
    }
}

typedef struct {
    GHashTable *paths; /* each entry of the transfer -> its path */
    GError *first;
} Damage;

static void note_damage(void *context, const MfsEntry *entry, const char *problem)
{
    Damage *damage = context;
    const char *path = g_hash_table_lookup(damage->paths, entry);
    if (path && !damage->first)
        g_set_error(&damage->first, MFS_ERROR, MFS_ERROR_CHECKSUM, "%s is damaged: %s", path,
                    problem);
}

/* The new model would not have the checksums, so nothing could find the damage afterwards. */
static bool check_checksums(const MfsTransfer *transfer, GError **error)
{
    const MfsModel *model = transfer->source->model;
    if (!model->backend->verify)
        return true;
    g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < transfer->items->len; i++) {
        const MfsTransferItem *item = transfer->items->pdata[i];
        g_hash_table_insert(paths, (void *)item->node->entry, item->shown.path);
    }
    Damage damage = {paths};
    mfs_progress_begin("Verifying", mfs_model_size(model));
    bool is_done = model->backend->verify(model, note_damage, &damage, error);
    mfs_progress_end();
    if (damage.first)
        g_propagate_error(is_done ? error : NULL, damage.first);
    return is_done && !damage.first;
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
    warn_of_scales(transfer);
    return dry_run || (check_checksums(transfer, error) && mfs_create(&new, tensors, count, error));
}
