#include "node.h"

#include <string.h>

static guint hash_within(const MfsNode *folder, const char *text)
{
    return g_str_hash(text) + (guint)folder->id * 2654435761U;
}

static guint hash_filename(const void *pointer)
{
    const MfsNode *node = pointer;
    return hash_within(node->parent, node->filename);
}

static gboolean equal_filenames(const void *a_pointer, const void *b_pointer)
{
    const MfsNode *a = a_pointer;
    const MfsNode *b = b_pointer;
    return a->parent == b->parent && g_str_equal(a->filename, b->filename);
}

static guint hash_component(const void *pointer)
{
    const MfsNode *node = pointer;
    return hash_within(node->parent, node->component);
}

static gboolean equal_components(const void *a_pointer, const void *b_pointer)
{
    const MfsNode *a = a_pointer;
    const MfsNode *b = b_pointer;
    return a->parent == b->parent && mfs_node_is_folder(a) == mfs_node_is_folder(b) &&
           g_str_equal(a->component, b->component);
}

static void free_names(MfsNode *node)
{
    if (node->filename != node->component)
        g_free(node->filename);
    if (node->component != node->first_component)
        g_free(node->component);
    node->filename = NULL;
}

static void free_node(void *pointer)
{
    MfsNode *node = pointer;
    if (!node)
        return;
    if (node->extra) {
        mfs_file_unref(node->extra->scratch);
        g_bytes_unref(node->extra->text);
        g_clear_error(&node->extra->text_error);
        g_free(node->extra->target_rest);
        g_free(node->extra->original_filename);
        g_free(node->extra);
    }
    free_names(node);
    g_free(node);
}

static MfsNode *new_node(MfsTree *tree, MfsNodeKind kind, const char *component)
{
    size_t size = strlen(component) + 1;
    MfsNode *node = g_malloc(sizeof *node + size);
    *node = (MfsNode){.id = tree->by_id->len, .kind = kind, .references = 1};
    node->component = memcpy(node->first_component, component, size);
    g_ptr_array_add(tree->by_id, node);
    return node;
}

void mfs_tree_init(MfsTree *tree)
{
    *tree = (MfsTree){
        .by_id = g_ptr_array_new_with_free_func(free_node),
        .by_filename = g_hash_table_new(hash_filename, equal_filenames),
        .by_component = g_hash_table_new(hash_component, equal_components),
    };
    tree->root = new_node(tree, MFS_NODE_FOLDER, "");
    tree->root->filename = tree->root->component;
}

void mfs_tree_clear(MfsTree *tree)
{
    g_hash_table_unref(tree->by_component);
    g_hash_table_unref(tree->by_filename);
    g_ptr_array_unref(tree->by_id);
}

MfsNode *mfs_tree_node(const MfsTree *tree, uint64_t id)
{
    return id < tree->by_id->len ? tree->by_id->pdata[id] : NULL;
}

MfsNode *mfs_tree_child(const MfsTree *tree, const MfsNode *folder, const char *filename)
{
    MfsNode like = {.parent = (MfsNode *)folder, .filename = (char *)filename};
    return g_hash_table_lookup(tree->by_filename, &like);
}

MfsNode *mfs_tree_namesake(const MfsTree *tree, const MfsNode *folder, const char *component,
                           bool is_folder)
{
    MfsNode like = {.kind = is_folder ? MFS_NODE_FOLDER : MFS_NODE_TENSOR,
                    .parent = (MfsNode *)folder,
                    .component = (char *)component};
    return g_hash_table_lookup(tree->by_component, &like);
}

MfsNode *mfs_tree_find(const MfsTree *tree, const char *path)
{
    g_auto(GStrv) filenames = g_strsplit(path, "/", -1);
    MfsNode *node = tree->root;
    for (char **filename = filenames; node && *filename; filename++)
        if (**filename && !g_str_equal(*filename, "."))
            node = mfs_tree_child(tree, node, *filename);
    return node;
}

static void attach(MfsTree *tree, MfsNode *node, MfsNode *folder)
{
    node->parent = folder;
    if (!folder->first_child)
        folder->first_child = node->previous = node;
    node->next = folder->first_child;
    node->previous = node->next->previous;
    node->previous->next = node->next->previous = node;

    MfsNode *first = g_hash_table_lookup(tree->by_component, node);
    if (!first) {
        g_hash_table_add(tree->by_component, node);
        first = node->previous_namesake = node;
    }
    node->next_namesake = first;
    node->previous_namesake = first->previous_namesake;
    node->previous_namesake->next_namesake = first->previous_namesake = node;
}

static void detach(MfsTree *tree, MfsNode *node)
{
    if (!node->hidden)
        g_hash_table_remove(tree->by_filename, node);
    if (node->next_namesake == node)
        g_hash_table_remove(tree->by_component, node);
    else if (g_hash_table_lookup(tree->by_component, node) == node)
        g_hash_table_add(tree->by_component, node->next_namesake);
    node->next_namesake->previous_namesake = node->previous_namesake;
    node->previous_namesake->next_namesake = node->next_namesake;

    if (node->parent->first_child == node)
        node->parent->first_child = mfs_node_next_sibling(node);
    node->next->previous = node->previous;
    node->previous->next = node->next;
    node->parent = NULL;
}

MfsNode *mfs_tree_add(MfsTree *tree, MfsNode *folder, MfsNodeKind kind, const char *component)
{
    MfsNode *node = new_node(tree, kind, component);
    attach(tree, node, folder);
    return node;
}

void mfs_tree_set_filename(MfsTree *tree, MfsNode *node, const char *filename)
{
    node->filename = g_str_equal(filename, node->component) ? node->component : g_strdup(filename);
    if (!node->hidden)
        g_hash_table_add(tree->by_filename, node);
}

MfsNode *mfs_tree_add_named(MfsTree *tree, MfsNode *folder, MfsNodeKind kind, const char *component,
                            const char *filename)
{
    /* No component holds a slash, so what is not the model's is no namesake of what is. */
    g_autofree char *apart = component ? NULL : g_strconcat("/", filename, NULL);
    MfsNode *node = mfs_tree_add(tree, folder, kind, component ? component : apart);
    mfs_tree_set_filename(tree, node, filename);
    return node;
}

void mfs_tree_move(MfsTree *tree, MfsNode *node, MfsNode *folder, const char *component,
                   const char *filename)
{
    MfsNodeExtra *extra = mfs_node_extra(node);
    if (!extra->original_filename) {
        extra->original_folder = node->parent->id;
        extra->original_filename = g_strdup(node->filename);
    }
    detach(tree, node);
    free_names(node);
    node->component = g_strdup(component);
    attach(tree, node, folder);
    mfs_tree_set_filename(tree, node, filename);
}

void mfs_tree_remove(MfsTree *tree, MfsNode *node)
{
    detach(tree, node);
    mfs_tree_unref(tree, node);
}

void mfs_tree_unref(MfsTree *tree, MfsNode *node)
{
    if (--node->references == 0)
        free_node(g_steal_pointer(&tree->by_id->pdata[node->id]));
}

MfsNodeExtra *mfs_node_extra(MfsNode *node)
{
    if (!node->extra)
        node->extra = g_new0(MfsNodeExtra, 1);
    return node->extra;
}

bool mfs_node_is_folder(const MfsNode *node)
{
    return node->kind == MFS_NODE_FOLDER || node->kind == MFS_NODE_CONTROL ||
           node->kind == MFS_NODE_VIEW;
}

bool mfs_node_is_shown_tensor(const MfsNode *node)
{
    return node->kind == MFS_NODE_TENSOR && !node->hidden;
}

bool mfs_node_is_of_model(const MfsNode *node)
{
    return node->kind <= MFS_NODE_LINK;
}

bool mfs_node_is_attached(const MfsNode *node)
{
    return node->parent || node->id == 0;
}

bool mfs_node_holds(const MfsNode *folder, const MfsNode *node)
{
    while (node && node != folder)
        node = node->parent;
    return node != NULL;
}

static char *join_upward(const MfsNode *folder, const char *last, bool filenames)
{
    size_t length = strlen(last);
    for (const MfsNode *node = folder; node && node->parent; node = node->parent)
        length += strlen(filenames ? node->filename : node->component) + 1;
    char *joined = g_malloc(length + 1);
    char *at = memcpy(joined + length - strlen(last), last, strlen(last) + 1);
    for (const MfsNode *node = folder; node && node->parent; node = node->parent) {
        const char *text = filenames ? node->filename : node->component;
        size_t size = strlen(text);
        *--at = '/';
        at -= size;
        mempcpy(at, text, size);
    }
    return joined;
}

char *mfs_node_path_below(const MfsNode *folder, const char *filename)
{
    return join_upward(folder, filename, true);
}

char *mfs_node_name_below(const MfsNode *folder, const char *component)
{
    return join_upward(folder, component, false);
}

char *mfs_node_path(const MfsNode *node)
{
    return mfs_node_path_below(node->parent, node->filename);
}

char *mfs_node_name(const MfsNode *node)
{
    return mfs_node_name_below(node->parent, node->component);
}

MfsNode *mfs_node_next_sibling(const MfsNode *node)
{
    return node->next == node->parent->first_child ? NULL : node->next;
}

MfsNode *mfs_node_walk(const MfsNode *top, const MfsNode *node)
{
    if (node->first_child)
        return node->first_child;
    while (node != top && !mfs_node_next_sibling(node))
        node = node->parent;
    return node == top ? NULL : node->next;
}
