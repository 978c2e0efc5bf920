#include "plan.h"

#include "rules.h"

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

/* The node (`node`, or a folder above it) from which a typed filename has its mark or cut name. */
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

bool mfs_plan_parse_path(const MfsSession *session, const MfsNode *node, const char *path,
                         MfsDestination *destination, GError **error)
{
    g_auto(GStrv) filenames = g_strsplit(*path ? path : "/", "/", -1);
    g_autoptr(GString) name = g_string_new(NULL);
    *destination = (MfsDestination){.folder = session->tree.root, .is_parent = true};
    for (char **filename = filenames; *filename; filename++) {
        bool is_last = !filename[1];
        bool may_exist = !is_last && destination->is_parent;
        const MfsNode *folder =
            may_exist ? mfs_tree_child(&session->tree, destination->folder, *filename) : NULL;
        g_autofree char *component =
            folder && folder->kind == MFS_NODE_FOLDER
                ? g_strdup(folder->component)
                : mfs_rules_parse_filename(source_of(node, *filename, is_last),
                                           !is_last || node->kind == MFS_NODE_FOLDER, *filename,
                                           error);
        if (!component)
            return false;
        g_string_append_printf(name, "%s%s", name->len > 0 ? "/" : "", component);
        if (!may_exist)
            continue;
        if (!folder || folder->kind != MFS_NODE_FOLDER) /* kernel/Adam lies in kernel@ */
            folder = mfs_tree_namesake(&session->tree, destination->folder, component, true);
        destination->is_parent = folder != NULL;
        destination->folder = folder ? folder : destination->folder;
    }
    destination->name = g_strdup(name->str);
    return true;
}

typedef struct {
    const MfsPlan *plan;
    GHashTable *owners[2]; /* new name -> MfsNode, for files and for folders */
    GPtrArray *renamed;    /* MfsEntry */
    GArray *changes;       /* NULL if nobody wants them */
} Execution;

/* Duplicates may stay so, and may move together; but no new one may arise. */
static bool take_name(Execution *execution, const MfsNode *node, GError **error)
{
    const char *name = mfs_edits_name(execution->plan->session->edits, node->entry);
    GHashTable *owners = execution->owners[node->kind == MFS_NODE_FOLDER];
    const MfsNode *other = g_hash_table_lookup(owners, name);
    if (!other)
        return g_hash_table_insert(owners, (char *)name, (void *)node);
    g_autofree char *old_name = mfs_node_name(node);
    g_autofree char *other_old_name = mfs_node_name(other);
    if (g_str_equal(old_name, other_old_name))
        return true;
    g_autofree char *path = mfs_node_path(node);
    g_autofree char *other_path = mfs_node_path(other);
    g_autofree char *new_path = mfs_filename_path_of(name);
    return mfs_refuse(error,
                      "%s and %s would both be named %s; nothing is ever replaced, so choose "
                      "a free name",
                      other_path, path, new_path);
}

static bool rename_entry(Execution *execution, const MfsNode *node, const char *name,
                         GError **error)
{
    MfsSession *session = execution->plan->session;
    if (!g_str_equal(name, mfs_edits_name(session->edits, node->entry))) {
        MfsEntryEdit edit = mfs_edits_get(session->edits, node->entry);
        edit.name = name;
        mfs_session_set_edit(session, edit);
        g_ptr_array_add(execution->renamed, (void *)node->entry);
        if (execution->changes)
            mfs_changes_add(execution->changes, node, name);
    }
    return take_name(execution, node, error);
}

static char *planned_name(const MfsPlan *plan, const MfsNode *node, const char *folder_name)
{
    const char *whole = g_hash_table_lookup(plan->names, node);
    const char *component = g_hash_table_lookup(plan->components, node);
    return whole ? g_strdup(whole)
                 : g_strconcat(folder_name, *folder_name ? "/" : "",
                               component ? component : node->component, NULL);
}

static bool rename_tree(Execution *execution, const MfsNode *top, const char *name, GError **error)
{
    if (!mfs_session_check_depth(name, error) ||
        (top->entry && !rename_entry(execution, top, name, error)))
        return false;
    for (const MfsNode *node = top->first_child; node; node = mfs_node_next_sibling(node)) {
        g_autofree char *name_below = planned_name(execution->plan, node, name);
        if (mfs_node_is_of_model(node) && !rename_tree(execution, node, name_below, error))
            return false;
    }
    return true;
}

/* Gives the mark '@' to each folder in a new path that will have a tensor's name. */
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

static bool execute(const MfsPlan *plan, const MfsNode *top, const char *name, GArray *changes,
                    GError **error)
{
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) folders = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) renamed = g_ptr_array_new();
    if (!rename_tree(&(Execution){plan, {files, folders}, renamed, changes}, top, name, error)) {
        mfs_session_undo(plan->session);
        return false;
    }
    if (changes)
        mark_scopes(changes, files);
    return mfs_session_check_entry_edits(plan->session, renamed, error);
}

GArray *mfs_plan_carry_out(const MfsPlan *plan, GError **error)
{
    g_autoptr(GArray) changes = mfs_changes_new();
    return execute(plan, plan->session->tree.root, "", changes, error) ? g_steal_pointer(&changes)
                                                                       : NULL;
}

bool mfs_plan_move_one(MfsSession *session, const MfsNode *node, const char *name, GError **error)
{
    g_auto(MfsPlan) all_follows_its_folder = mfs_plan_new(session);
    return execute(&all_follows_its_folder, node, name, NULL, error);
}
