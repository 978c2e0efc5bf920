/* What a copy of a tensor would lose or hide, unless the user is told. */
#include "transfer.h"

#include "../edits/agreement.h"
#include "modelfs/base/progress.h"

typedef struct {
    GHashTable *paths; /* each entry of the transfer -> its path */
    GError *first;
} Damage;

static void note_damage(void *context, const MfsEntry *entry, const char *problem)
{
    Damage *damage = context;
    const char *what = entry ? g_hash_table_lookup(damage->paths, entry) : "the source";
    if (what && !damage->first)
        g_set_error(&damage->first, MFS_ERROR, MFS_ERROR_CHECKSUM,
                    "%s is damaged, and a copy would hide that: %s", what, problem);
}

bool mfs_transfer_check_undamaged(const MfsTransfer *transfer, GError **error)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < transfer->items->len; i++) {
        const MfsTransferItem *item = transfer->items->pdata[i];
        const MfsEntry *entry = item->node->entry;
        g_hash_table_insert(paths, (void *)entry, item->shown.path);
        if (entry->same_as)
            g_hash_table_insert(paths, (void *)entry->same_as, item->shown.path);
    }
    Damage damage = {paths};
    bool is_done = transfer->items->len == 0 ||
                   mfs_model_verify(transfer->source->model, note_damage, &damage, error);
    if (damage.first)
        g_propagate_error(is_done ? error : NULL, damage.first);
    return is_done && !damage.first;
}

bool mfs_transfer_warn_of_scales(const MfsTransfer *transfer, const MfsTransferItem *item)
{
    g_autofree char *scales = mfs_agreement_scales(transfer->source->model, item->node->entry);
    if (scales)
        mfs_task_warn("the scales and zero points of quantised tensors, such as %s, are left "
                      "behind; only the integers are written",
                      item->shown.path);
    return scales != NULL;
}
