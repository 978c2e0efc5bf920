#include "plan.h"

#include "change.h"

MfsPlan mfs_plan_new(MfsSession *session)
{
    return (MfsPlan){session, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                     g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void mfs_plan_clear(MfsPlan *plan)
{
    g_hash_table_unref(plan->names);
    g_hash_table_unref(plan->components);
}

static void clear_change(void *pointer)
{
    MfsChange *change = pointer;
    g_free(change->path);
    g_free(change->new_path);
}

GArray *mfs_changes_new(void)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(MfsChange));
    g_array_set_clear_func(changes, clear_change);
    return changes;
}

void mfs_changes_add(GArray *changes, const MfsNode *node, const char *new_name)
{
    const char *slash = node->kind == MFS_NODE_FOLDER ? "/" : "";
    g_autofree char *path = mfs_node_path(node);
    g_autofree char *new_path = new_name ? mfs_filename_path_of(new_name) : NULL;
    MfsChange change = {g_strconcat(path, slash, NULL),
                        new_path ? g_strconcat(new_path, slash, NULL) : NULL};
    g_array_append_val(changes, change);
}

/* Marks and cut names are understood where the path has them from the node or a folder above. */
static const MfsNode *source_of(const MfsNode *node, const char *filename, bool is_last)
{
    MfsMarks marks;
    g_free(mfs_filename_stem(filename, &marks));
    const MfsNode *same_mark = NULL;
    for (const MfsNode *above = is_last ? node : node->parent; above->parent;
         above = above->parent) {
        MfsMarks own;
        g_free(mfs_filename_stem(above->filename, &own));
        if (is_last || g_str_equal(above->filename, filename))
            return above;
        if (!same_mark && own.duplicate == marks.duplicate)
            same_mark = above;
    }
    return same_mark;
}

char *mfs_plan_parse_path(const MfsSession *session, const MfsNode *node, const char *path,
                          GError **error)
{
    g_auto(GStrv) parts = g_strsplit(*path ? path : "/", "/", -1);
    const MfsNode *existing = session->tree.root;
    for (char **part = parts; *part; part++) {
        g_autofree char *filename = *part;
        bool is_last = !part[1];
        existing = existing && !is_last ? mfs_tree_child(&session->tree, existing, filename) : NULL;
        if (existing && existing->kind == MFS_NODE_FOLDER)
            *part = g_strdup(existing->component);
        else
            *part = mfs_change_parse_filename(source_of(node, filename, is_last),
                                              !is_last || node->kind == MFS_NODE_FOLDER, filename,
                                              error);
        if (!*part) {
            *part = g_steal_pointer(&filename);
            return NULL;
        }
    }
    return g_strjoinv("/", parts);
}

typedef struct {
    const MfsPlan *plan;
    GHashTable *takers[2]; /* new name -> MfsNode, for files and for folders */
    GPtrArray *renamed;    /* MfsEntry */
    GArray *changes;
} Execution;

/* Duplicates may stay so, and may move together; but no new one may arise. */
static bool take_name(Execution *execution, const MfsNode *node, const char *name, GError **error)
{
    GHashTable *takers = execution->takers[node->kind == MFS_NODE_FOLDER];
    const MfsNode *other = g_hash_table_lookup(takers, name);
    if (!other) {
        g_hash_table_insert(takers, g_strdup(name), (void *)node);
        return true;
    }
    if (g_str_equal(other->entry->name, node->entry->name))
        return true;
    g_autofree char *path = mfs_node_path(node);
    g_autofree char *other_path = mfs_node_path(other);
    g_autofree char *new_path = mfs_filename_path_of(name);
    return mfs_refuse(error,
                      "%s and %s would both be named %s; nothing is ever replaced, so choose "
                      "a free name",
                      other_path, path, new_path);
}

static bool rename_below(Execution *execution, const MfsNode *folder, const char *folder_name,
                         GError **error)
{
    const MfsPlan *plan = execution->plan;
    for (const MfsNode *node = folder->first_child; node; node = mfs_node_next_sibling(node)) {
        const char *whole = g_hash_table_lookup(plan->names, node);
        const char *component = g_hash_table_lookup(plan->components, node);
        g_autofree char *name = whole ? g_strdup(whole)
                                      : g_strconcat(folder_name, *folder_name ? "/" : "",
                                                    component ? component : node->component, NULL);
        if (node->entry && !take_name(execution, node, name, error))
            return false;
        if (node->entry && !g_str_equal(name, node->entry->name)) {
            mfs_session_set_edit(plan->session, (MfsEntryEdit){node->entry, name});
            g_ptr_array_add(execution->renamed, (void *)node->entry);
            mfs_changes_add(execution->changes, node, name);
        }
        if (node->kind == MFS_NODE_FOLDER && !rename_below(execution, node, name, error))
            return false;
    }
    return true;
}

/* A folder that will have a tensor's name will show with a mark. */
static void mark_scopes(GArray *changes, GHashTable *files)
{
    g_autoptr(GString) marked = g_string_new(NULL);
    for (guint i = 0; i < changes->len; i++) {
        char **path = &g_array_index(changes, MfsChange, i).new_path;
        g_string_truncate(marked, 0);
        for (char *c = *path; *c; c++) {
            g_autofree char *scope = *c == '/' ? g_strndup(*path, (size_t)(c - *path)) : NULL;
            if (scope && g_hash_table_contains(files, scope))
                g_string_append_c(marked, '@');
            g_string_append_c(marked, *c);
        }
        g_free(*path);
        *path = g_strdup(marked->str);
    }
}

GArray *mfs_plan_carry_out(const MfsPlan *plan, GError **error)
{
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) renamed = g_ptr_array_new();
    g_autoptr(GArray) changes = mfs_changes_new();
    Execution execution = {plan, {files, folders}, renamed, changes};
    if (!rename_below(&execution, plan->session->tree.root, "", error) ||
        !mfs_session_check_entry_edits(plan->session, renamed, error))
        return NULL;
    mark_scopes(changes, files);
    return g_steal_pointer(&changes);
}
