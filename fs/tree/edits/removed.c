#include "removed.h"

#include "modelfs/model/name.h"

void mfs_removed_remember(MfsSession *session, const MfsNode *node)
{
    MfsRemoved removed = {node->entry};
    if (mfs_session_hard_links(session, node->entry))
        removed.first_link =
            node->extra && node->extra->first_link ? node->extra->first_link : node->id;
    g_hash_table_insert(session->removed, mfs_node_path(node), g_memdup2(&removed, sizeof removed));
}

const MfsRemoved *mfs_removed_find(const MfsSession *session, const MfsNode *folder,
                                   const char *filename, MfsEntryKind kind)
{
    g_autofree char *path = mfs_node_path_below(folder, filename);
    const MfsRemoved *removed = g_hash_table_lookup(session->removed, path);
    return removed && removed->entry->kind == kind ? removed : NULL;
}

MfsNode *mfs_removed_restore(MfsSession *session, MfsNode *folder, const char *filename,
                             const MfsRemoved *removed, GError **error)
{
    const MfsEntry *entry = removed->entry;
    MfsEntryEdit edit = mfs_edits_get(session->edits, entry);
    g_autofree char *component = g_strdup(mfs_name_leaf(mfs_edits_name(session->edits, entry)));
    g_autofree char *name = mfs_node_name_below(folder, component);
    edit.name = name;
    edit.removed = false;
    mfs_session_set_edit(session, edit);
    MfsNewNode restored = {folder, component, filename, entry, removed->first_link};
    if (!mfs_session_check_entry_edit(session, entry, error) ||
        !mfs_session_apply(session, mfs_session_show_new_node, &restored, error))
        return NULL;
    g_autofree char *path = mfs_node_path(restored.node);
    g_hash_table_remove(session->removed, path);
    return restored.node;
}
