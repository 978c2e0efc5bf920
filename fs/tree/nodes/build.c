#include "build.h"

#include "../control/control.h"
#include "modelfs/model/name.h"

#include <string.h>

/* Walks down all of `name` but its last component, making folders on the way. */
static MfsNode *folder_for(MfsTree *tree, MfsNode *from, const char *name, GString *component)
{
    for (const char *end; (end = strchr(name, '/')); name = end + 1) {
        g_string_append_len(g_string_truncate(component, 0), name, end - name);
        MfsNode *folder = mfs_tree_namesake(tree, from, component->str, true);
        from = folder ? folder : mfs_tree_add(tree, from, MFS_NODE_FOLDER, component->str);
    }
    return from;
}

/* `placed` maps the folders' entries, and the first entries of hard links, to their nodes. */
static MfsNode *place(MfsTree *tree, GHashTable *placed, const MfsEntry *entry, GString *buffer)
{
    MfsNode *within = entry->within ? g_hash_table_lookup(placed, entry->within) : NULL;
    const char *rest = within ? mfs_name_below(entry->name, entry->within->name) : NULL;
    MfsNode *folder =
        folder_for(tree, rest ? within : tree->root, rest ? rest : entry->name, buffer);
    const char *leaf = mfs_name_leaf(entry->name);
    if (entry->kind != MFS_ENTRY_FOLDER)
        return mfs_tree_add(tree, folder,
                            entry->kind == MFS_ENTRY_LINK ? MFS_NODE_LINK : MFS_NODE_TENSOR, leaf);
    MfsNode *node = mfs_tree_namesake(tree, folder, leaf, true);
    if (!node || node->entry)
        node = mfs_tree_add(tree, folder, MFS_NODE_FOLDER, leaf);
    g_hash_table_insert(placed, (void *)entry, node);
    return node;
}

static void index_hard_links(MfsSession *session)
{
    const GPtrArray *entries = session->model->catalogue->entries;
    g_hash_table_remove_all(session->hard_links);
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        if (!entry->same_as)
            continue;
        GPtrArray *all = g_hash_table_lookup(session->hard_links, entry->same_as);
        if (!all) {
            all = g_ptr_array_new();
            g_ptr_array_add(all, (void *)entry->same_as);
            g_hash_table_insert(session->hard_links, (void *)entry->same_as, all);
        }
        g_ptr_array_add(all, (void *)entry);
    }
}

static void place_all(MfsSession *session)
{
    g_autoptr(GHashTable) placed = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) buffer = g_string_new(NULL);
    const GPtrArray *entries = session->model->catalogue->entries;
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        MfsNode *node = place(&session->tree, placed, entry, buffer);
        node->entry = entry;
        if (g_hash_table_contains(session->hard_links, entry))
            g_hash_table_insert(placed, (void *)entry, node);
        const MfsNode *first = entry->same_as ? g_hash_table_lookup(placed, entry->same_as) : NULL;
        if (first)
            mfs_node_extra(node)->first_link = first->id;
    }
}

/* Binds a symlink to a node, so that it follows renames. Gives the target, if that exists. */
static MfsNode *bind_link(MfsTree *tree, MfsNode *link)
{
    g_auto(GStrv) components = g_strsplit(link->entry->target ? link->entry->target : "", "/", -1);
    MfsNode *node = tree->root;
    char **rest = components;
    for (MfsNode *next; *rest; rest++, node = next) {
        next = mfs_tree_namesake(tree, node, *rest, true);
        if (!next && !(next = mfs_tree_namesake(tree, node, *rest, false)))
            break;
    }
    g_autofree char *rest_name = g_strjoinv("/", rest);
    MfsNodeExtra *extra = mfs_node_extra(link);
    g_free(extra->target_rest);
    extra->target = node->id;
    extra->target_rest = mfs_filename_path_of(rest_name);
    return *rest ? NULL : node;
}

static void reveal(MfsNode *node)
{
    for (; node && node->hidden; node = node->parent)
        node->hidden = false;
}

static void hide_all_but_weights(MfsTree *tree)
{
    MfsNode *root = tree->root;
    for (MfsNode *node = root; (node = mfs_node_walk(root, node));)
        node->hidden = true;
    for (MfsNode *node = root; (node = mfs_node_walk(root, node));)
        if (node->kind == MFS_NODE_TENSOR && node->entry->role == MFS_ROLE_WEIGHT)
            reveal(node);
    for (MfsNode *node = root; (node = mfs_node_walk(root, node));) {
        const MfsNode *target = node->kind == MFS_NODE_LINK ? bind_link(tree, node) : NULL;
        if (target && !target->hidden)
            reveal(node);
    }
}

static bool shows_file_named(const MfsTree *tree, const MfsNode *folder, const char *component)
{
    const MfsNode *first = mfs_tree_namesake(tree, folder, component, false);
    for (const MfsNode *node = first; node; node = node->next_namesake) {
        if (!node->hidden || node->next_namesake == first)
            return !node->hidden;
    }
    return false;
}

static char *next_free_filename(const MfsTree *tree, const MfsNode *node, MfsMarks *marks)
{
    for (;;) {
        marks->duplicate++;
        g_autofree char *filename = mfs_filename_of(node->component, *marks);
        if (!mfs_tree_child(tree, node->parent, filename))
            return g_steal_pointer(&filename);
    }
}

/* Hidden namesakes take no mark, so that weights_only shows no gaps. */
static void name_namesakes(MfsTree *tree, MfsNode *first)
{
    MfsMarks marks = {.scope = first->kind == MFS_NODE_FOLDER &&
                               shows_file_named(tree, first->parent, first->component)};
    for (MfsNode *node = first; !node->filename; node = node->next_namesake) {
        g_autofree char *filename = node->hidden ? mfs_filename_of(node->component, (MfsMarks){0})
                                                 : next_free_filename(tree, node, &marks);
        mfs_tree_set_filename(tree, node, filename);
    }
}

static void name_nodes_and_bind_links(MfsTree *tree)
{
    MfsNode *root = tree->root;
    for (MfsNode *node = root; (node = mfs_node_walk(root, node));) {
        if (!node->filename)
            name_namesakes(tree, node);
        if (node->kind == MFS_NODE_LINK && node->entry)
            bind_link(tree, node);
    }
}

static void log_unreadable(MfsSession *session)
{
    MfsNode *root = session->tree.root;
    for (MfsNode *node = root; (node = mfs_node_walk(root, node));) {
        if (node->kind != MFS_NODE_TENSOR || !node->entry->tensor.data.unreadable)
            continue;
        g_autofree char *path = mfs_node_path(node);
        mfs_session_log(session, "unreadable: %s: %s", path, node->entry->tensor.data.unreadable);
    }
}

void mfs_build_tree(MfsSession *session)
{
    mfs_tree_init(&session->tree);
    index_hard_links(session);
    place_all(session);
    if (session->weights_only)
        hide_all_but_weights(&session->tree);
    name_nodes_and_bind_links(&session->tree);
    log_unreadable(session);
    mfs_control_build(session);
}

/* An edit can make a folder that was only a scope into a layer or a group, or bring a new one. */
static void place_new_folders(MfsSession *session, GHashTable *placed)
{
    g_autoptr(GString) buffer = g_string_new(NULL);
    uint64_t first_new_id = session->tree.by_id->len;
    const GPtrArray *entries = session->model->catalogue->entries;
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        if (entry->kind == MFS_ENTRY_FOLDER && !g_hash_table_contains(placed, entry))
            place(&session->tree, placed, entry, buffer)->entry = entry;
    }
    for (uint64_t id = first_new_id; id < session->tree.by_id->len; id++)
        mfs_tree_node(&session->tree, id)->hidden = session->weights_only;
}

void mfs_build_rebind(MfsSession *session, GHashTable *successors)
{
    g_autoptr(GHashTable) placed = g_hash_table_new(NULL, NULL);
    for (guint id = 0; id < session->tree.by_id->len; id++) {
        MfsNode *node = mfs_tree_node(&session->tree, id);
        if (!node)
            continue;
        node->entry =
            node->entry && node->parent ? g_hash_table_lookup(successors, node->entry) : NULL;
        if (node->entry && node->kind == MFS_NODE_FOLDER)
            g_hash_table_insert(placed, (void *)node->entry, node);
    }
    index_hard_links(session);
    place_new_folders(session, placed);
    name_nodes_and_bind_links(&session->tree);
    mfs_control_bind_documents(session);
}
