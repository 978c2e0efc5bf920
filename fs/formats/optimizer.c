#include "modelfs/formats/optimizer.h"

bool mfs_check_whole_optimizers(const MfsCatalogue *catalogue, const MfsEdits *edits,
                                MfsOptimizerOf optimizer_of, const void *context, GError **error)
{
    g_autoptr(GHashTable) first_entries = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < catalogue->entries->len; i++) {
        MfsEntry *entry = catalogue->entries->pdata[i];
        if (entry->role != MFS_ROLE_OPTIMIZER)
            continue;
        const void *optimizer = optimizer_of ? optimizer_of(context, entry) : catalogue;
        const MfsEntry *first = g_hash_table_lookup(first_entries, optimizer);
        if (optimizer && !first)
            g_hash_table_insert(first_entries, (gpointer)optimizer, entry);
        bool is_removed = mfs_edits_get(edits, entry).removed;
        if (first && mfs_edits_get(edits, first).removed != is_removed)
            return mfs_refuse(error,
                              "half an optimizer would be left: '%s' is removed but '%s' is not; "
                              "remove all of its tensors (modelfs rm --optimizer) or none",
                              (is_removed ? entry : first)->name,
                              mfs_edits_name(edits, is_removed ? first : entry));
    }
    return true;
}
