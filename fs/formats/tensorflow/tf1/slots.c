#include "slots.h"

#include "modelfs/base/escape.h"
#include "modelfs/model/name.h"

static bool is_slot(const MfsEntry *entry)
{
    return entry->role == MFS_ROLE_OPTIMIZER ||
           g_str_has_prefix(mfs_name_leaf(entry->name), "ExponentialMovingAverage");
}

GHashTable *mfs_tf1_slots_index(const MfsCatalogue *catalogue)
{
    GHashTable *index =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < catalogue->entries->len; i++) {
        MfsEntry *entry = catalogue->entries->pdata[i];
        if (!is_slot(entry))
            continue;
        g_autofree char *variable = g_path_get_dirname(entry->name);
        GPtrArray *slots = g_hash_table_lookup(index, variable);
        if (!slots)
            g_hash_table_insert(index, g_steal_pointer(&variable), slots = g_ptr_array_new());
        g_ptr_array_add(slots, entry);
    }
    return index;
}

static guint count_staying(const GPtrArray *slots, const MfsEdits *edits)
{
    guint count = 0;
    for (guint i = 0; slots && i < slots->len; i++) {
        MfsEntryEdit edit = mfs_edits_get(edits, slots->pdata[i]);
        count += !edit.name && !edit.removed;
    }
    return count;
}

void mfs_tf1_slots_warn(GHashTable *index, const MfsModel *model, const MfsEdits *edits,
                        const MfsEntry *entry, GPtrArray *warnings)
{
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    bool is_renamed = edit.name && !edit.removed && !entry->added;
    guint count = is_renamed ? count_staying(g_hash_table_lookup(index, entry->name), edits) : 0;
    if (count == 0)
        return;
    g_autofree char *path = g_build_filename(mfs_folder_path(model->folder), model->anchor, NULL);
    g_autofree char *model_word = mfs_shell_word(path);
    g_autofree char *old = mfs_shell_word(entry->name);
    g_autofree char *new = mfs_shell_word(edit.name);
    /* A folder that has a tensor's name is marked with '@', and a mount keeps a mark once given. */
    g_ptr_array_add(warnings,
                    g_strdup_printf("%u %s under %s/, where code that trains %s will not look; "
                                    "cure it with: modelfs mv %s %s %s@ (in a mount: mv %s@ %s@)",
                                    count, count == 1 ? "slot stays" : "slots stay", entry->name,
                                    edit.name, model_word, old, new, old, new));
}
